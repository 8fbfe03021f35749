"""Gives each row of a request its status, inside the graph."""

import tensorflow as tf
import tensorflow_text as tf_text

OK = "ok"


def validate_strings(strings: tf.Tensor, max_bytes: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Blanks the rows that no model can read, so that later ops neither fail nor stall on them.

    Returns:
        The strings `[batch]` with composed accents, and each one's status `[batch]`: `ok`,
        `too_long`, `invalid_utf8` or `empty`.
    """
    too_long = tf.strings.length(strings) > max_bytes
    strings = tf.where(too_long, "", strings)
    invalid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8") != strings
    strings = tf_text.normalize_utf8(tf.where(invalid, "", strings), "NFC")
    empty = tf.strings.regex_full_match(strings, r"[\s\pZ\pC]*")
    status = apply_first_error(
        OK, (too_long, "too_long"), (invalid, "invalid_utf8"), (empty, "empty")
    )
    return tf.where(empty, "", strings), status


def apply_first_error(status: tf.Tensor | str, *errors: tuple[tf.Tensor, str]) -> tf.Tensor:
    """Where `status` is still `ok`, the name of the first error whose condition holds."""
    for condition, name in errors:
        status = tf.where(tf.equal(status, OK) & condition, name, status)
    return status
