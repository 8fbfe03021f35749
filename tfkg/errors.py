"""The error that users can fix."""

import contextlib
from collections.abc import Iterator


class UserError(Exception):
    """An error in a user's files, flags or directories. The message names the cause in one line."""


@contextlib.contextmanager
def convert_os_errors() -> Iterator[None]:
    """Raises an `OSError` as a `UserError` that names the path. Also works as a decorator."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        raise UserError(message) from error
