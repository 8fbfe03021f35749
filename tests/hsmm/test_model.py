"""The lattice that training sums over is the distribution that the search follows."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.hsmm import segmentation_oracle as oracle
from tfkg.hsmm import semi_markov
from tfkg.hsmm.data import lexicon
from tfkg.hsmm.data.facts import RecordEncoder
from tfkg.hsmm.data.lexicon import END, SPECIAL_WORDS, Lexicon, Mode
from tfkg.hsmm.data.mentions import MentionFinder
from tfkg.hsmm.data.tokens import split_tokens
from tfkg.hsmm.decoding import search
from tfkg.hsmm.decoding.templates import compile_templates
from tfkg.hsmm.network.lattice import build_lattice, compute_log_prob
from tfkg.hsmm.network.model import TemplateModel

LEXICON = Lexicon(
    symbol_modes={
        "(": Mode.COPIED,
        "a[": Mode.COPIED,
        "b[": Mode.REFUSED,
        "b[yes]": Mode.FIELD_CUED,
    },
    features=["relation:a[", "relation:b["],
    words=[*SPECIAL_WORDS, "cue", "is", "rare", "."],
    cue_symbols={"cue": "b["},
)


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lexicon, "MIN_COMMON_COUNT", 4)
        return TemplateModel(LEXICON, width=16, max_length=3)


@pytest.fixture(scope="module")
def encode():
    encoder = RecordEncoder(LEXICON)
    finder = MentionFinder(LEXICON, encoder)

    def encode_pairs(records, texts):
        encoded = encoder.encode_records(tf.constant(records))
        return encoded, finder.find_mentions(split_tokens(tf.constant(texts)), encoded)[0], finder

    return encode_pairs


def score_text(model, encoded, text):
    return build_lattice(model, encoded.facts, text, text.tokens[:, 0] >= 0)


def test_each_fact_has_one_segment_in_every_segmentation(model, encode):
    encoded, text, _ = encode(["a[X], b[yes]"], ["X is cue rare"])
    lattice = score_text(model, encoded, text)
    scores = [np.where(x[0] < -1e8, -np.inf, x[0]) for x in lattice[:3]]
    total, _, posterior = oracle.enumerate_all(*scores, length=5)
    assert compute_log_prob(lattice).numpy() == pytest.approx([total], abs=1e-4)
    assert posterior.sum((0, 1))[1:] == pytest.approx([1, 1], abs=1e-4)


def test_padding_does_not_change_a_rows_likelihood(model, encode):
    records, texts = ["a[X]", "P|q|R\nR|s|T\nR|s|U"], ["X is .", "P q R , rare s T is U ."]
    together = semi_markov.log_likelihood(*score_text(model, *encode(records, texts)[:2]))
    alone = semi_markov.log_likelihood(*score_text(model, *encode(records[:1], texts[:1])[:2]))
    assert np.isfinite(together).all() and np.allclose(together[0], alone[0], atol=1e-4)


def test_the_searchs_score_is_the_lattices_likelihood(model, encode, monkeypatch):
    encoded, text, finder = encode(["a[X], b[yes]"], ["rare X is is is cue ."])
    constraints, _ = compile_templates(tf.constant(["..."]), encoded, finder, encoded.status)
    total = 0.0

    def follow_text(score_actions, advance_state, state, **_):
        nonlocal total
        rows = tf.constant([0])
        for token in text.tokens[0]:
            scores, intermediates = score_actions(state, rows)
            total += float(scores[0, token])
            state = advance_state(intermediates, token[None], rows)
        assert token == END
        raise StopIteration

    monkeypatch.setattr(search, "run_beam_search", follow_text)
    monkeypatch.setattr(search, "MIN_FIXED_LOG_PROB", -1e3)
    with pytest.raises(StopIteration):
        search.Search(
            model, encoded, constraints, tf.constant([0]), tf.constant([0.0]), 0.0
        ).run_search(1)
    expected = semi_markov.log_likelihood(*score_text(model, encoded, text))
    assert total == pytest.approx(float(expected[0]), abs=1e-3)
