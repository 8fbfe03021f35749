import numpy as np
import pytest
import tensorflow as tf

from tfkg.poem.decoding.sampling import draw_choices, get_noise_size


@pytest.mark.parametrize(("temperature", "floor"), [(0.0, 0), (0.5, 0), (1.0, 0), (1.0, 0.3)])
def test_draws_follow_the_tempered_softmax(temperature, floor):
    rng, row_count, size = np.random.default_rng(0), 20_000, 11
    logits = rng.normal(size=size).astype(np.float32)
    noise = rng.gumbel(size=(row_count, get_noise_size(size))).astype(np.float32)
    rows = tf.constant(np.tile(logits, (row_count, 1)))
    drawn = draw_choices(rows, noise, tf.fill([row_count], temperature), floor)
    odds = np.maximum(np.exp((logits - logits.max()) / max(temperature, 1e-9)) - floor, 0)
    shares = np.bincount(drawn, minlength=size) / row_count
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.012)
