"""An attention LSTM that writes a layout by pointing at keywords, values and relations."""

from typing import NamedTuple

import keras
import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.qa.network.encoder import FEATURE_GAIN, Encoding
from tfkg.qa.network.layers import (
    HEAD_COUNT,
    Dense,
    Dropout,
    compute_attention,
    multiply_matrices,
    normalize_rms,
    split_heads,
)
from tfkg.qa.program.actions import FIRST_VALUE, MAX_VALUES
from tfkg.qa.program.features import FIT_COUNT
from tfkg.qa.program.grammar import build_grammar

COVERAGE_GAIN = 8.0


class DecoderMemory(NamedTuple):
    """What each step reads of the encoding. The first axis is the batch."""

    first_keys: tf.Tensor
    """`[batch, head, word, head width]`, as are the next three."""
    second_keys: tf.Tensor
    first_values: tf.Tensor
    second_values: tf.Tensor
    word_bias: tf.Tensor
    targets: tf.Tensor
    """The vectors of the values and relations, `[batch, target, width]`."""
    links: tf.Tensor
    """The learned weight of each word's match with each target, `[batch, word, target]`."""
    mentions: tf.Tensor
    """How far each target accounts for each word, from 0 to 1, `[batch, target, word]`."""


class Decoder(keras.layers.Layer):
    def __init__(self, width: int, lstm_width: int) -> None:
        super().__init__()
        initializer = keras.initializers.RandomNormal(stddev=1.0)
        self.keywords = self.add_weight([FIRST_VALUE, width], initializer)
        self.states = self.add_weight([len(build_grammar().states), width], initializer)
        self.lstm = keras.layers.LSTM(lstm_width, return_sequences=True, use_cudnn=False)
        self.lstm.build([None, None, 3 * width])
        self.memory_input = Dense(width, 4 * width)
        self.lstm_output = Dense(lstm_width, 2 * width)
        self.first_merge = Dense(width, width)
        self.second_query = Dense(width, width)
        self.expansion = Dense(2 * width, 3 * width, "relu")
        self.contraction = Dense(3 * width, width)
        self.pointer = Dense(width, width + 2 * FIT_COUNT + HEAD_COUNT)
        self.coverage_bias = self.add_weight([2, HEAD_COUNT, 1, 1], "zeros", name="coverage_bias")
        self.built = True

    def build_memory(self, encoding: Encoding) -> DecoderMemory:
        heads = tf.split(split_heads(self.memory_input(encoding.words), 4 * HEAD_COUNT), 4, axis=1)
        padding = MAX_VALUES - tf.shape(encoding.values)[1]
        values = tf.pad(encoding.values, [[0, 0], [0, padding], [0, 0]])
        spans = tf.pad(encoding.spans, [[0, 0], [0, 0], [0, padding]])
        batch_size, word_count, item_count = keras.ops.shape(encoding.links)
        links, mentions = (
            tf.reshape(tf.stack([each] * 2, -1), [batch_size, word_count, 2 * item_count])
            for each in (encoding.links, encoding.mentions)
        )
        return DecoderMemory._make(
            [
                *heads,
                encoding.word_bias[:, None, None],
                tf.concat([values, encoding.relations], 1),
                tf.concat([FEATURE_GAIN * spans, links], -1),
                tf.transpose(tf.concat([spans, mentions], -1), [0, 2, 1]),
            ]
        )

    def embed_inputs(
        self,
        memory: DecoderMemory,
        previous_actions: tf.Tensor,
        states: tf.Tensor,
        contexts: tf.Tensor,
    ) -> tf.Tensor:
        """The LSTM's inputs `[batch, step, 3 * width]`, from ids `[batch, step]`."""

        def embed_targets(actions: tf.Tensor) -> tf.Tensor:
            indicators = tf.one_hot(actions - FIRST_VALUE, tf.shape(memory.targets)[1])
            return multiply_matrices(indicators, memory.targets)

        keywords = tf.gather(
            tf.pad(self.keywords, [[0, 1], [0, 0]]), tf.minimum(previous_actions, FIRST_VALUE)
        )
        parts = [
            embed_targets(previous_actions) + keywords,
            embed_targets(contexts),
            tf.gather(tf.convert_to_tensor(self.states), states),
        ]
        return tf.concat(parts, -1)

    def advance_lstm(
        self, inputs: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """One step of `lstm`. Its own cell uses oneDNN, which is slow for a few rows."""
        weights = self.lstm.cell
        gates = multiply_matrices(inputs, weights.kernel) + weights.bias
        gates += multiply_matrices(hidden, weights.recurrent_kernel)
        input_gate, forget_gate, candidate, output_gate = tf.split(gates, 4, 1)
        cell = tf.sigmoid(forget_gate) * cell + tf.sigmoid(input_gate) * tf.tanh(candidate)
        return tf.sigmoid(output_gate) * tf.tanh(cell), cell

    def score_actions(
        self,
        memory: DecoderMemory,
        outputs: tf.Tensor,
        fits: tf.Tensor,
        is_used: tf.Tensor,
        dropout: Dropout,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Log-probabilities `[batch, step, action]` from the LSTM's outputs, and the second
        attention's weights `[batch, head, step, word]`.

        `is_used` marks the earlier actions, `[batch, step, action]`. Each head learns whether to
        seek or to avoid the words that they account for.
        """
        used_targets = tf.cast(is_used[..., FIRST_VALUE:], tf.float32)
        coverage = tf.minimum(multiply_matrices(used_targets, memory.mentions), 1)[:, None]
        first_bias, second_bias = (
            memory.word_bias + coverage * weights
            for weights in tf.unstack(COVERAGE_GAIN * self.coverage_bias)
        )
        hidden, queries = tf.split(2 * self.lstm_output(dropout(outputs)), 2, -1)
        attended, _ = compute_attention(
            split_heads(queries), memory.first_keys, memory.first_values, first_bias
        )
        hidden += dropout(self.first_merge(attended))
        normalized = normalize_rms(hidden)
        queries = split_heads(self.second_query(normalized))
        attended, attention = compute_attention(
            queries, memory.second_keys, memory.second_values, second_bias
        )
        expanded = self.expansion(tf.concat([normalized, attended], -1))
        pointer = self.pointer(
            normalize_rms(hidden + dropout(attended + self.contraction(expanded)))
        )

        width = hidden.shape[-1]
        queries, fit_logits, head_weights = tf.split(
            pointer, [width, 2 * FIT_COUNT, HEAD_COUNT], -1
        )
        queries *= width**-0.5
        word_weights = tf.reduce_sum(
            attention * tf.transpose(head_weights, [0, 2, 1])[..., None], 1
        )
        target_logits = multiply_matrices(queries, memory.targets, True) + multiply_matrices(
            word_weights, memory.links
        )
        logits = tf.concat([multiply_matrices(queries, self.keywords, True), target_logits], -1)
        logits += tf.gather(fit_logits, fits, batch_dims=2)
        return tf.nn.log_softmax(tf.where(fits > 0, logits, MASKED_LOGIT)), attention
