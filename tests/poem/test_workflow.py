import io
import json
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfkg import poem
from tfkg.errors import UserError
from tfkg.poem import pretrained
from tfkg.poem.data import sources
from tfkg.poem.data.cleaning import Poem, join_lines
from tfkg.poem.data.prepared import encode_dev
from tfkg.poem.task import PoemTask
from trainers.command_line import main
from trainers.poem import COMMANDS, PoemOptions, make_predictor

SAMPLE = (sources.SAMPLE_DIRECTORY / "poems.txt").read_text("utf-8").split()


def run_command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["poem", *arguments])
    main(poem.workflow, PoemOptions, make_predictor, COMMANDS)


def test_predict_and_check_work_on_a_fresh_install(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    run_command(monkeypatch, "predict", "涞", "--theme=想家", "--count=2", "--form=5x4", "--json")
    out, err = capsys.readouterr()
    poems = {json.loads(line)["poem"] for line in out.splitlines()}
    assert [("涞" in text, len(text)) for text in poems] == [(True, 24)] * 2
    assert "weights that come with tfkg" in err
    run_command(monkeypatch, "check", "白日依山尽，黄水入海流。欲穷千里目，更上一层楼。")
    assert "form 5x4, rhyme 尤\nline 2, character 2 (水): tone" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        run_command(monkeypatch, "predict", "月", "--form=6x4")
    assert "--form=6x4: the form must be" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]
    with pytest.raises(UserError, match="no export"):
        poem.load(tmp_path / "mistyped")


@pytest.mark.parametrize("flag", ["acrostic", "theme", "opening", "form"])
@pytest.mark.parametrize(("piped", "expected"), [("", [[""]]), ("月\n花\n", [["月", "花"]])])
def test_other_requests_need_no_keywords(monkeypatch, flag, piped, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert list(PoemOptions(**{flag: "山高"}).read_inputs([])) == expected


def test_the_package_weights_are_small_and_trained(package_task):
    def measure_perplexity(poems):
        return package_task.measure_perplexity(encode_dev(poems, package_task.lexicon))

    poems = [*map(Poem, SAMPLE)]
    reversed_poems = [Poem(join_lines([line[::-1] for line in x.lines])) for x in poems]
    assert measure_perplexity(poems) < measure_perplexity(reversed_poems) / 5
    assert pretrained.WEIGHTS.stat().st_size + pretrained.THEME_WORDS.stat().st_size < 25_000_000


def test_fine_tuning_starts_from_them_and_learns_new_characters(package_task, tmp_path):
    (tmp_path / "mine.txt").write_text("\n".join(f"锂{line[1:]}" for line in SAMPLE), "utf-8")
    config = poem.PoemConfig(data_dir=str(tmp_path))
    task = PoemTask(config, PoemTask.prepare(config))
    assert task.lexicon.characters == [*package_task.lexicon.characters, "锂"]
    assert task.lexicon.is_writable[-1]
    expected = package_task.model.embeddings.numpy()
    np.testing.assert_equal(task.model.embeddings.numpy(), np.vstack([expected, expected[:1]]))


def test_test_scores_the_dev_file_as_it_is_now(tmp_path, monkeypatch):
    monkeypatch.setattr(PoemTask, "_measure_keyword_rates", lambda *_: {})  # Saves a slow trace.
    (tmp_path / "train.txt").write_text("\n".join(SAMPLE[2:]), "utf-8")
    (tmp_path / "dev.txt").write_text(SAMPLE[0], "utf-8")
    config = poem.PoemConfig(data_dir=str(tmp_path), from_scratch=True, embed_dim=8, num_layers=1)
    task = PoemTask(config, PoemTask.prepare(config))
    (tmp_path / "dev.txt").write_text(SAMPLE[1], "utf-8")
    expected = task.measure_perplexity(encode_dev([Poem(SAMPLE[1])], task.lexicon))
    assert task.test(tmp_path)["dev"]["perplexity"] == pytest.approx(expected)


def test_another_size_needs_training_from_scratch():
    with pytest.raises(UserError, match="--from_scratch"):
        PoemTask.prepare(poem.PoemConfig(embed_dim=64))


def test_a_run_packs_into_package_weights(poem_run, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "WEIGHTS", tmp_path / "weights.npz")
    pretrained.pack_weights(poem_run.exp_dir)
    task = PoemTask.pretrained(poem.PoemConfig())
    perplexity = task.measure_perplexity(encode_dev(sources.read_dev(""), task.lexicon))
    assert perplexity == pytest.approx(poem_run.metrics["dev"]["perplexity"], rel=1e-3)


def test_tensorboard_shows_rates_and_poems(poem_run):
    events = EventAccumulator(str(poem_run.exp_dir / "logs")).Reload()
    rates = ["keyword_rate_common", "keyword_rate_rare", "keyword_rate_unseen", "rhyme_rate"]
    expected = {"poems", *(f"dev/{name}" for name in [*rates, "tone_rate", "perplexity"])}
    assert expected <= set(events.Tags()["tensors"])
