"""Reads and writes the lines of a poem inside the graph."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.ops.indexing import count_true
from tfkg.ops.statuses import OK, apply_first_error, validate_strings
from tfkg.poem.prosody.forms import MAX_LINES, MAX_POSITIONS
from tfkg.poem.prosody.scripts import HAN

MAX_TEXT_BYTES = 1024
_INVISIBLE = r"[\p{Cf}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}]"  # BOM, zero widths, glyph selectors.
_QUOTES = "[「」『』“”‘’《》\"']"
_BREAKS = r"[\s\pZ\pP|~～]+"


class Text(NamedTuple):
    """Tensors `[row, position]` over the characters without punctuation, unless noted."""

    code_points: tf.Tensor
    """Padded with 0."""
    line: tf.Tensor
    column: tf.Tensor
    is_line_end: tf.Tensor
    widths: tf.Tensor
    """`[row, line]`, padded with 0."""


def clean_strings(strings: tf.Tensor, max_bytes: int) -> tuple[tf.Tensor, tf.Tensor]:
    """`strings` without invisible characters, and their statuses. An empty string is `ok`."""
    strings, status = validate_strings(strings, max_bytes)
    return tf.strings.regex_replace(strings, _INVISIBLE, ""), tf.where(
        status == "empty", OK, status
    )


def clean_form_names(names: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Form names without spaces or title marks, with `x` for any multiplication sign."""
    names, status = clean_strings(names, MAX_TEXT_BYTES)
    names = tf.strings.regex_replace(names, rf"[\s\pZ]|{_QUOTES}", "")
    return tf.strings.lower(tf.strings.regex_replace(names, "[×*]", "x")), status


def parse_text(strings: tf.Tensor) -> tuple[Text, tf.Tensor]:
    """Splits `strings` into lines at any punctuation. A row that is not `ok` has no characters."""
    strings, status = clean_strings(strings, MAX_TEXT_BYTES)
    strings = tf.strings.regex_replace(tf.strings.regex_replace(strings, _QUOTES, ""), _BREAKS, " ")
    bare = tf.strings.regex_replace(strings, " ", "")
    lines = tf.strings.split(strings).to_tensor("", shape=[None, MAX_LINES + 1])
    widths = tf.strings.length(lines, unit="UTF8_CHAR")
    status = apply_first_error(
        status,
        (~tf.strings.regex_full_match(bare, f"[{HAN}]*"), "not_chinese"),
        ((tf.reduce_sum(widths, 1) > MAX_POSITIONS) | (widths[:, -1] > 0), "too_long"),
    )
    widths = tf.where(status[:, None] == OK, widths[:, :-1], 0)
    positions, ends = tf.range(MAX_POSITIONS), tf.cumsum(widths, 1)
    line = tf.minimum(count_true(ends[:, None] <= positions[:, None]), MAX_LINES - 1)
    column = positions - tf.gather(ends - widths, line, batch_dims=1)
    is_line_end = column + 1 == tf.gather(widths, line, batch_dims=1)
    code_points = decode_padded(tf.where(status == OK, bare, ""), MAX_POSITIONS)
    return Text(code_points, line, column, is_line_end, widths), status


def decode_padded(strings: tf.Tensor, length: int | None) -> tf.Tensor:
    """The code points of the vector `strings`, cut or padded with 0 to `length` if it is given."""
    return tf.strings.unicode_decode(strings, "UTF-8").to_tensor(0, shape=[None, length])


def encode_punctuated(code_points: tf.Tensor, stops: tf.Tensor) -> tf.Tensor:
    """Strings from `code_points` `[row, position]`, each followed by its code point in `stops`.

    Zeros are omitted.
    """
    points = tf.stack([code_points, tf.broadcast_to(stops, tf.shape(code_points))], -1)
    lengths = tf.reduce_sum(tf.sign(points), [1, 2])
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.gather_nd(points, tf.where(points > 0)),
        input_splits=tf.pad(tf.cumsum(lengths), [[1, 0]]),
        output_encoding="UTF-8",
    )
