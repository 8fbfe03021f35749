"""String ops that the stock model server can run.

That server links no ICU data for `CaseFoldUTF8` or NFKC, so folding is a table lookup.
"""

import functools

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from tfkg.ops.folding import build_folding_table
from tfkg.ops.indexing import search_sorted


def hash_strings(strings: tf.Tensor) -> tf.Tensor:
    """A 63-bit hash that is the same in every TensorFlow release."""
    return tf.strings.to_hash_bucket_fast(strings, 2**63 - 1)


def fold_strings(strings: tf.Tensor) -> tf.Tensor:
    """Applies `folding.fold_text` to valid UTF-8 `strings` of any shape."""
    keys, offsets, replacements = map(tf.constant, _build_folding_arrays())
    row_splits, code_points = tf.raw_ops.UnicodeDecode(
        input=tf.reshape(strings, [-1]), input_encoding="UTF-8", Tsplits=tf.int32
    )
    entries = search_sorted(keys, code_points)
    is_replaced = tf.gather(keys, entries) == code_points
    # Each character becomes a range of `replacements + code_points`: its replacement, or itself.
    own_index = tf.range(tf.size(code_points)) + tf.size(replacements)
    character_splits, indices = tf.raw_ops.RaggedRange(
        starts=tf.where(is_replaced, tf.gather(offsets, entries), own_index),
        limits=tf.where(is_replaced, tf.gather(offsets, entries + 1), own_index + 1),
        deltas=1,
        Tsplits=tf.int32,
    )
    folded = tf.raw_ops.UnicodeEncode(
        input_values=tf.gather(tf.concat([replacements, code_points], 0), indices),
        input_splits=tf.gather(character_splits, row_splits),
        output_encoding="UTF-8",
    )
    return tf.reshape(tf_text.normalize_utf8(folded, "NFC"), tf.shape(strings))


def make_name_keys(names: tf.Tensor) -> tf.Tensor:
    """Applies `folding.make_name_key` to valid UTF-8 `names` of any shape."""
    return tf.strings.regex_replace(fold_strings(names), r"[^\pL\pN]", "")


@functools.cache
def _build_folding_arrays() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted code points that change, row splits, and their replacements' code points."""
    table = build_folding_table() | {2**31 - 1: ""}  # The sentinel keeps every search in range.
    return (
        np.array(list(table), np.int32),
        np.cumsum([0, *map(len, table.values())], dtype=np.int32),
        np.array([ord(character) for character in "".join(table.values())], np.int32),
    )
