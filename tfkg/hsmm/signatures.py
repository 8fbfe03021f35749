"""Makes a serving signature from a function on one chunk of rows."""

from collections.abc import Callable

import tensorflow as tf

from tfkg.hsmm.data.records import Status
from tfkg.ops.chunks import map_chunks
from tfkg.ops.indexing import count_true, gather_rows, sort_indices
from tfkg.ops.statuses import OK

MAX_CHUNK_ROWS = 64
MAX_CHUNK_COST = MAX_CHUNK_ROWS * 400.0**2
"""Bounds a chunk's row count times the square of its longest row's bytes. A lattice has a cell for
each token and fact, so that product bounds a request's memory."""

type Outputs = dict[str, tf.Tensor]


def make_signature(
    function: Callable[..., tuple[Outputs, Status]],
    outputs: dict[str, tf.DType],
    **inputs: tf.DType,
) -> Callable:
    """A graph function from vectors named as `inputs` to `outputs`, `status` and `error_detail`.

    A row with an error has blank outputs.
    """
    dtypes = outputs | {"status": tf.string, "error_detail": tf.string, "rows": tf.int32}

    def serve_request(*columns: tf.Tensor) -> Outputs:
        sizes = sum(tf.strings.length(column) for column in columns if column.dtype == tf.string)

        def run_chunk(pending: tf.Tensor) -> tuple[Outputs, tf.Tensor]:
            rows = pending[: count_chunk_rows(tf.gather(sizes, pending[:MAX_CHUNK_ROWS]))]
            chunk, status = function(*gather_rows(columns, rows))
            chunk = {k: tf.where(status.name == OK, v, tf.zeros_like(v)) for k, v in chunk.items()}
            chunk |= {"status": status.name, "error_detail": tf.strings.strip(status.detail)}
            return chunk | {"rows": rows}, pending[tf.size(rows) :]

        results = map_chunks(run_chunk, sort_indices(sizes), dtypes)
        return gather_rows(results, tf.math.invert_permutation(results.pop("rows")))

    specs = [tf.TensorSpec([None], dtype, name) for name, dtype in inputs.items()]
    return tf.function(serve_request, specs, autograph=False)


def count_chunk_rows(sizes: tf.Tensor) -> tf.Tensor:
    """How many of the first rows, whose `sizes` ascend, are within `MAX_CHUNK_COST`; at least 1."""
    costs = tf.cast(sizes, tf.float32) ** 2 * tf.range(1, tf.size(sizes) + 1, dtype=tf.float32)
    return tf.maximum(count_true(costs <= MAX_CHUNK_COST), 1)
