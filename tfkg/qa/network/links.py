"""The fixed features that link a question's words to its values and to the schema items."""

from typing import NamedTuple

import keras
import tensorflow as tf

from tfkg.qa.network.layers import multiply_matrices
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.features import NAME_PIECES, Features

LINK_COUNT = 8
"""The number of features of a pair of a word and an item."""


class Links(NamedTuple):
    word_vectors: tf.Tensor
    name_vectors: tf.Tensor
    owner_vectors: tf.Tensor
    ending_vectors: tf.Tensor
    """Each name's last piece, which tells "parent" from "parent of"."""
    sides: tf.Tensor
    """Whether each word is inside, before or after each value, `[batch, word, value, 3]`."""
    spans: tf.Tensor
    """The first of those."""
    holds: tf.Tensor
    """`Features.value_relations` from 0 to 1, `[batch, value, item, 2]`."""
    matches: tf.Tensor
    """`[batch, word, item, LINK_COUNT]`."""


def compute_links(features: Features, vectors: WordVectors) -> Links:
    batch_size, word_count = keras.ops.shape(features.word_flags)
    value_count, item_count = tf.shape(features.value_flags)[1], tf.shape(features.item_flags)[1]
    name_pieces, schema_count = (
        features.item_pieces[..., :NAME_PIECES],
        tf.shape(features.item_pieces)[0],
    )
    word_vectors, piece_vectors = (
        vectors.embed_phrases(features.word_pieces),
        vectors.embed_phrases(name_pieces[..., None]),
    )
    name_vectors = vectors.embed_phrases(name_pieces)
    owner_vectors = vectors.embed_phrases(features.item_pieces[..., NAME_PIECES:])
    piece_counts = tf.reduce_sum(tf.minimum(name_pieces, 1), -1)
    endings = tf.gather(name_pieces, tf.maximum(piece_counts - 1, 0), batch_dims=2)

    positions = tf.range(word_count)[:, None]
    is_before = positions < features.value_spans[:, None, :, 0]
    is_after = positions >= features.value_spans[:, None, :, 1]
    sides = tf.cast(tf.stack([~is_before & ~is_after, is_before, is_after], -1), tf.float32)
    spans, holds = sides[..., 0], tf.cast(features.value_relations, tf.float32) / 2

    # With the pieces before the items, the reductions below run along long axes.
    piece_vectors = tf.reshape(
        tf.transpose(piece_vectors, [0, 2, 1, 3]),
        [schema_count, NAME_PIECES * item_count, vectors.width],
    )
    similarities = tf.nn.relu(multiply_matrices(word_vectors, piece_vectors, True))
    similarities = tf.reshape(similarities, [batch_size, word_count, NAME_PIECES, item_count])
    best = tf.reduce_max(similarities, 2)
    coverage = tf.reduce_sum(tf.square(tf.reduce_max(similarities, 1)), 1)
    coverage /= tf.cast(tf.maximum(piece_counts, 1), tf.float32)
    word_prefixes = vectors.get_prefixes(features.word_pieces[..., :1])
    name_prefixes = tf.transpose(vectors.get_prefixes(name_pieces), [0, 2, 1])[:, None]
    shares_prefix = tf.reduce_any(word_prefixes[..., None] == name_prefixes, 2) & (
        word_prefixes > 0
    )
    held = tf.reshape(
        tf.minimum(multiply_matrices(spans, holds), 1), [batch_size, word_count, item_count, 2]
    )
    columns = [
        best,
        tf.square(tf.square(best)),
        best * coverage[:, None],
        multiply_matrices(word_vectors, name_vectors, True),
        tf.square(tf.nn.relu(multiply_matrices(word_vectors, owner_vectors, True))),
        tf.cast(shares_prefix, tf.float32) / 2,
        *tf.unstack(held, axis=-1),
    ]
    is_pair = tf.cast(
        (features.word_flags > 0)[..., None] & (features.item_flags > 0)[:, None], tf.float32
    )
    return Links(
        word_vectors,
        name_vectors,
        owner_vectors,
        vectors.embed_phrases(endings[..., None]),
        sides,
        spans,
        tf.reshape(holds, [batch_size, value_count, item_count, 2]),
        tf.stack([column * is_pair for column in columns], -1),
    )
