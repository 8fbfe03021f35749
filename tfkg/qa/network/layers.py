"""Building blocks of the parser, in few ops, because the op count sets one question's latency."""

import enum

import keras
import tensorflow as tf

HEAD_COUNT = 4


def multiply_matrices(
    left: tf.Tensor, right: tf.Tensor, transpose_right: bool = False
) -> tf.Tensor:
    """`tf.matmul` by the one op that oneDNN does not replace. oneDNN compiles a kernel for each new
    shape, which takes longer than these small products do."""
    return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=tf.float32, adj_y=transpose_right)


def reshape_like(
    values: tf.Tensor, other: tf.Tensor, rank: int, last_sizes: list[int]
) -> tf.Tensor:
    """Gives `values` the first `rank` axes of `other`, and then `last_sizes`."""
    sizes = other.shape[:rank].as_list()
    if sizes.count(None) <= 1:  # A constant shape takes no ops.
        return tf.reshape(values, [-1 if size is None else size for size in sizes] + last_sizes)
    values = tf.reshape(values, tf.concat([tf.shape(other)[:rank], last_sizes], 0))
    values.set_shape(sizes + last_sizes)
    return values


class Dense(keras.layers.Dense):
    """A built `Dense` layer that flattens its leading axes into one product."""

    def __init__(
        self, input_width: int, units: int, activation: str | None = None, use_bias: bool = True
    ) -> None:
        super().__init__(units, activation, use_bias)
        self.build([None, input_width])

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = multiply_matrices(tf.reshape(inputs, [-1, self.kernel.shape[0]]), self.kernel)
        outputs = self.activation(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)
        return reshape_like(outputs, inputs, inputs.shape.rank - 1, [self.units])


class Dropout:
    """Stateless dropout, whose masks depend only on `seed`. Without a seed it does nothing.

    Drawing a random number for every element is slow on a CPU, so a mask is the product of one for
    each example and one for each position.
    """

    def __init__(self, rate: float = 0.0, seed: tf.Tensor | None = None) -> None:
        self._rate, self._seed, self._call_count = rate, seed, 0

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        """`values` is `[batch, position, width]`."""
        if self._seed is None:
            return values
        self._call_count += 1
        batch_size, length, width = keras.ops.shape(values)
        draws = tf.random.stateless_uniform(
            [batch_size + length, width], [self._seed, self._call_count]
        )
        masks = tf.cast(draws >= self._rate / 2, tf.float32) / (1 - self._rate / 2)
        return values * masks[:batch_size, None] * masks[batch_size:]


def normalize_rms(values: tf.Tensor) -> tf.Tensor:
    """Root-mean-square normalisation without weights, which the next layer's kernel supplies."""
    return values * tf.math.rsqrt(tf.reduce_mean(tf.square(values), -1, keepdims=True) + 1e-6)


def unpack_flags(flags: tf.Tensor, flag_class: type[enum.IntFlag]) -> tf.Tensor:
    """From bit masks `[...]` to zeros and ones `[..., flag]`."""
    return tf.cast(
        tf.bitwise.bitwise_and(flags[..., None], list(map(int, flag_class))) > 0, tf.float32
    )


def split_heads(values: tf.Tensor, head_count: int = HEAD_COUNT) -> tf.Tensor:
    """From `[batch, position, width]` to `[batch, head, position, width / head_count]`."""
    heads = reshape_like(values, values, 2, [head_count, values.shape[-1] // head_count])
    return tf.transpose(heads, [0, 2, 1, 3])


def compute_attention(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """For inputs split into heads: the outputs `[batch, query, width]`, and the attention."""
    _, head_count, _, width = queries.shape
    attention = tf.nn.softmax(multiply_matrices(queries * width**-0.5, keys, True) + bias)
    outputs = tf.transpose(multiply_matrices(attention, values), [0, 2, 1, 3])
    return reshape_like(outputs, outputs, 2, [head_count * width]), attention
