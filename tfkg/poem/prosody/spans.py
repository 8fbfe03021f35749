"""Spans of a keyword's length within a poem's lines, inside the graph."""

import tensorflow as tf

from tfkg.poem.prosody.forms import MAX_KEYWORD_LENGTH


def gather_spans(values: tf.Tensor) -> tf.Tensor:
    """The `MAX_KEYWORD_LENGTH` values from each position on, on a new axis; 0 past the end."""
    rank = values.shape.rank
    padded = tf.pad(values, [[0, 0]] * (rank - 1) + [[0, MAX_KEYWORD_LENGTH]])
    indices = tf.range(tf.shape(values)[-1])[:, None] + tf.range(MAX_KEYWORD_LENGTH)
    return tf.gather(padded, indices, axis=rank - 1)


def contains_keywords(text: tf.Tensor, keywords: tf.Tensor, room: tf.Tensor | int) -> tf.Tensor:
    """Whether `text` `[..., position]` has `keywords` `[..., character]` within one line.

    The leading axes broadcast. Every text contains an empty keyword.

    Args:
        room: The number of characters from each position to the end of its line.
    """
    expected = keywords[..., None, :]
    is_inside = tf.range(MAX_KEYWORD_LENGTH) < tf.convert_to_tensor(room)[..., None]
    matches = (gather_spans(text) == expected) & is_inside | (expected == 0)
    return tf.reduce_any(tf.reduce_all(matches, -1), -1)
