"""The spellings of values: those that a text may use, and the one that generation prints."""

import calendar
import datetime
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import babel
import babel.dates
import babel.localedata
import tensorflow as tf

from tfkg.hsmm.data.lexicon import Lexicon
from tfkg.hsmm.data.tokens import match_pattern, replace_patterns
from tfkg.ops.folding import make_name_key
from tfkg.ops.stored_array import StoredArray
from tfkg.text.vocabulary import Vocabulary

ISO_DATE = r"(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
ALIAS_COUNT = 6
FIRST_PARTIAL_ALIAS = 4
"""From this index on, an alias omits a word of the name."""
MAX_DATE_EXAMPLES = 200

_QUALIFIER = r"(.) ?\([^()]*\)$"
_ORDINAL_SUFFIXES = {"one": "st", "two": "nd", "few": "rd", "other": "th"}
"""English's, by CLDR's ordinal category. CLDR's date patterns have no ordinal day."""
_ENGLISH_PATTERNS = ("MMMM d'#', y", "d'#' MMMM y", "d'#' 'of' MMMM y")
_LEAP_YEAR = 2004

type DateStyle = tuple[str, str]
"""A locale and a CLDR pattern, in which `#` is the day's ordinal suffix."""


class ValueSpeller:
    def __init__(self, lexicon: Lexicon) -> None:
        self._drops_qualifiers = lexicon.drops_qualifiers
        self._values = Vocabulary(list(lexicon.value_spellings))
        self._spellings = StoredArray(tf.constant(["", *lexicon.value_spellings.values()]))
        styles = [[date.split("{}") for date in style] for style in lexicon.date_styles]
        self._date_parts = StoredArray(tf.constant(styles)) if styles else None

    def spell_values(self, values: tf.Tensor, is_field: tf.Tensor) -> tf.Tensor:
        """`values` as the training texts would write them."""
        spellings = values
        if self._drops_qualifiers:  # A number's parenthesis holds its unit.
            is_kept = is_field | match_pattern(values, r"[-+\d.,]+ ?\(.*")
            spellings = tf.where(is_kept, values, replace_patterns(values, (_QUALIFIER, r"\1")))
        ids = self._values.lookup_ids(values)
        spellings = tf.where(ids < 0, spellings, self._spellings.gather(ids + 1))
        if self._date_parts is None:
            return spellings
        return tf.where(match_pattern(values, ISO_DATE), self._format_dates(values)[0], spellings)

    def list_aliases(self, values: tf.Tensor, is_field: tf.Tensor) -> tf.Tensor:
        """The strings `[..., alias]` that count as a mention of `values`; "" is padding."""
        short = replace_patterns(values, (_QUALIFIER, r"\1"))
        name = tf.where(is_field | ~match_pattern(short, r"\p{Lu}\S{2,} .*\S{3}"), "", short)
        aliases = [
            values,
            short,
            replace_patterns(short, (r"(\d)\.0+\b", r"\1")),
            tf.where(
                is_field | match_pattern(short, ".*,.*,.*"),
                "",
                replace_patterns(short, (", [^,]*$", "")),
            ),
            replace_patterns(name, (r"^The \S+$| \S+$", "")),
            replace_patterns(name, (r"^\S+ ", "")),
        ]
        if self._date_parts is not None:
            is_date = match_pattern(values, ISO_DATE)
            for index, dates in enumerate(tf.unstack(self._format_dates(values)), 1):
                aliases[index] = tf.where(is_date, dates, aliases[index])
        return tf.stack(aliases, -1)

    def _format_dates(self, values: tf.Tensor) -> tf.Tensor:
        """`[style, ...]`. The result for a value that is no ISO date is arbitrary."""
        assert self._date_parts is not None
        dates = tf.where(match_pattern(values, ISO_DATE), values, "0000-01-01")
        month, day = (
            tf.strings.to_number(tf.strings.substr(dates, i, 2), tf.int32) for i in (5, 8)
        )
        parts = tf.gather(self._date_parts(), 31 * (month - 1) + day - 1, axis=1)
        return parts[..., 0] + tf.strings.substr(dates, 0, 4) + parts[..., 1]


def has_qualifier(value: str) -> bool:
    return bool(re.search(_QUALIFIER, value)) and not value[0].isdigit()


def learn_date_styles(examples: Sequence[tuple[str, str]]) -> list[list[str]]:
    """`Lexicon.date_styles`, from pairs of an ISO date and a text that states it.

    The candidates are CLDR's date formats of every language.
    """
    examples = examples[:: len(examples) // MAX_DATE_EXAMPLES + 1]
    dates = [(date, text) for value, text in examples if (date := _parse_date(value))]
    remaining = [(date, text, make_name_key(text)) for date, text in dates]
    iso_style = ("en", "y-MM-dd")
    candidates = [iso_style, *_list_date_styles(remaining)] if remaining else []
    matches = {
        style: {
            index: spelling in text
            for index, (date, text, key) in enumerate(remaining)
            if make_name_key(spelling := _format_date(date, style)) in key
        }
        for style in candidates
    }
    styles: list[list[str]] = []
    while len(styles) < ALIAS_COUNT - 1 and any(matches.values()):
        # Among styles with the same letters and digits, the punctuation decides.
        best = max(matches, key=lambda style: (len(matches[style]), sum(matches[style].values())))
        styles.append(list(_tabulate_dates(best)))
        matched = matches.pop(best)
        matches = {
            s: {i: m for i, m in own.items() if i not in matched} for s, own in matches.items()
        }
    return styles


def _list_date_styles(examples: list[tuple[datetime.date, str, str]]) -> list[DateStyle]:
    """The formats of English, and of the languages whose month names the texts use most."""
    languages = [name for name in babel.localedata.locale_identifiers() if "_" not in name]

    def count_months(language: str) -> int:
        months = babel.dates.get_month_names(locale=language)
        return sum(months[date.month] in text for date, text, _ in examples)

    counts = Counter({"en": count_months("en")})
    if 2 * counts["en"] < len(examples):
        counts.update({language: count_months(language) for language in sorted(languages)})
    locales = ["en", "en_GB", *(language for language, count in counts.most_common(3) if count)]
    return [("en", pattern) for pattern in (*_ENGLISH_PATTERNS, "M/d/y", "d/M/y")] + [
        (locale, re.sub("y+", "y", babel.Locale.parse(locale).date_formats[width].pattern))
        for locale in dict.fromkeys(locales)
        for width in ("long", "medium", "short")
    ]


def _parse_date(value: str) -> datetime.date | None:
    year, month, day = map(int, value.split("-"))
    is_valid = year > 0 and day <= calendar.monthrange(year, month)[1]
    return datetime.date(year, month, day) if is_valid else None


def _format_date(date: datetime.date, style: DateStyle) -> str:
    suffix = _ORDINAL_SUFFIXES[babel.Locale("en").ordinal_form(date.day)]
    return babel.dates.format_date(date, style[1], style[0]).replace("#", suffix)


def _tabulate_dates(style: DateStyle) -> Iterator[str]:
    """A day that its month lacks keeps the ISO form."""
    for month, day in itertools.product(range(1, 13), range(1, 32)):
        date = _parse_date(iso := f"{_LEAP_YEAR}-{month:02}-{day:02}")
        yield (_format_date(date, style) if date else iso).replace(str(_LEAP_YEAR), "{}", 1)
