"""Index arithmetic in few ops, because the op count sets an export's latency and load time."""

from typing import Any

import tensorflow as tf


def find_true_indices(mask: tf.Tensor) -> tf.Tensor:
    """The int32 indices at which the vector `mask` is true."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def count_true(mask: tf.Tensor, axis: int = -1) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.int32), axis)


def count_by_row(rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    """How often each index below `row_count` is in `rows`. Negative ones are ignored."""
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, row_count)


def enumerate_by_row(sorted_rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    """The position of each entry within its row."""
    starts = tf.cumsum(count_by_row(sorted_rows, row_count), exclusive=True)
    return tf.range(tf.size(sorted_rows)) - tf.gather(starts, sorted_rows)


def gather_rows(columns: Any, rows: tf.Tensor) -> Any:
    """Gathers the same `rows` from each tensor in the nested structure `columns`."""
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), columns)


def expand_ranges(starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Every integer of the ranges `[start, end)`, and the index of the range that holds it.

    >>> values, ranges = expand_ranges(tf.constant([5, 0, 2]), tf.constant([7, 0, 3]))
    >>> values.numpy().tolist(), ranges.numpy().tolist()
    ([5, 6, 2], [0, 0, 2])
    """
    splits, values = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=1, Tsplits=tf.int32)
    marks = tf.math.unsorted_segment_sum(tf.ones_like(ends), splits[1:], tf.size(values) + 1)
    return values, tf.cumsum(marks)[:-1]


def expand_groups(row_splits: tf.Tensor, groups: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The concatenated row indices of `groups`, and for each its index into `groups`."""
    return expand_ranges(tf.gather(row_splits, groups), tf.gather(row_splits, groups + 1))


def shift_right(values: tf.Tensor, first_value: object) -> tf.Tensor:
    """The vector `values` without its last element, after `first_value`."""
    return tf.concat([[first_value], values[:-1]], 0)


def sort_indices(*sort_keys: tf.Tensor) -> tf.Tensor:
    """The stable ascending order by the first of `sort_keys`, then by the second, and so on."""
    size = tf.size(sort_keys[0])
    order = tf.math.top_k(-sort_keys[-1], size).indices
    for keys in sort_keys[-2::-1]:
        order = tf.gather(order, tf.math.top_k(-tf.gather(keys, order), size).indices)
    return order


def search_sorted(sorted_values: tf.Tensor, values: tf.Tensor, side: str = "left") -> tf.Tensor:
    """`tf.searchsorted` for one sorted vector and `values` of any shape."""
    search = tf.raw_ops.LowerBound if side == "left" else tf.raw_ops.UpperBound
    indices = search(sorted_inputs=sorted_values[None], values=tf.reshape(values, [1, -1]))
    return tf.reshape(indices, tf.shape(values))
