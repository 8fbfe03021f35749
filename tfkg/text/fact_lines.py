r"""The syntax of a fact on one line, `subject|relation|object`, in Python and inside a graph.

Within a field, `\|`, `\\`, `\n` and `\r` stand for a pipe, a backslash, a line feed and a carriage
return. Any other backslash stands for itself. ASCII whitespace around a field is ignored.
"""

import re
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tensorflow as tf

type Rewrites = Sequence[tuple[str, str]]
"""Patterns and replacements that mean the same to `re` and to RE2, applied in order."""

_ESCAPE: Rewrites = ((r"([\\|])", r"\\\1"), (r"\n", r"\\n"), (r"\r", r"\\r"))
# After these rewrites every pipe is a separator, and every backslash starts \s, \p, \n or \r.
_PROTECT: Rewrites = ((r"\\(?:\\|([^|nr\\])|$)", r"\\s\1"), (r"\\\|", r"\\p"))
_UNESCAPE: Rewrites = ((r"\\p", "|"), (r"\\n", "\n"), (r"\\r", "\r"), (r"\\s", r"\\"))


def format_fact(subject: str, relation: str, object_: str) -> str:
    r"""The fact's line.

    >>> print(format_fact("AC|DC", "genre", "rock"))
    AC\|DC|genre|rock
    """
    return "|".join(_rewrite_text(field, _ESCAPE) for field in (subject, relation, object_))


def parse_fact(line: str) -> tuple[str, str, str] | None:
    """The fields of `line`, which may be empty, or None unless there are exactly three."""
    fields = [
        _rewrite_text(field.strip(string.whitespace), _UNESCAPE)
        for field in _rewrite_text(line, _PROTECT).split("|")
    ]
    return (fields[0], fields[1], fields[2]) if len(fields) == 3 else None


def format_facts(subjects: tf.Tensor, relations: tf.Tensor, objects: tf.Tensor) -> tf.Tensor:
    """Applies `format_fact` to string tensors of one shape."""
    import tensorflow as tf

    fields = _rewrite_strings(tf.stack([subjects, relations, objects]), _ESCAPE)
    return tf.strings.reduce_join(fields, axis=0, separator="|")


def parse_facts(lines: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Applies `parse_fact` to valid UTF-8 `lines` `[line]`.

    Returns:
        The fields `[line, 3]`, which are "" for an invalid line, and `is_valid` `[line]`.
    """
    import tensorflow as tf

    lines = _rewrite_strings(lines, _PROTECT)
    is_valid = tf.strings.regex_full_match(lines, r"[^|]*\|[^|]*\|[^|]*")
    fields = tf.raw_ops.StringSplitV2(input=tf.where(is_valid, lines, "||"), sep="|").values
    return tf.reshape(_rewrite_strings(tf.strings.strip(fields), _UNESCAPE), [-1, 3]), is_valid


def _rewrite_text(text: str, rewrites: Rewrites) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text)
    return text


def _rewrite_strings(strings: tf.Tensor, rewrites: Rewrites) -> tf.Tensor:
    import tensorflow as tf

    for pattern, replacement in rewrites:
        strings = tf.strings.regex_replace(strings, pattern, replacement)
    return strings
