"""`format1/` holds a toy run in format 1, which SIGINT stopped at step 9, and its export."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.training import toy
from tests.training.toy import WORKFLOW, ToyTask, list_snapshot_steps, read_files
from tfkg.errors import UserError
from tfkg.training.served import Served

FIXTURE = Path(__file__).parent / "format1"
OLD_OUTPUT = json.loads((FIXTURE / "run" / "metrics.json").read_text())["dev"]["output"]


@pytest.fixture
def old_flags(flags):
    shutil.copytree(FIXTURE, flags["exp_dir"].parent, dirs_exist_ok=True)
    return flags


@pytest.fixture
def change_migration(monkeypatch):
    """Overrides fields of the toy model's `Migration`."""

    def patch_hook(**changes):
        migrate = ToyTask.migrate_format_1
        monkeypatch.setattr(
            ToyTask,
            "migrate_format_1",
            lambda *args: dataclasses.replace(migrate(*args), **changes),
        )

    return patch_hook


def assert_old_files_are_kept(flags):
    files = read_files(flags["exp_dir"])
    for name, content in read_files(FIXTURE / "run").items():
        assert files.get(f"format1/{name}", files.get(name)) == content, name


def test_an_old_export_still_answers():
    served = Served(FIXTURE / "exports", "toy")
    assert served.format_version == 1
    assert served("serving_default", word=["b"])["output"] == pytest.approx([OLD_OUTPUT])


def test_an_old_run_exports_the_same_model(old_flags):
    path = WORKFLOW.export(**old_flags)
    assert path.name == "2" and toy.compute_exported_output(path) == pytest.approx(OLD_OUTPUT)
    assert list_snapshot_steps(old_flags) == [4, 8, 9]
    assert_old_files_are_kept(old_flags)


def test_an_old_run_resumes_with_its_optimizer_state(old_flags, reference_flags):
    WORKFLOW.train(**old_flags)
    np.testing.assert_allclose(
        *map(toy.load_final_weights, (old_flags, reference_flags)), atol=1e-6
    )


def test_an_old_run_keeps_its_settings_if_a_default_has_changed(old_flags, change_migration):
    change_migration(settings={"learning_rate": 0.002})
    WORKFLOW.train(**old_flags, max_iter=10)
    assert WORKFLOW.load_task(**old_flags).config.learning_rate == 0.002
    with pytest.raises(UserError, match="--learning_rate=0.002, not 0.1"):
        WORKFLOW.train(**old_flags, learning_rate=0.1)


def test_a_model_converts_its_own_weights(old_flags, change_migration):
    def double_weights(task, arrays):
        task.model.set_weights([2 * array for array in arrays])

    change_migration(convert_weights=double_weights)
    old_bias = np.load(FIXTURE / "run" / "snapshots" / "00000008.npz")["weights/3"]
    assert WORKFLOW.load_task(**old_flags).model.get_weights()[3] == 2 * old_bias
    WORKFLOW.train(**old_flags, max_iter=10)
    assert list_snapshot_steps(old_flags) == [4, 8, 9, 10]


def test_an_interrupted_retraining_resumes_under_test(
    old_flags, reference_flags, change_migration, monkeypatch
):
    change_migration(retrain=True)
    monkeypatch.setattr(ToyTask, "prepare", None)
    with monkeypatch.context() as patch:
        patch.setattr(ToyTask, "inject_fault", lambda _, step: "nan" * (step == 6))
        with pytest.raises(UserError, match="NaN"):
            WORKFLOW.export(**old_flags)
    assert list_snapshot_steps(old_flags) == [4]
    WORKFLOW.test(**old_flags)
    np.testing.assert_array_equal(*map(toy.load_final_weights, (old_flags, reference_flags)))
    assert_old_files_are_kept(old_flags)
    assert not json.loads((old_flags["exp_dir"] / "config.json").read_text())["needs_training"]


@pytest.mark.parametrize("rename_count", range(8))
def test_a_migration_stopped_at_any_rename_runs_again(old_flags, monkeypatch, rename_count):
    remaining = iter(range(rename_count))

    def rename_or_exit(path, target):
        if next(remaining, None) is None:
            raise SystemExit
        shutil.move(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        for method in ("rename", "replace"):
            patch.setattr(Path, method, rename_or_exit)
        patch.setattr(Path, "unlink", lambda *_, **__: None)  # A killed process cleans nothing up.
        WORKFLOW.load_task(**old_flags)
    task = WORKFLOW.load_task(**old_flags)
    assert task.model(np.zeros([1, 3])).numpy()[0, 0] == pytest.approx(OLD_OUTPUT)
    assert list_snapshot_steps(old_flags) == [4, 8, 9]
    assert_old_files_are_kept(old_flags)


def test_a_users_directory_with_the_backups_name_is_refused(old_flags):
    (old_flags["exp_dir"] / "format1" / "snapshots").mkdir(parents=True)
    with pytest.raises(UserError, match="needs the name .*format1"):
        WORKFLOW.test(**old_flags)
    assert_old_files_are_kept(old_flags)
