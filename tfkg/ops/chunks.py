"""Runs a request's rows in chunks, which bounds its memory, on two threads."""

from collections.abc import Callable

import tensorflow as tf

from tfkg.ops.control_flow import trace_once

MAX_SERIAL_ROWS = 16
"""A request of more rows is split between two loops that run concurrently. Most ops of a chunk are
too small for TensorFlow to spread over threads, so one loop leaves a second core idle."""

type Vectors = dict[str, tf.Tensor]


def map_chunks(
    run_chunk: Callable[[tf.Tensor], tuple[Vectors, tf.Tensor]],
    rows: tf.Tensor,
    dtypes: dict[str, tf.DType],
) -> Vectors:
    """Concatenates the outputs of `run_chunk`, in no particular order.

    Args:
        run_chunk: From the pending rows, to the vectors named in `dtypes` for some of them, and
            the rows that are still pending.
        rows: int32 indices, ordered so that adjacent rows can share a chunk.
    """

    def append_chunk(pending: tf.Tensor, index: tf.Tensor, arrays: dict) -> tuple:
        outputs, pending = run_chunk(pending)
        return pending, index + 1, {key: x.write(index, outputs[key]) for key, x in arrays.items()}

    def run_loop(pending: tf.Tensor) -> Vectors:
        arrays = {
            key: tf.TensorArray(dtype, 0, True, infer_shape=False, element_shape=[None]).write(
                0, tf.zeros([0], dtype)
            )
            for key, dtype in dtypes.items()
        }
        *_, arrays = tf.while_loop(
            lambda pending, *_: tf.size(pending) > 0,
            append_chunk,
            (pending, 1, arrays),
            (tf.TensorShape([None]), tf.TensorShape([]), dict.fromkeys(arrays)),
            parallel_iterations=1,
        )
        return {key: array.concat() for key, array in arrays.items()}

    if tf.executing_eagerly():
        return run_loop(rows)
    call_loop = trace_once(run_loop, tf.TensorSpec([None], tf.int32))

    def run_two_loops() -> Vectors:
        first, second = call_loop(rows[::2]), call_loop(rows[1::2])
        return {key: tf.concat([first[key], second[key]], 0) for key in dtypes}

    return tf.cond(tf.size(rows) > MAX_SERIAL_ROWS, run_two_loops, lambda: call_loop(rows))
