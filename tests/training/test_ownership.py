"""tfkg changes only the files that it wrote, and checks its directories before training."""

import errno
import json
import tempfile

import pytest

from tests.training.toy import WORKFLOW, ToyTask, read_files
from tfkg.errors import UserError
from tfkg.training.served import Served


def create_file(path, text="the user's"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "name",
    ["metrics.json", "prepared.npz", "dev_report.tsv", "config.json", "logs/a", "snapshots/1.npz"],
)
def test_a_run_never_overwrites_a_users_file(flags, name):
    create_file(flags["exp_dir"] / name)
    with pytest.raises(UserError, match=name.partition("/")[0]):
        WORKFLOW.train(**flags)
    assert read_files(flags["exp_dir"]) == {name: b"the user's"}


def test_unrelated_files_are_kept(flags):
    names = ["run/notes.txt", "run/.lock", "exports/.partial/a", "exports/.lock", "exports/v1/a"]
    for name in names:
        create_file(flags["exp_dir"].parent / name)
    assert WORKFLOW.train(**flags, max_iter=1).export_path.name == "1"
    files = read_files(flags["exp_dir"].parent)
    assert [files[name] for name in names] == [b"the user's"] * len(names)


def test_testing_shipped_weights_claims_the_default_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ToyTask, "pretrained", lambda x: ToyTask.create(x, ToyTask.prepare(x)))
    create_file(metrics_file := tmp_path / "runs" / "toy" / "metrics.json")
    with pytest.raises(UserError, match="metrics.json"):
        WORKFLOW.test()
    metrics_file.unlink()
    assert WORKFLOW.test() == WORKFLOW.test()
    assert WORKFLOW.train(max_iter=1).export_path.name == "1"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("2024/photo.jpg", "", "2024 is not a tfkg export"),
        ("7", "", "7 is not a tfkg export"),
        (
            "1/assets.extra/tfkg.json",
            json.dumps({"format_version": 1, "model": "qa"}),
            "a qa export",
        ),
        ("saved_model.pb", "", "is one version"),
    ],
)
def test_a_foreign_export_directory_is_refused_before_training(flags, name, text, message):
    create_file(flags["export_dir"] / name, text)
    with pytest.raises(UserError, match=message):
        WORKFLOW.train(**flags)
    assert list(read_files(flags["exp_dir"].parent)) == [f"exports/{name}"]


def test_a_users_numbered_directory_is_not_loaded_as_a_version(finished_flags):
    create_file(finished_flags["export_dir"] / "2024" / "photo.jpg")
    assert Served(finished_flags["export_dir"]).path.name == "1"
    with pytest.raises(UserError, match="2024 is not a tfkg export"):
        WORKFLOW.export(**finished_flags)


def test_a_read_only_export_directory_is_refused_before_training(flags, monkeypatch):
    def deny_access(**_):  # Permission bits would not stop a test that runs as root.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", deny_access)
    with pytest.raises(UserError, match="cannot write in .*exports: Permission denied"):
        WORKFLOW.train(**flags)
    assert not flags["exp_dir"].exists()


@pytest.mark.parametrize("flag", ["exp_dir", "export_dir"])
@pytest.mark.parametrize("subdirectory", ["", "child"])
def test_a_file_in_a_directorys_path_is_a_user_error(flags, flag, subdirectory):
    create_file(flags[flag])
    with pytest.raises(UserError, match=flags[flag].name):
        WORKFLOW.train(**flags | {flag: flags[flag] / subdirectory})
