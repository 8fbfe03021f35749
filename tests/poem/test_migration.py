"""`format1.tar.xz` has two tiny runs and an export, which format 1 wrote from its `poems.txt`."""

import json
import shutil
from pathlib import Path

import pytest

from tfkg import poem
from tfkg.errors import UserError


@pytest.fixture
def old_directory(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.tar.xz"), tmp_path)
    return tmp_path


def test_an_old_export_writes_the_same_poem(old_directory):
    poet = poem.load(old_directory / "exports")
    assert str(poet.write("明月")[0]) == (old_directory / "expected.txt").read_text("utf-8")
    assert poet.write(acrostic="山高水长天")[0].poem[::8][:5] == "山高水长天"
    with pytest.raises(UserError, match="no signature 'compose'"):
        poet.write(theme="想家")


@pytest.mark.parametrize("route", ["planned", "keyword_lstm"])
def test_an_old_run_keeps_its_perplexity_without_its_data_files(old_directory, route):
    expected = json.loads((old_directory / route / "metrics.json").read_text())["dev"]["perplexity"]
    task = poem.workflow.load_task(exp_dir=old_directory / route)
    assert task.measure_perplexity(task.prepared.dev) == pytest.approx(expected, rel=1e-4)


def test_an_old_run_resumes_and_exports_the_new_signatures(old_directory):
    trained = poem.train(
        exp_dir=old_directory / "planned",
        export_dir=old_directory / "exports",
        data_dir=old_directory / "poems.txt",
        max_iter=31,
    )
    poet = poem.load(trained.export_path)
    assert (old_directory / "planned" / "snapshots" / "00000031.npz").exists()
    assert poet.write("山", opening="床前明月光")[0].poem.startswith("床前明月光，")
    assert poet.write(theme="想家")[0].status == "unsupported"
