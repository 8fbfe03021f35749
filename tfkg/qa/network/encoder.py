"""Encodes a question's words, its candidate values and the schema items as one sequence.

Attention is biased by the links between them (Wang et al. 2020, arXiv:1911.04942). No weight
belongs to a word, a relation or an entity, so one encoder serves every graph.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.qa.network.layers import (
    HEAD_COUNT,
    Dense,
    Dropout,
    compute_attention,
    multiply_matrices,
    normalize_rms,
    split_heads,
    unpack_flags,
)
from tfkg.qa.network.links import LINK_COUNT, Links, compute_links
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.features import Features, ItemFlag, ValueFlag, WordFlag

MAX_DISTANCE = 8
"""Words that are further apart share one attention bias for each side."""
WINDOW_SIZE = 5
FEATURE_GAIN = 3.0
"""Scales the projections of flags and links to about the size of those of word vectors."""


class Encoding(NamedTuple):
    words: tf.Tensor
    """`[batch, word, width]`."""
    word_bias: tf.Tensor
    """0, or `MASKED_LOGIT` for padding, `[batch, word]`."""
    values: tf.Tensor
    relations: tf.Tensor
    """`[batch, directed item, width]`."""
    spans: tf.Tensor
    """Whether each word is in each value, `[batch, word, value]`."""
    links: tf.Tensor
    """The learned weight of each word's match with each item, `[batch, word, item]`."""
    mentions: tf.Tensor
    """The similarity of each word to the nearest piece of each item's name, to the fourth power."""


class EncoderLayer(keras.layers.Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = Dense(width, 3 * width)
        self.attention_output = Dense(width, width)
        self.expansion = Dense(width, 2 * width, "relu")
        self.contraction = Dense(2 * width, width)
        self.built = True

    def transform_sequence(self, inputs: tf.Tensor, bias: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        heads = split_heads(self.projection(normalize_rms(inputs)), 3 * HEAD_COUNT)
        attended, _ = compute_attention(*tf.split(heads, 3, axis=1), bias)  # type: ignore[call-arg]
        hidden = inputs + dropout(self.attention_output(attended))
        return hidden + dropout(self.contraction(self.expansion(normalize_rms(hidden))))


class Encoder(keras.layers.Layer):
    def __init__(self, piece_width: int, width: int, layer_count: int) -> None:
        super().__init__()
        self.vector_input = Dense(piece_width, width, use_bias=False)
        self.owner_input = Dense(piece_width, width, use_bias=False)
        self.ending_input = Dense(piece_width, width, use_bias=False)
        self.word_input = Dense(len(WordFlag) + 2 * LINK_COUNT + len(ValueFlag), width)
        self.item_input = Dense(len(ItemFlag) + LINK_COUNT + 4, width)
        self.value_input = Dense(len(ValueFlag) + 2 * width, width)
        self.convolution = Dense(WINDOW_SIZE * width, width, "relu")
        self.link_bias = Dense(LINK_COUNT, 2 * HEAD_COUNT + 1)
        self.item_bias = Dense(4, HEAD_COUNT)
        self.value_bias = Dense(2, 2 * HEAD_COUNT)
        self.span_bias = Dense(3, 2 * HEAD_COUNT)
        initializer = keras.initializers.RandomNormal(stddev=0.5)
        self.distance_bias = self.add_weight([2 * MAX_DISTANCE + 1, HEAD_COUNT], initializer)
        self.blocks = [EncoderLayer(width) for _ in range(layer_count)]
        self.directions = Dense(width, 2 * width)
        self.built = True

    def encode_features(
        self, features: Features, vectors: WordVectors, dropout: Dropout
    ) -> Encoding:
        """If every question has the same items, `features.item_pieces` may have just one row."""
        word_flags = unpack_flags(features.word_flags, WordFlag)
        value_flags = unpack_flags(features.value_flags, ValueFlag)
        item_flags = unpack_flags(features.item_flags, ItemFlag)
        links = compute_links(features, vectors)

        def project_vectors(layer: Dense, unit_vectors: tf.Tensor) -> tf.Tensor:
            return layer(dropout(unit_vectors)) * unit_vectors.shape[-1] ** 0.5

        is_type = item_flags[:, None, :, 1:2]
        word_inputs = [
            word_flags,
            tf.reduce_max(links.matches * is_type, 2),
            tf.reduce_max(links.matches * (1 - is_type), 2),
            tf.minimum(multiply_matrices(links.spans, value_flags), 1),
        ]
        words = project_vectors(self.vector_input, links.word_vectors)
        words += FEATURE_GAIN * self.word_input(tf.concat(word_inputs, -1))
        padded = tf.pad(words * word_flags[..., :1], [[0, 0], [WINDOW_SIZE // 2] * 2, [0, 0]])
        windows = [
            padded[:, start : start + 1 - WINDOW_SIZE or None] for start in range(WINDOW_SIZE)
        ]
        words += self.convolution(tf.concat(windows, -1))

        item_inputs = [
            item_flags,
            tf.reduce_max(links.matches, 1),
            tf.reduce_max(links.holds, 1),
            tf.reduce_max(links.holds * value_flags[:, :, None, 1:2], 1),
        ]
        context = project_vectors(self.owner_input, links.owner_vectors) + project_vectors(
            self.ending_input, links.ending_vectors
        )
        items = project_vectors(self.vector_input, links.name_vectors) + context / 2
        items += FEATURE_GAIN * self.item_input(tf.concat(item_inputs, -1))

        span_sums = multiply_matrices(tf.transpose(links.spans, [0, 2, 1]), words)
        span_means = span_sums / tf.maximum(tf.reduce_sum(links.spans, 1), 1)[..., None]
        categories = project_vectors(
            self.vector_input, vectors.embed_phrases(features.value_pieces)
        )
        values = self.value_input(
            tf.concat([FEATURE_GAIN * value_flags, span_means, categories], -1)
        )

        link_biases = FEATURE_GAIN * self.link_bias(links.matches)
        is_present = tf.concat([word_flags[..., 0], value_flags[..., 0], item_flags[..., 0]], 1)
        padding_bias = (1 - is_present) * MASKED_LOGIT
        bias = self._build_bias(links, link_biases[..., :-1], features.item_classes)
        bias += padding_bias[:, None, None]
        sequence = tf.concat([words, values, items], 1)
        for block in self.blocks:
            sequence = block.transform_sequence(sequence, bias, dropout)
        sizes = [tf.shape(each)[1] for each in (words, values, items)]
        words, values, items = tf.split(normalize_rms(sequence), sizes, 1)
        shape = [tf.shape(items)[0], 2 * sizes[2], items.shape[-1]]
        relations = tf.reshape(self.directions(items), shape)
        return Encoding(
            words,
            padding_bias[:, : sizes[0]],
            values,
            relations,
            links.spans,
            link_biases[..., -1],
            links.matches[..., 1],
        )

    def _build_bias(self, links: Links, link_biases: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        """The attention bias between words, values and items, `[batch, head, query, key]`."""

        def split_directions(biases: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            forward, backward = tf.split(biases, 2, -1)
            return tf.transpose(forward, [0, 3, 1, 2]), tf.transpose(backward, [0, 3, 2, 1])

        word_value, value_word = split_directions(FEATURE_GAIN * self.span_bias(links.sides))
        word_item, item_word = split_directions(link_biases)
        value_item, item_value = split_directions(FEATURE_GAIN * self.value_bias(links.holds))
        batch_size, word_count, value_count = keras.ops.shape(links.spans)
        positions = tf.range(word_count)
        distances = tf.clip_by_value(positions - positions[:, None], -MAX_DISTANCE, MAX_DISTANCE)
        word_word = tf.gather(
            FEATURE_GAIN * tf.transpose(self.distance_bias), distances + MAX_DISTANCE, axis=1
        )
        own, other = classes[:, :, None], classes[:, None]
        is_shared = tf.concat([own == other, own == other[..., ::-1]], -1) & tf.tile(
            own > 0, [1, 1, 1, 2]
        )
        item_item = tf.transpose(
            FEATURE_GAIN * self.item_bias(tf.cast(is_shared, tf.float32)), [0, 3, 1, 2]
        )
        blocks = (
            [tf.tile(word_word[None], [batch_size, 1, 1, 1]), word_value, word_item],
            [value_word, tf.zeros([batch_size, HEAD_COUNT, value_count, value_count]), value_item],
            [
                item_word,
                item_value,
                tf.tile(item_item, [batch_size // tf.maximum(tf.shape(classes)[0], 1), 1, 1, 1]),
            ],
        )
        return tf.concat([tf.concat(row, 3) for row in blocks], 2)
