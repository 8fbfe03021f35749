"""Reads numbers and dates from text, and writes numbers, inside the graph.

A date is the number `yyyymmddhhmmss`, with zeros for the parts that its text leaves out. Month
names and the words for thousand, million and so on come from CLDR.
"""

import enum
import functools
from collections.abc import Sequence

import babel
import numpy as np
import tensorflow as tf

YEAR, MONTH, DAY = 1e10, 1e8, 1e6
"""The units of a date's parts."""
LOCALE = "en"
LITERAL_SHAPE = r"(?:[-+\p{Sc} ]{0,3}\.?\d.{0,39}|\pL{3,9}[.,]? (?:\pL{2} )?\d[\pL\d, ]{2,12}\d)"
"""A cheap pattern that every number and date matches."""

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d{0,14}|0)(?:\.\d{1,20})?(?:e[-+]?\d{1,2})?|\.\d+"
_TIME = r"(?:[ t](\d\d?):(\d\d)(?::(\d\d))?[-+.:\dz ]*|z|[-+]\d\d:\d\d)?"
_SLASHED = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_DAY = r"(\d\d?)(?:[a-z]{2}\b)?"


class DateOrder(enum.Enum):
    """How to read `01/02/2024`. The value rewrites it to year, month and day."""

    UNKNOWN = r"\0"
    DAY_FIRST = r"\3-\2-\1"
    MONTH_FIRST = r"\3-\1-\2"


def detect_date_order(texts: tf.Tensor) -> DateOrder:
    """The only order under which every such date in `texts` is valid, if there is one."""
    dates = tf.boolean_mask(texts, tf.strings.regex_full_match(texts, f"{_SLASHED}( .*)?"))
    first, second = (
        _convert_to_numbers(tf.strings.regex_replace(dates, f"^{_SLASHED}.*", group)).numpy()
        for group in (r"\1", r"\2")
    )
    is_day_first, is_month_first = (first > 12).any(), (second > 12).any()
    if is_day_first == is_month_first:
        return DateOrder.UNKNOWN
    return DateOrder.DAY_FIRST if is_day_first else DateOrder.MONTH_FIRST


def parse_literals(texts: tf.Tensor, date_order: DateOrder) -> tuple[tf.Tensor, tf.Tensor]:
    """The float64 value of each text in a vector, or NaN, and whether it is a date."""
    texts = tf.strings.lower(tf.strings.strip(texts))
    dates = _parse_dates(texts, date_order)
    is_date = tf.math.is_finite(dates)
    return tf.where(is_date, dates, _parse_numbers(texts)), is_date


def format_numbers(numbers: tf.Tensor) -> tf.Tensor:
    """Plain decimal strings, with 6 decimals from 1 upwards and 12 below it."""
    texts = tf.where(
        tf.abs(numbers) < 1,
        tf.strings.as_string(numbers, precision=12),
        tf.strings.as_string(numbers, precision=6),
    )
    return tf.strings.regex_replace(texts, r"\.?0*$", "")


def _parse_numbers(texts: tf.Tensor) -> tf.Tensor:
    """Digits with a leading zero are a code, and more than 15 would lose precision."""
    scales = _list_scale_words()
    pattern = rf"^\+?(-?)\p{{Sc}}? ?({_DIGITS}) ?({'|'.join(scales)}|%|\p{{Sc}})?$"
    is_number = tf.strings.regex_full_match(texts, pattern)
    texts = tf.where(is_number, texts, "0")
    digits = tf.strings.regex_replace(tf.strings.regex_replace(texts, pattern, r"\1\2"), ",", "")
    scale = _look_up_values(tf.strings.regex_replace(texts, pattern, r"\3"), scales)
    return tf.where(is_number, _convert_to_numbers(digits) * tf.maximum(scale, 1), np.nan)


def _parse_dates(texts: tf.Tensor, date_order: DateOrder) -> tf.Tensor:
    months = _list_month_names()
    name = rf"({'|'.join(months)})\.?"
    for pattern, replacement in (
        (f"^{_SLASHED}", date_order.value),
        (rf"^{_DAY}[-., ]+(?:[a-z]{{2}} )?{name}[-, ]+(\d{{4}})", r"\3-\2-\1"),
        (rf"^{name} {_DAY}[, ]+(\d{{4}})", r"\3-\1-\2"),
        (rf"^{name}[, ]+(?:[a-z]{{2}} )?(\d{{4}})", r"\2-\1"),
    ):
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    pattern = rf"^(\d{{4}})[-/](0\d|1[0-2]|\d\b|{'|'.join(months)})(?:[-/]([0-3]?\d){_TIME})?$"
    is_date = tf.strings.regex_full_match(texts, pattern)
    parts = tf.strings.regex_replace(
        tf.where(is_date, texts, "0000-00"), pattern, r"\1,\2,0\3,0\4,0\5,0\6"
    )
    parts = tf.reshape(tf.raw_ops.StringSplitV2(input=parts, sep=",").values, [-1, 6])
    numbers = _convert_to_numbers(tf.strings.regex_replace(parts, "[a-z]+", "0"))
    dates = tf.reduce_sum(numbers * [YEAR, MONTH, DAY, 1e4, 1e2, 1], 1)
    return tf.where(is_date, dates + _look_up_values(parts[:, 1], months) * MONTH, np.nan)


def _convert_to_numbers(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_number(texts, tf.float64)


def _look_up_values(texts: tf.Tensor, table: dict[str, float]) -> tf.Tensor:
    """The value of each text in a small `table`, or 0."""
    values: Sequence[float] = list(table.values())
    is_match = tf.cast(texts[:, None] == tf.constant(list(table)), tf.float64)
    return tf.reduce_sum(is_match * tf.constant(values, tf.float64), 1)


@functools.cache
def _list_month_names() -> dict[str, float]:
    names = babel.Locale(LOCALE).months["format"]
    return {
        name.lower(): float(number)
        for width in ("wide", "abbreviated")
        for number, name in names[width].items()
    }


@functools.cache
def _list_scale_words() -> dict[str, float]:
    formats = babel.Locale(LOCALE).compact_decimal_formats["long"]["other"]
    return {
        pattern.pattern.removeprefix("0 ").lower(): float(scale)
        for scale, pattern in formats.items()
        if pattern.pattern.startswith("0 ")
    }
