"""Formats a row's status for display. It does not import TensorFlow, so clients can use it."""

from collections.abc import Mapping

MAX_DETAIL_LENGTH = 200
SHARED_MESSAGES = {
    "empty": "the input is blank",
    "invalid_utf8": "the input is not UTF-8 text",
    "too_long": "the input exceeds a size limit",
}
"""The statuses that `statuses.validate_strings` gives in every model."""


def format_status(status: str, messages: Mapping[str, str], detail: str = "") -> str:
    """`status`, the `detail` that caused it, and its entry in `messages` or `SHARED_MESSAGES`.

    >>> format_status("malformed", {"malformed": "a bracket is open"}, "food[")
    "malformed at 'food[': a bracket is open"
    """
    subject = f"{status} at '{detail[:MAX_DETAIL_LENGTH]}'" if detail else status
    message = messages.get(status) or SHARED_MESSAGES.get(status)
    return f"{subject}: {message}" if message else subject
