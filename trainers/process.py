"""Changes to the whole process, which the command line makes and the `tfkg` library does not."""

import contextlib
import ctypes
import io
import logging
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

STDERR_DESCRIPTOR = 2
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
"""Parameters of glibc's `mallopt`."""


def use_utf8_output() -> None:
    """Writes results as UTF-8 in any locale, which is how standard input is read."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


def retain_freed_memory() -> None:
    """Stops glibc from unmapping each step's large buffers, which the next step would fault in.

    Only the main arena retains the largest buffers, so call this before TensorFlow starts threads.
    """
    if platform.libc_ver()[0] == "glibc":
        options = {M_TRIM_THRESHOLD: 2**31 - 1, M_MMAP_THRESHOLD: 2**31 - 1, M_ARENA_MAX: 1}
        for parameter, value in options.items():
            ctypes.CDLL(None).mallopt(parameter, value)


@contextlib.contextmanager
def suppress_tensorflow_messages() -> Iterator[None]:
    """A context for TensorFlow's import, unless the user has set `TF_CPP_MIN_LOG_LEVEL`.

    Its C++ code prints some messages before any log level applies, so the file descriptor of
    standard error is redirected.
    """
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        yield
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    saved_descriptor = os.dup(STDERR_DESCRIPTOR)
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), STDERR_DESCRIPTOR)
        try:
            yield
            logging.getLogger("tensorflow").setLevel(logging.ERROR)
        finally:
            os.dup2(saved_descriptor, STDERR_DESCRIPTOR)
            os.close(saved_descriptor)
