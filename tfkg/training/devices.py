"""Chooses the `tf.distribute` strategy, and broadcasts the chief's results to every worker."""

import contextlib
import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfkg.errors import UserError, convert_os_errors
from tfkg.training import archives

_LOST_WORKER_ERRORS = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.InternalError,
)


def is_in_cluster() -> bool:
    return bool(os.environ.get("TF_CONFIG"))


@functools.cache
def get_strategy() -> tf.distribute.Strategy:
    """Several workers if `TF_CONFIG` is set; else every GPU, or every logical CPU."""
    if is_in_cluster():
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, TypeError, AttributeError, RuntimeError, tf.errors.OpError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"cannot join the cluster in TF_CONFIG: {cause}") from error
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


def is_chief() -> bool:
    """Only the chief reads the data and the run directory, and only the chief writes."""
    return not is_in_cluster() or bool(get_strategy().extended.should_checkpoint)


def is_mirrored() -> bool:
    """Whether this process has several devices. With one, plain variables are enough."""
    strategy = get_strategy()
    return strategy.num_replicas_in_sync > 1 and len(strategy.extended.worker_devices) > 1


def open_variable_scope() -> contextlib.AbstractContextManager:
    """A context in which each new variable gets a copy on each of this process's devices."""
    return get_strategy().scope() if is_mirrored() else contextlib.nullcontext()


def compute_on_chief(compute: Callable[[], Any], result_type: Any = dict) -> Any:
    """Calls `compute` on the chief only. Every worker gets its result, or its `UserError`.

    The result is a `result_type`: a dict or a dataclass that `archives` can pack.
    """
    if not is_in_cluster():
        return compute()
    buffer, has_failed = io.BytesIO(), False
    if is_chief():
        try:
            with convert_os_errors():
                archives.pack_archive(buffer, compute())
        except UserError as error:
            buffer, has_failed = io.BytesIO(str(error).encode("utf-8", "backslashreplace")), True
    size, has_failed = _broadcast_array(np.array([len(buffer.getvalue()), has_failed], np.int64))
    words = np.frombuffer(buffer.getvalue().ljust(size + -size % 8), np.int64)
    message = _broadcast_array(words).tobytes()[:size]
    if has_failed:
        raise UserError(message.decode())
    return archives.restore_type(archives.unpack_archive(io.BytesIO(message)), result_type)


@contextlib.contextmanager
def convert_worker_errors() -> Iterator[None]:
    """Raises the errors that a lost worker causes in the other workers as `UserError`."""
    try:
        yield
    except _LOST_WORKER_ERRORS as error:
        if not is_in_cluster():
            raise
        raise UserError("a worker has stopped; start them all again to resume") from error


def _broadcast_array(array: np.ndarray) -> np.ndarray:
    """The first replica's `array`. Every worker passes an array of the same shape."""
    parts = get_strategy().experimental_distribute_values_from_function(
        lambda context: tf.constant(array * (context.replica_id_in_sync_group == 0))
    )
    return get_strategy().reduce("SUM", parts, axis=None).numpy()
