"""Graph functions and loops."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def trace_once(function: Callable, *input_specs: tf.TensorSpec) -> Callable:
    """Makes a graph hold one copy of `function`, whose loops and branches stay function calls.

    By default they are lowered to `Switch` and `Merge` ops, and every op of a branch that is not
    taken is still visited. Tracing for the single-threaded executor prevents that lowering. No
    call may run on that executor, because nested calls under it can deadlock.
    """

    @tf.function(input_signature=input_specs or None, autograph=False)
    def run_unlowered(*arguments: Any) -> Any:
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            return function(*arguments)

    def call_traced(*arguments: Any) -> Any:
        with tf.experimental.function_executor_type("DEFAULT"):
            return run_unlowered(*arguments)

    return call_traced


def run_while_loop(condition: Callable[..., Any], body: Callable[..., tuple], *state: Any) -> tuple:
    """Replaces `state` by `body(*state)` while `condition(*state)`. Its tensors may change size."""
    state = tf.nest.map_structure(tf.convert_to_tensor, state)
    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.shape.rank), state)
    return tf.while_loop(condition, body, state, shapes, parallel_iterations=1)
