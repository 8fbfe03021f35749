"""Splits texts and templates into tokens, inside the graph."""

import tensorflow as tf

SLOT = r"\{[^{}]*\}"
GAP = r"\.\.\.|…"
_WORD = r"(?:[^\PL\p{Han}\p{Hiragana}\p{Katakana}]|[\pN\pM])+"
_TOKEN = rf"{GAP}|\d+(?:[.,]\d+)+|{_WORD}(?:['’]t\b)?|['’](?:s|m|d|re|ve|ll)\b|[^ ]"
_WHITESPACE = r"[\s\pZ\p{Cc}\x{200B}\x{FEFF}]+"
SEPARATOR = "\x1f"


def collapse_whitespace(strings: tf.Tensor) -> tf.Tensor:
    """Replaces each run of spaces and control characters by one space, and strips the ends."""
    return tf.strings.strip(tf.strings.regex_replace(strings, _WHITESPACE, " "))


def split_tokens(texts: tf.Tensor, pattern: str = _TOKEN) -> tf.Tensor:
    """Tokens `[batch, time]`, padded with at least one "".

    Each token keeps the space before it, so concatenating them restores the text.
    """
    marked = replace_patterns(
        " " + collapse_whitespace(texts), (f" ?(?:{pattern})", rf"\0{SEPARATOR}"), ("^ $", "")
    )
    tokens = tf.SparseTensor(*tf.raw_ops.StringSplitV2(input=marked, sep=SEPARATOR))
    return tf.sparse.to_dense(tokens, "", validate_indices=False)


def split_template_tokens(templates: tf.Tensor) -> tf.Tensor:
    """As `split_tokens`, with each `{slot}` as one token."""
    return split_tokens(templates, f"{SLOT}|{_TOKEN}")


def split_cells(strings: tf.Tensor, separator: str) -> tuple[tf.Tensor, tf.Tensor]:
    """The cells of the vector `strings`, concatenated, and the index of each cell's string."""
    indices, cells, _ = tf.raw_ops.StringSplitV2(input=strings, sep=separator)
    return cells, tf.cast(indices[:, 0], tf.int32)


def normalize_tokens(tokens: tf.Tensor) -> tf.Tensor:
    """The form in which the vocabulary holds tokens: stripped and in lower case."""
    return tf.strings.lower(replace_patterns(tokens, ("^ ", ""), ("’", "'")), "utf-8")


def replace_patterns(strings: tf.Tensor, *rules: tuple[str, str]) -> tf.Tensor:
    """Applies each (pattern, replacement) in order."""
    for pattern, replacement in rules:
        strings = tf.strings.regex_replace(strings, pattern, replacement)
    return strings


def match_pattern(strings: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(strings, pattern)


def join_tokens(tokens: tf.Tensor, separator: str = "") -> tf.Tensor:
    """Concatenates along the last axis, and strips the result."""
    return tf.strings.strip(tf.strings.reduce_join(tokens, axis=-1, separator=separator))
