"""`format1.tar.xz` holds a run and an export of format 1, on a graph of five moons."""

import tarfile
from pathlib import Path

import pytest

from tfkg import qa
from tfkg.qa.task import QATask


@pytest.fixture
def fixture_directory(tmp_path):
    with tarfile.open(Path(__file__).parent / "format1.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_format_1_export_answers_as_it_did(fixture_directory):
    model = qa.load(fixture_directory / "export")
    answer = model.ask("Which planet does [Europa] go around?")
    assert (answer.status, answer.answers, answer.table) == ("ok", ["Jupiter"], "")
    assert answer.layout == "_key_find(Europa) _key_filter(orbits) _val_desc"
    assert model.guess("Name the moons of [Jupiter]").answers[:2] == ["Europa", "Io"]
    assert model.suggest("Who first saw [Titn]?")[0] == "Titan"


def test_format_1_run_retrains_from_what_it_stored_and_keeps_its_files(
    fixture_directory, monkeypatch
):
    monkeypatch.setattr(QATask, "default_steps", lambda _: 20)
    run = fixture_directory / "run"
    old_files = {path.relative_to(run): path.read_bytes() for path in run.rglob("*.npz")}
    model = qa.load(qa.export(exp_dir=run, export_dir=fixture_directory / "export"))
    assert {name: (run / "format1" / name).read_bytes() for name in old_files} == old_files
    questions = [
        "Which planet does Europa go around?",
        "Who first saw Titan?",
        "What did Galileo discover?",
    ]
    assert [set(each.answers) for each in model.ask(questions)] == [
        {"Jupiter"},
        {"Christiaan Huygens"},
        {"Europa", "Io"},
    ]
