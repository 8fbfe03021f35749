"""Stateless sampling, in which a row's result depends on its own seed alone."""

import math

import tensorflow as tf

MIN_TEMPERATURE = 1e-3


def draw_gumbel_noise(seeds: tf.Tensor, size: tf.Tensor | int) -> tf.Tensor:
    """`[row, size]` from `seeds` `[row, 2]`."""
    uniform = tf.map_fn(
        lambda seed: tf.random.stateless_uniform([size], seed, alg="philox"),
        seeds,
        fn_output_signature=tf.float32,
    )
    return -tf.math.log(-tf.math.log(tf.maximum(uniform, 1e-9)))


def get_noise_size(choice_count: int) -> int:
    """How much noise `draw_choices` needs for a row."""
    return 2 * (math.isqrt(choice_count - 1) + 1)


def draw_choices(
    logits: tf.Tensor, noise: tf.Tensor, temperature: tf.Tensor, floor: float = 0.0
) -> tf.Tensor:
    """One sample of softmax(logits / temperature) for each row.

    `floor` times the largest probability is first subtracted from all, which cuts off the tail.

    The choices are laid in a square; Gumbel-max picks a row of it, then a cell. That takes 128
    random numbers for 4,096 choices. Unlike inverting the cumulative sum, it does not depend on
    the rounding that differs between batch sizes, short of a tie in the first six digits.
    """
    count = logits.shape[-1]
    side = get_noise_size(count) // 2
    logits -= tf.reduce_max(logits, -1, keepdims=True)
    weights = tf.exp(logits * (1 / tf.maximum(temperature, MIN_TEMPERATURE))[:, None])
    if floor:
        weights = tf.nn.relu(weights - floor)
    square = tf.reshape(tf.pad(weights, [[0, 0], [0, side**2 - count]]), [-1, side, side])
    block = tf.argmax(tf.math.log(tf.reduce_sum(square, -1)) + noise[:, :side], -1, tf.int32)
    cells = tf.gather(square, block, batch_dims=1)
    return block * side + tf.argmax(tf.math.log(cells) + noise[:, side:], -1, tf.int32)
