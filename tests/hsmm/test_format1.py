"""A run directory and an export of format 1, written by commit 4cda634."""

import tarfile
from pathlib import Path

import pytest

from tfkg import hsmm
from tfkg.errors import UserError
from tfkg.hsmm.migration import recover_splits
from tfkg.hsmm.template_task import TemplateTask
from tfkg.training import storage

RECORD = "name[The Owl], food[Manx], familyFriendly[no]"


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """Holds `export`, `run`, and the run's data in `pairs`."""
    with tarfile.open(Path(__file__).parent / "format1.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_old_export_still_answers(directory):
    writer = hsmm.load(directory / "export")
    (result,) = writer.generate(RECORD)
    assert result.text == "The Owl serves Manx food. It is not family-friendly."
    assert writer.generate(RECORD, result.template)[0].text == result.text
    assert writer.segment(RECORD, result.text)[0].template == result.template
    with pytest.raises(UserError, match="no signature 'sample'"):
        writer.sample(RECORD)


def test_unchanged_data_files_are_preferred_to_the_stored_texts(directory):
    splits = recover_splits("pairs", storage.read_archive(directory / "run" / "prepared.npz"))
    assert sum(map(len, splits.values())) == 36 and all(pair.location for pair in splits["train"])


def test_an_old_run_retrains_without_its_data_and_loses_no_file(directory, monkeypatch):
    (directory / "pairs" / "train.csv").unlink()
    run = directory / "run"
    old_files = {path.relative_to(run): path.read_bytes() for path in run.rglob("[!.]*.*")}
    monkeypatch.setattr(TemplateTask, "default_steps", lambda _: 1)
    for hook, result in {"validate": {}, "summarize": None}.items():  # They take seconds to trace.
        monkeypatch.setattr(TemplateTask, hook, lambda *_, result=result: result)
    task = hsmm.workflow.load_task(exp_dir=run)

    assert all((run / "format1" / name).read_bytes() == old for name, old in old_files.items())
    assert (run / "snapshots" / "00000001.npz").exists()
    splits = task.prepared.splits
    assert len(splits["train"]) + len(splits["dev"]) == 36
    assert {"name[", "food[", "familyfriendly[no]", "capital|"} <= {
        *task.prepared.lexicon.symbol_modes
    }
    for record, text in splits["train"]:
        assert text.endswith("It is not family-friendly.") == ("[no]" in record)
        assert text.startswith("The capital of") == ("|capital|" in record)
