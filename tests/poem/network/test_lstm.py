"""The LSTM's four routes, on the embedded sample."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from tfkg.poem import PoemConfig
from tfkg.poem.decoding.rejection import compute_policy_loss
from tfkg.poem.decoding.sampling import get_noise_size
from tfkg.poem.network.lstm import KeywordLSTM
from tfkg.poem.prosody.layout import build_layout
from tfkg.poem.task import PoemTask


@functools.cache
def prepare_sample():
    return PoemTask.prepare(PoemConfig(route="rejection"))


def make_task(route):
    config = PoemConfig(route=route, embed_dim=8, batch_size=4, max_iter=4, keyword_weight=3)
    return PoemTask.create(config, prepare_sample())


def make_batch(task, step):
    return {name: tf.constant(x) for name, x in task.batch(step, np.random.default_rng(0)).items()}


@pytest.mark.parametrize(("route", "reads"), [("rejection", False), ("keyword_lstm", True)])
def test_only_the_encoder_reads_the_keyword(route, reads):
    task = make_task(route)
    batch = make_batch(task, 0)
    without = batch | {"planned": tf.zeros_like(batch["planned"])}
    assert np.array_equal(task.loss(batch)["loss"], task.loss(without)["loss"]) != reads


def test_the_weighted_loss_counts_keyword_characters_more():
    task = make_task("weighted_loss")
    batch = make_batch(task, 0)
    plain = task.model(batch | {k: batch[k][0] for k in ("candidates", "corrections")}).numpy()
    expected = (plain * (1 + 2 * batch["planned"].numpy())).sum(1) / (plain > 0).sum(1)
    np.testing.assert_allclose(task.loss(batch)["loss"], expected, rtol=1e-5)


def test_rewards_begin_late_in_the_run():
    task = make_task("reinforce")
    assert ["reward" in task.loss(make_batch(task, step)) for step in (2, 3)] == [False, True]


def test_the_policy_gradient_favours_the_keyword():
    model, rng = KeywordLSTM(np.ones(30), 8, reads_keyword=True), np.random.default_rng(0)
    layout = build_layout(*map(np.array, ([5] * 4, [0, 1] * 2, [4], [0])))._asdict()
    inputs = layout | {"characters": np.full(20, 9, np.int32), "planned": np.arange(20) == 7}
    batch = {name: tf.constant(np.tile(x, (200, 1))) for name, x in inputs.items()}
    batch["noise"] = rng.gumbel(size=(200, 2, 20, get_noise_size(30))).astype(np.float32)
    batch |= {"candidates": tf.range(30), "corrections": tf.zeros(30)}
    with tf.GradientTape() as tape:
        loss, _ = compute_policy_loss(model, batch)
    assert np.argmin(tf.convert_to_tensor(tape.gradient(loss, model.bias))) == 9


def test_rejection_samples_until_the_keyword_comes_or_gives_the_cause():
    serve = make_task("rejection").serving().signatures["controlled"]
    forms = ["7x8", "7x8", "7x8", "5x2"]
    outputs = serve(["山", "涞", "山", "山"], forms, ["", "", "水", ""], [0] * 4, [0.8] * 4)
    statuses = [b"ok", b"keyword_missed", b"acrostic_unsupported", b"unsupported"]
    assert list(outputs["status"].numpy()) == statuses
    assert "山" in outputs["poem"][0].numpy().decode()
