import os
import signal

import numpy as np
import pytest

from tests.conftest import MODELS, read_test_settings
from tests.training import processes
from tests.training.toy import list_snapshot_steps, load_final_weights, make_directory_flags
from tfkg.training.export_directory import list_versions
from tfkg.training.served import Served


def list_exit_statuses(outcomes):
    return [outcome.exit_status for outcome in outcomes]


def assert_same_model(flags, reference_flags):
    np.testing.assert_allclose(
        load_final_weights(flags), load_final_weights(reference_flags), atol=1e-5
    )
    assert list(list_versions(flags["export_dir"])) == [1]


def test_three_devices_take_the_steps_of_one(flags, reference_flags):
    outcome = processes.run_trainer(flags, cpu_count=3)  # They cannot split 64 rows evenly.
    assert outcome.exit_status == 0, outcome.stderr
    assert_same_model(flags, reference_flags)
    assert Served(flags["export_dir"])("serving_default", word=["b"])["id"] == [1]


@pytest.mark.parametrize("cpu_count", [1, 2])
def test_two_workers_resume_after_signals_and_take_the_steps_of_one(
    flags, reference_flags, tmp_path, cpu_count
):
    def run_job(**chief_flags):
        other_flags = make_directory_flags(tmp_path / "other") | {
            "width": 3,
            "data_dir": tmp_path / "absent",
        }
        return processes.run_workers([flags | chief_flags, other_flags], cpu_count=cpu_count)

    if cpu_count == 1:
        chief, other = run_job(fault="SIGKILL", fault_step=14, fault_worker_index=1)
        assert (chief.exit_status, other.exit_status) == (2, -signal.SIGKILL), chief.stderr
        assert "a worker has stopped" in chief.stderr and list_snapshot_steps(flags)[-1] == 12
        assert list_exit_statuses(
            run_job(fault="SIGTERM", fault_step=21, fault_worker_index=1)
        ) == [130, 130]
        assert list_snapshot_steps(flags)[-1] == 21
    outcomes = run_job()
    assert list_exit_statuses(outcomes) == [0, 0], outcomes
    assert_same_model(flags, reference_flags)
    assert not (tmp_path / "other").exists()


def test_every_worker_reports_the_chiefs_refusal(flags, tmp_path):
    for outcome in processes.run_workers([flags | {"data_dir": tmp_path}] * 2):
        assert outcome.exit_status == 2 and "rows.txt: No such file" in outcome.stderr


def test_a_malformed_cluster_is_named(flags):
    outcome = processes.run_trainer(flags, environment={"TF_CONFIG": "{worker"})
    assert outcome.exit_status == 2 and "TF_CONFIG" in outcome.stderr


@pytest.mark.skipif(not os.environ.get("TFKG_SLOW_TESTS"), reason="set TFKG_SLOW_TESTS=1")
@pytest.mark.parametrize("name", MODELS)
def test_real_trainers_take_the_same_steps_under_each_strategy(name, tmp_path):
    settings = read_test_settings(name) | {"max_iter": 4, "snapshot_interval": 4}
    single_device, mirrored, workers = (
        settings | make_directory_flags(tmp_path / part) for part in "abc"
    )
    module = f"trainers.{name}"
    outcomes = [
        processes.run_trainer(single_device, module=module),
        processes.run_trainer(mirrored, module=module, cpu_count=2),
        *processes.run_workers([workers] * 2, module=module),
    ]
    assert list_exit_statuses(outcomes) == [0] * 4, outcomes
    for flags in (mirrored, workers):
        # Adam scales a gradient that is only rounding error up to a whole step, so a few differ.
        assert (
            np.mean(abs(load_final_weights(flags) - load_final_weights(single_device)) < 1e-4)
            > 0.99
        )
