"""Splits questions into words, inside the graph."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text

from tfkg.ops.indexing import expand_ranges
from tfkg.ops.strings import fold_strings

MAX_BYTES = 2000
MAX_WORDS = 100
SPACING = r"[\pZ\pC\s_]+"

_HTML_ESCAPES = {"&(?:apos|#0?39|#x27);": "'", "&(?:quot|#34);": '"', "&amp;": "&"}
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_SINGLE_WORD = rf"\b\d+(?:[.,]\d+)+\b|[{_UNSPACED_SCRIPTS}]|[^\pL\pN\pM\pZ\pC\s_]"


class Words(NamedTuple):
    """The words of a batch of texts, in order. Fields are `[word]` unless stated otherwise."""

    texts: tf.Tensor
    """The texts that the offsets refer to, `[row]`."""
    counts: tf.Tensor
    """`[row]`. A row of more than `MAX_WORDS` words has none."""
    is_too_long: tf.Tensor
    """`[row]`."""
    rows: tf.Tensor
    positions: tf.Tensor
    """The index of each word within its row."""
    typed: tf.Tensor
    folded: tf.Tensor
    starts: tf.Tensor
    """Byte offsets."""
    ends: tf.Tensor

    def pad_rows(self, values: tf.Tensor) -> tf.Tensor:
        """From `[word, ...]` to `[row, position, ...]`, padded with zeros."""
        width = tf.reduce_max(tf.concat([self.counts, [1]], 0))
        shape = tf.concat([[tf.size(self.counts), width], tf.shape(values)[1:]], 0)
        padded = tf.scatter_nd(tf.stack([self.rows, self.positions], 1), values, shape)
        return tf.ensure_shape(padded, [None, None, *values.shape[1:]])


def split_words(texts: tf.Tensor) -> Words:
    """A word is a run of letters and digits, a decimal number, or any other single sign."""
    for pattern, sign in _HTML_ESCAPES.items():
        texts = tf.strings.regex_replace(texts, pattern, sign)
    tokens, starts, ends = tf_text.regex_split_with_offsets(
        texts, f"{_SINGLE_WORD}|{SPACING}", _SINGLE_WORD
    )
    splits = tf.cast(tokens.row_splits, tf.int32)
    firsts, counts = splits[:-1], splits[1:] - splits[:-1]
    is_too_long = counts > MAX_WORDS
    counts = tf.where(is_too_long, 0, counts)
    indices, rows = expand_ranges(firsts, firsts + counts)
    typed = tf.gather(tokens.values, indices)
    return Words(
        texts,
        counts,
        is_too_long,
        rows,
        indices - tf.gather(firsts, rows),
        typed,
        fold_strings(typed),
        *(tf.cast(tf.gather(offsets.values, indices), tf.int32) for offsets in (starts, ends)),
    )
