"""The network's probabilities, against their definitions."""

import numpy as np
import pytest
import tensorflow as tf

from tfkg.poem.decoding.decoder import Decoder
from tfkg.poem.network.softmax import CandidateSampler
from tfkg.poem.network.transformer import PlanningTransformer
from tfkg.poem.prosody.layout import CI, build_layout

SIZE, WIDTHS, ROW_COUNT = 11, [3, 5, 5, 2], 3
LENGTH = sum(WIDTHS)
SOFTMAX = {"candidates": tf.range(SIZE), "corrections": tf.zeros(SIZE)}


@pytest.fixture(scope="module", params=[1, 4], ids="{} key heads".format)
def model(request):
    rng, model = (
        np.random.default_rng(0),
        PlanningTransformer(np.ones(SIZE), 8, 2, request.param, 3),
    )
    model.set_weights([rng.normal(0, 0.25, weight.shape) for weight in model.weights])
    return model


@pytest.fixture
def batch():
    rng, shape = np.random.default_rng(1), (ROW_COUNT, LENGTH)
    layout = build_layout(*map(np.array, (WIDTHS, [0, 1, 2, 1], [4], [CI])))
    sizes = {"characters": SIZE, "kinds": 5, "tones": 3, "rhymes": 50, "slots": 1}
    return {
        **{name: np.tile(field, (ROW_COUNT, 1)) for name, field in layout._asdict().items()},
        **{name: rng.integers(size, size=shape, dtype=np.int32) for name, size in sizes.items()},
        "planned": rng.random(shape) < 0.2,
        "theme_vectors": rng.integers(-50, 50, (ROW_COUNT, 1, 2, 3), np.int8),
        "theme_characters": rng.integers(SIZE, size=(ROW_COUNT, 1, 2, 4), dtype=np.int32),
        "theme_is_title": np.ones((ROW_COUNT, 1), np.float32),
    }


def compute_losses(model, batch):
    return model({name: tf.constant(array) for name, array in batch.items()} | SOFTMAX).numpy()


def decode_logits(model, batch, guidance):
    """`[row, position, character]` from the cached decoder."""
    ids, inputs = batch["characters"], {name: tf.constant(x) for name, x in batch.items()}
    theme = (inputs[f"theme_{name}"][:, 0] for name in ("vectors", "characters", "is_title"))
    themes = model.head.encode_theme(*theme, model.embeddings)
    inputs["characters"] = tf.constant(ids * batch["planned"])
    decoder = Decoder(model, inputs, themes, tf.range(SIZE), 1, tf.fill([ROW_COUNT], guidance))
    caches, results = decoder.empty_caches, []
    for position in range(LENGTH):
        logits, repeats, caches = decoder.run_step(tf.constant(position), tf.constant(ids), caches)
        results.append(logits.numpy() + np.einsum("rp,rpc->rc", repeats, np.eye(SIZE)[ids]))
    return np.stack(results, 1)


def test_each_position_has_a_distribution_that_sees_no_unplanned_future(model, batch):
    batch["planned"][:, 9] = False
    before, total = compute_losses(model, batch), 0
    for character in range(SIZE):
        batch["characters"][:, 9] = character
        losses = compute_losses(model, batch)
        np.testing.assert_allclose(losses[:, :9], before[:, :9], atol=1e-5)
        total += np.exp(-losses[:, 9])
    np.testing.assert_allclose(total, 1, atol=1e-4)


def test_a_planned_character_is_seen_ahead_and_not_scored(model, batch):
    batch["planned"][:] = np.arange(LENGTH) == 6
    before = compute_losses(model, batch)
    batch["characters"][:, 6] = (batch["characters"][:, 6] + 1) % SIZE
    assert np.abs(compute_losses(model, batch) - before)[:, 5].min() > 1e-4
    assert not before[:, 6].any()


def test_packed_verses_do_not_affect_each_other(model, batch):
    packed = {name: x.reshape(1, -1, *x.shape[2:]) for name, x in batch.items()}
    packed["slots"] = np.repeat(np.arange(ROW_COUNT, dtype=np.int32), LENGTH)[None]
    expected = compute_losses(model, batch).ravel()
    np.testing.assert_allclose(compute_losses(model, packed)[0], expected, atol=1e-4)


def test_cached_decoding_gives_the_probabilities_of_training(model, batch):
    logits = decode_logits(model, batch, 1.0)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["characters"], logits).numpy()
    np.testing.assert_allclose(losses * ~batch["planned"], compute_losses(model, batch), atol=2e-4)


def test_guidance_extrapolates_from_the_logits_without_a_theme(model, batch):
    themed, guided = (decode_logits(model, batch, guidance) for guidance in (1.0, 2.5))
    plain = decode_logits(model, batch | {"theme_vectors": 0 * batch["theme_vectors"]}, 1.0)
    assert np.abs(themed - plain).max() > 0.1
    np.testing.assert_allclose(guided, plain + 2.5 * (themed - plain), atol=2e-3)


def test_the_sampled_normaliser_is_unbiased():
    rng = np.random.default_rng(0)
    sampler, terms = CandidateSampler(10_000 // np.arange(1, 201), 40), rng.random(200)
    draws = [sampler.draw_candidates(rng) for _ in range(3000)]
    assert all(len(set(ids)) == 40 for ids, _ in draws)
    estimate = np.mean([terms[ids] @ np.exp(corrections) for ids, corrections in draws])
    np.testing.assert_allclose(estimate, terms.sum(), rtol=0.02)
