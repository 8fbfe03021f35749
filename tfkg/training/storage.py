"""Atomic writes: a crash or a full disk leaves a file's old content or its new content."""

import contextlib
import errno
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from tfkg.errors import UserError
from tfkg.training import archives

PARTIAL_SUFFIX = ".tfkg-partial"
LOCK_FILE = ".tfkg-lock"
WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


@contextlib.contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Opens a temporary file that replaces `path` once it is complete and synced."""
    partial_path = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            partial_path.unlink()


def write_text(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=np.generic.item)
    write_text(path, text + "\n")


def write_archive(path: Path, value: Any) -> None:
    """Writes a mapping or a dataclass, nested to any depth, of arrays and JSON values."""
    with open_atomic(path) as file:
        archives.pack_archive(file, value)


def read_archive(path: Path, value_type: Any = dict) -> Any:
    """Reads what `write_archive` wrote, as a `value_type`."""
    try:
        with path.open("rb") as file:
            items = archives.unpack_archive(file)
    except MemoryError, PermissionError:
        raise
    except Exception as error:  # Corruption surfaces as almost any error of zipfile or NumPy.
        raise UserError(f"{path} is missing or damaged") from error
    return archives.restore_type(items, value_type)


@contextlib.contextmanager
def convert_tensorflow_write_errors(output_directory: Path) -> Iterator[None]:
    """Raises TensorFlow's failures to write in `output_directory` as `UserError`."""
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        for cause in map(os.strerror, WRITE_ERRORS):
            if cause in error.message:
                raise UserError(f"cannot write in {output_directory}: {cause}") from error
        raise
