"""Turns the parser's probability into the probability that the whole answer set is right."""

import numpy as np
import tensorflow as tf
from scipy import optimize, special

from tfkg.qa.network.schema_encoder import MIN_SIMILARITY
from tfkg.qa.program.actions import FIRST_VALUE
from tfkg.qa.program.features import Features, ValueFlag

MAX_LOG_ODDS = 9.0
PRIOR_WEIGHTS = np.array([0.0, 0.6, -2.0, -0.5])
"""For the constant, the log-odds, an ignored value, and an empty set, before any data."""
PRIOR_PRECISIONS = np.array([0.5, 10.0, 2.0, 2.0])


def find_ignored_values(
    features: Features, item_similarities: tf.Tensor, rows: tf.Tensor, actions: tf.Tensor
) -> tf.Tensor:
    """Whether each layout leaves out a number, a date, a name that its question marks as one, or
    a category whose word is near no item. `item_similarities` is `[row, word, item]`."""
    names_item = tf.reduce_max(item_similarities, 2) >= MIN_SIMILARITY
    names_item = tf.gather(tf.gather(names_item, features.value_spans[..., 0], batch_dims=1), rows)
    flags, spans = tf.gather(features.value_flags, rows), tf.gather(features.value_spans, rows)

    def has_flag(flag: int) -> tf.Tensor:
        return tf.bitwise.bitwise_and(flags, int(flag)) > 0

    value_ids = FIRST_VALUE + tf.range(tf.shape(flags)[1])
    is_used = tf.reduce_any(actions[:, :, None] == value_ids, 1)
    starts, ends = spans[..., 0], spans[..., 1]
    overlaps = (starts[:, :, None] < ends[:, None]) & (ends[:, :, None] > starts[:, None])
    is_covered = tf.reduce_any(overlaps & is_used[:, None], 2)
    is_marked = has_flag(
        ValueFlag.IS_BRACKETED | ValueFlag.IS_QUOTED | ValueFlag.IS_NUMBER | ValueFlag.IS_DATE
    )
    is_marked |= has_flag(ValueFlag.IS_NAME) & has_flag(ValueFlag.IS_CAPITALIZED)
    is_marked |= has_flag(ValueFlag.IS_VERY_SIMILAR) & ~names_item
    return tf.reduce_any(is_marked & ~has_flag(ValueFlag.IS_NESTED) & ~is_covered, 1)


def build_inputs(
    probabilities: tf.Tensor, ignores_value: tf.Tensor, is_empty: tf.Tensor
) -> tf.Tensor:
    """The inputs of the logistic regression, `[question, 4]`."""
    log_odds = tf.math.log(probabilities + 1e-30) - tf.math.log(
        tf.nn.relu(1 - probabilities) + 1e-30
    )
    log_odds = tf.clip_by_value(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)
    flags = (tf.cast(each, tf.float32) for each in (ignores_value, is_empty))
    return tf.stack([tf.ones_like(log_odds), log_odds, *flags], 1)


def compute_confidence(inputs: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.sigmoid(tf.reduce_sum(inputs * weights, 1))


def fit_weights(inputs: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """The most probable weights under a Gaussian prior, which holds where there is little data."""

    def compute_loss(weights: np.ndarray) -> float:
        log_odds = inputs @ weights
        likelihood = special.log_expit(np.where(is_right, log_odds, -log_odds)).sum()
        return PRIOR_PRECISIONS @ (weights - PRIOR_WEIGHTS) ** 2 / 2 - likelihood

    return optimize.minimize(compute_loss, PRIOR_WEIGHTS).x
