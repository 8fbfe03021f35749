"""Imports TensorFlow on first use, so that `--help` and flag errors do not wait for it."""

import contextlib
import sys
from collections.abc import Callable

import_context: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext
"""Wraps the first import. The command line sets it to suppress TensorFlow's start-up messages."""


def import_tensorflow() -> None:
    if "tensorflow" not in sys.modules:
        with import_context():
            import tensorflow as tf

            tf.config.list_physical_devices()
