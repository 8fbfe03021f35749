"""Learning words from `train.txt` alone."""

import random

import pytest

from tfkg import hsmm
from tfkg.errors import UserError
from tfkg.hsmm.metrics import compute_word_f1
from trainers.hsmm import Options, make_predictor


def make_sentences(count):
    """Sentences of a random language whose words have one or two Han characters."""
    rng = random.Random(0)
    characters = [chr(0x4E00 + index) for index in range(300)]
    words = ["".join(rng.sample(characters, rng.choice((1, 2, 2)))) for _ in range(150)]
    return [[*rng.choices(words, k=rng.randint(3, 12)), "。"] for _ in range(count)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    directory, sentences = tmp_path_factory.mktemp("words"), make_sentences(1050)
    (directory / "train.txt").write_text("\n".join(map("".join, sentences[50:])), "utf-8-sig")
    (directory / "dev_gold.txt").write_text("\n".join(map(" ".join, sentences[:50])), "utf-8")
    paths = {"exp_dir": directory / "run", "export_dir": directory / "export"}
    return hsmm.train(data_dir=directory, batch_size=4, max_iter=40, snapshot_interval=40, **paths)


def test_the_words_of_a_random_language_are_recovered(trained):
    assert trained.metrics["dev_gold"]["word_f1"] > 90


def test_split_keeps_every_character(trained):
    split = make_predictor(str(trained.export_path), Options())
    text = "".join(make_sentences(1)[0])
    results = split([text, "龘GPT 3.5龘", " "])
    assert results[0].words.replace(" ", "") == text != results[0].words
    assert [result.words for result in results[1:]] == ["龘 GPT 3.5 龘", ""]
    assert results[0].log_prob < 0 and results[2].status == "empty"


def test_an_export_for_words_refuses_records(trained):
    with pytest.raises(UserError, match="no signature 'serving_default'"):
        hsmm.load(trained.export_path).generate("a[b]")


def test_word_f1_needs_both_boundaries():
    metrics = compute_word_f1(["ab c d"], ["ab cd"])
    assert metrics == pytest.approx({"word_f1": 40, "precision": 100 / 3, "recall": 50})
