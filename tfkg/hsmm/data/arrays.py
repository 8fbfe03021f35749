"""Small operations on padded batches."""

from typing import Any

import tensorflow as tf

from tfkg.ops.indexing import count_true, enumerate_by_row, find_true_indices


def find_first(mask: tf.Tensor, axis: int = -1) -> tf.Tensor:
    """The index of the first true element along `axis`, or 0 if there is none."""
    return tf.argmax(tf.cast(mask, tf.int32), axis, tf.int32)


def count_preceding(mask: tf.Tensor, axis: int = 1) -> tf.Tensor:
    """For each element, the number of true elements before it along `axis`."""
    return tf.cumsum(tf.cast(mask, tf.int32), axis, exclusive=True)


def gather_columns(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """`values[row, indices[row]]` for each row."""
    return tf.gather(values, indices, axis=1, batch_dims=1)


def shift_columns(values: tf.Tensor, fill_value: Any) -> tf.Tensor:
    """Each element's left neighbour in the matrix `values`."""
    return tf.pad(values, [[0, 0], [1, 0]], constant_values=fill_value)[:, :-1]


def compact_columns(is_kept: tf.Tensor) -> tf.Tensor:
    """Column indices that move each row's kept elements to its front, in order."""
    width = tf.reduce_max(tf.pad(count_true(is_kept), [[1, 0]], constant_values=1))
    return tf.math.top_k(tf.cast(is_kept, tf.int32), width).indices


def index_padded_rows(rows: tf.Tensor, is_kept: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    """Indices `[row, item]` that group the kept items by their sorted `rows`.

    They are 1-based, with 0 as padding and in the whole first column.
    """
    kept = find_true_indices(is_kept)
    rows = tf.gather(rows, kept)
    columns = enumerate_by_row(rows, row_count) + 1
    width = tf.reduce_max(tf.pad(columns, [[1, 0]])) + 1
    return tf.tensor_scatter_nd_update(
        tf.zeros([row_count, width], tf.int32), tf.stack([rows, columns], 1), kept + 1
    )
