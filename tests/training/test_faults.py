import signal

import numpy as np
import pytest

from tests.training import processes
from tests.training.toy import (
    EXPORT_STEP,
    WORKFLOW,
    list_snapshot_steps,
    load_final_weights,
    read_files,
)
from tfkg.errors import UserError
from tfkg.training import storage
from tfkg.training.export_directory import list_versions
from tfkg.training.run_directory import RunDirectory
from tfkg.training.served import Served


def make_fault_flags(name, step):
    return {"fault": name, "fault_step": step}


def test_a_run_resumed_after_every_fault_ends_with_the_reference_weights(flags, reference_flags):
    size_error = "File too large"
    for fault_flags, status, message, last_snapshot in [
        (make_fault_flags("SIGKILL", 7), -signal.SIGKILL, "", 4),
        (make_fault_flags("SIGINT", 9), 130, "Saved step 9", 9),
        (make_fault_flags("SIGTERM", 14), 130, "Saved step 14", 14),
        (make_fault_flags("kill_in_write:1000", 18), -signal.SIGXFSZ, "", 16),
        (make_fault_flags("full_disk:1000", 22), 2, f"00000024.npz: {size_error}", 20),
        (
            make_fault_flags("full_disk:10", 25) | {"log_interval": 1, "snapshot_interval": 20},
            2,
            size_error,
            20,
        ),
        (make_fault_flags("nan", 30), 2, "NaN or infinity at step 30", 28),
        (make_fault_flags("kill_in_write:5000", EXPORT_STEP), -signal.SIGXFSZ, "", 40),
        (make_fault_flags("full_disk:5000", EXPORT_STEP), 2, f"exports: {size_error}", 40),
    ]:
        outcome = processes.run_trainer(flags | fault_flags)
        assert outcome.exit_status == status, outcome.stderr
        assert message in outcome.stderr and "Traceback" not in outcome.stderr
        assert list_snapshot_steps(flags)[-1] == last_snapshot
        assert not list_versions(flags["export_dir"])
    assert WORKFLOW.train(**flags).export_path.name == "1"
    np.testing.assert_array_equal(load_final_weights(flags), load_final_weights(reference_flags))
    assert not list(flags["exp_dir"].parent.rglob("*partial"))


def test_a_damaged_newest_snapshot_is_named_and_trained_again(
    finished_flags, reference_flags, caplog
):
    newest = finished_flags["exp_dir"] / "snapshots" / "00000040.npz"
    newest.write_bytes(newest.read_bytes()[:500])
    WORKFLOW.train(**finished_flags)
    assert "00000040.npz is missing or damaged" in caplog.text
    np.testing.assert_array_equal(
        load_final_weights(finished_flags), load_final_weights(reference_flags)
    )


def test_no_flipped_bit_in_an_archive_gives_wrong_values(tmp_path):
    path, weights = tmp_path / "archive.npz", np.arange(15.0)
    storage.write_archive(path, {"weights": weights, "step": 3})
    original, refusal_count = path.read_bytes(), 0
    for index, byte in enumerate(original):
        path.write_bytes(original[:index] + bytes([byte ^ 1]) + original[index + 1 :])
        try:
            items = storage.read_archive(path)
        except UserError:
            refusal_count += 1
        else:
            assert items["step"] == 3 and np.array_equal(items["weights"], weights)
    assert refusal_count > len(original) / 2


def test_a_second_run_in_a_directory_is_refused(finished_flags):
    before = read_files(finished_flags["exp_dir"] / "snapshots")
    with RunDirectory(finished_flags["exp_dir"], "toy").acquire_lock():
        outcome = processes.run_trainer(finished_flags | {"max_iter": 50})
    assert outcome.exit_status == 2 and "another run is using" in outcome.stderr
    assert read_files(finished_flags["exp_dir"] / "snapshots") == before


def test_other_settings_or_data_are_refused_and_change_nothing(finished_flags, tmp_path):
    (tmp_path / "rows.txt").write_text("other")
    before = read_files(finished_flags["exp_dir"])
    with pytest.raises(UserError, match="trained with --width=8, not 9"):
        WORKFLOW.train(**finished_flags, width=9)
    with pytest.raises(UserError, match="trained with --width=8, not 9"):
        WORKFLOW.export(**finished_flags, width=9)
    with pytest.raises(UserError, match="other data"):
        WORKFLOW.train(**finished_flags, data_dir=tmp_path)
    with pytest.raises(UserError, match="holds a toy run"):
        RunDirectory(finished_flags["exp_dir"], "qa").read_description()
    assert read_files(finished_flags["exp_dir"]) == before


def test_data_is_identified_by_its_content_and_not_its_path(flags, tmp_path):
    for name in ("original", "moved"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "rows.txt").write_text("same")
        WORKFLOW.train(**flags, data_dir=tmp_path / name, max_iter=2)
    (tmp_path / "moved" / "rows.txt").write_text("edited")
    with pytest.raises(UserError, match="other data"):
        WORKFLOW.train(**flags, data_dir=tmp_path / "moved")


def test_snapshots_without_their_config_are_refused(finished_flags):
    (finished_flags["exp_dir"] / "config.json").unlink()
    with pytest.raises(UserError, match="config.json is missing"):
        WORKFLOW.train(**finished_flags)


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.index"])
def test_a_damaged_export_is_named(finished_flags, name):
    (finished_flags["export_dir"] / "1" / name).write_bytes(b"half")
    with pytest.raises(UserError, match="damaged"):
        Served(finished_flags["export_dir"])
