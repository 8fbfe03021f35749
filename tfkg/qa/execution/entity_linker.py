"""Finds the spans of a question that may be values: names, numbers, dates and unknown names.

It only proposes candidates. The parser decides which of them the question means.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import expand_ranges, find_true_indices, gather_rows, shift_right
from tfkg.qa.execution import literals
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.name_index import NameIndex
from tfkg.qa.execution.words import Words
from tfkg.qa.program.features import ValueFlag

MAX_SPAN_WORDS = 40
MAX_LITERAL_WORDS = 6


class Candidates(NamedTuple):
    """Each field is `[candidate]`."""

    rows: tf.Tensor
    firsts: tf.Tensor
    """The position of the span's first word."""
    lengths: tf.Tensor
    texts: tf.Tensor
    name_ids: tf.Tensor
    """An id in the `NameIndex`, or -1."""
    numbers: tf.Tensor
    flags: tf.Tensor
    priorities: tf.Tensor
    """A question keeps its candidates with the highest."""


def pack_flags(flags: dict[int, tf.Tensor]) -> tf.Tensor:
    """The bit mask of the flags whose boolean tensors hold."""
    bits = tf.cast(tf.stack(list(flags.values()), -1), tf.int32)
    return tf.reduce_sum(bits * list(map(int, flags)), -1)


def find_bracketed_words(words: Words) -> tf.Tensor:
    """Whether each word lies strictly between `[` and a later `]`."""
    signs = tf.cast(tf.stack([words.typed == "[", words.typed == "]"], 1), tf.int32)
    opening, closing = tf.unstack(words.pad_rows(signs), 2, axis=-1)
    is_inside = tf.cumsum(opening, 1, exclusive=True) > tf.cumsum(closing, 1)
    is_inside &= tf.cumsum(closing, 1, exclusive=True, reverse=True) > 0
    return tf.gather_nd(is_inside, tf.stack([words.rows, words.positions], 1))


def find_candidates(
    index: GraphIndex,
    names: NameIndex,
    words: Words,
    is_bracketed: tf.Tensor,
    is_capitalized: tf.Tensor,
    rarities: tf.Tensor,
) -> Candidates:
    """`rarities` gives each word a number from 0 for the commonest to 1 for an unknown word."""
    word_ids = tf.range(tf.size(words.rows))
    row_ends = word_ids - words.positions + tf.gather(words.counts, words.rows)
    lasts, firsts = expand_ranges(word_ids, tf.minimum(word_ids + MAX_SPAN_WORDS, row_ends))
    sizes = tf.strings.length(words.folded)
    offsets = tf.cumsum(sizes, exclusive=True)
    offsets -= tf.gather(offsets, word_ids - words.positions)
    starts = tf.gather(offsets, firsts)
    joined = tf.strings.unsorted_segment_join(words.folded, words.rows, tf.size(words.counts))
    spaceless = tf.strings.substr(
        tf.gather(joined, tf.gather(words.rows, firsts)),
        starts,
        tf.gather(offsets + sizes, lasts) - starts,
    )
    name_ids, partial_ids = names.find_names(spaceless)

    def count_words(flags: tf.Tensor) -> tf.Tensor:
        totals = tf.pad(tf.cumsum(tf.cast(flags, tf.float32)), [[1, 0], [0, 0]])
        return tf.gather(totals, lasts + 1) - tf.gather(totals, firsts)

    is_quote = (words.folded == '"') | (words.folded == "'")
    is_capital = is_capitalized & (words.positions > 0)
    has_digit = tf.strings.regex_full_match(words.folded, r".*\d.*")
    is_alphanumeric = tf.strings.regex_full_match(words.folded, r"[\pL\pN].*")
    flags = tf.stack([is_bracketed, is_capital, is_quote, has_digit, is_alphanumeric], 1)
    bracketed_count, capital_count, quote_count, digit_count, word_count = tf.unstack(
        count_words(flags), 5, axis=1
    )
    lengths = lasts - firsts + 1
    padded_flags = tf.pad(flags, [[1, 1], [0, 0]])
    before = tf.gather(padded_flags, firsts) & (tf.gather(words.positions, firsts) > 0)[:, None]
    after = tf.gather(padded_flags, lasts + 2) & (lasts + 1 < tf.gather(row_ends, firsts))[:, None]
    counts = tf.stack([bracketed_count, capital_count], 1)
    is_run = (counts == tf.cast(lengths, tf.float32)[:, None]) & ~(before | after)[:, :2]
    is_enclosed, is_capital_run = tf.unstack(is_run, 2, axis=1)
    # An opening quote touches the span and not the word before it, unlike an apostrophe.
    touches_previous = (words.starts == shift_right(words.ends, -1)) & (words.positions > 0)
    is_opening = tf.pad(is_quote & ~touches_previous, [[1, 0]])
    is_quoted = before[:, 2] & after[:, 2] & (quote_count == 0) & tf.gather(is_opening, firsts)
    is_rare_word = (lengths == 1) & (tf.gather(rarities, firsts) >= 1)
    may_be_literal = (digit_count > 0) & (lengths <= MAX_LITERAL_WORDS)
    # Brackets mark a whole name, though that name may hold brackets itself.
    is_allowed = (
        (bracketed_count == 0) | is_enclosed | ((name_ids >= 0) & (word_count > bracketed_count))
    )
    is_unknown_name = is_enclosed | is_quoted | is_capital_run | is_rare_word
    is_proposed = (name_ids >= 0) | (partial_ids >= 0) | is_unknown_name | may_be_literal
    kept = find_true_indices(
        is_proposed & is_allowed & ((word_count > 0) | is_enclosed | is_quoted)
    )
    firsts, lasts, lengths, name_ids, partial_ids, may_be_literal = gather_rows(
        (firsts, lasts, lengths, name_ids, partial_ids, may_be_literal), kept
    )
    is_enclosed, is_quoted, is_unknown_name, has_capital = gather_rows(
        (is_enclosed, is_quoted, is_unknown_name, capital_count > 0), kept
    )

    rows, byte_starts = gather_rows((words.rows, words.starts), firsts)
    texts = tf.strings.substr(
        tf.gather(words.texts, rows), byte_starts, tf.gather(words.ends, lasts) - byte_starts
    )
    numbers, is_date = _parse_literals(index, texts, may_be_literal)
    is_name, is_literal = name_ids >= 0, tf.math.is_finite(numbers)
    is_certain = is_name | is_literal
    is_nested = _find_nested_spans(firsts, lasts, is_certain, tf.size(word_ids))
    is_year = (lengths == 1) & (numbers >= 1000) & (numbers <= 2200) & (numbers % 1 == 0)
    span_flags = pack_flags(
        {
            ValueFlag.IS_PRESENT: lengths > 0,
            ValueFlag.IS_NUMBER: is_literal & ~is_date,
            ValueFlag.IS_YEAR: is_year,
            ValueFlag.IS_DATE: is_date,
            ValueFlag.IS_BRACKETED: is_enclosed,
            ValueFlag.IS_QUOTED: is_quoted,
            ValueFlag.IS_CAPITALIZED: has_capital,
            ValueFlag.IS_NESTED: is_nested,
            ValueFlag.HAS_SEVERAL_WORDS: lengths > 1,
        }
    )
    rarity = tf.maximum(tf.gather(rarities, firsts), tf.gather(rarities, lasts))
    evidence = tf.stack([is_enclosed, is_quoted, has_capital, lengths > 1, is_nested], 1)
    priorities = rarity + tf.reduce_sum(tf.cast(evidence, tf.float32) * [8, 4, 1, 1, -3], 1)
    whole = Candidates(
        rows,
        tf.gather(words.positions, firsts),
        lengths,
        texts,
        name_ids,
        numbers,
        span_flags + tf.where(is_name, int(ValueFlag.IS_NAME), 0),
        priorities + tf.where(is_certain, 2.0, 0.0),
    )
    partial = whole._replace(
        name_ids=partial_ids,
        flags=span_flags + int(ValueFlag.IS_PARTIAL_NAME),
        priorities=priorities + 0.5,
    )
    is_partial = (partial_ids >= 0) & ~is_nested & ~(is_enclosed & is_name) & (priorities > 0.3)
    is_whole = is_certain | (is_unknown_name & ~is_nested & (is_quoted | ~is_partial))
    both = concatenate_candidates(whole, partial)
    return gather_rows(both, find_true_indices(tf.concat([is_whole, is_partial], 0)))


def concatenate_candidates(*parts: Candidates) -> Candidates:
    return Candidates(*(tf.concat(columns, 0) for columns in zip(*parts, strict=True)))


def _parse_literals(
    index: GraphIndex, texts: tf.Tensor, may_be_literal: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    indices = tf.where(may_be_literal)
    missing = (
        tf.fill(tf.shape(texts), tf.constant(np.nan, tf.float64)),
        tf.zeros_like(may_be_literal),
    )

    def parse_spans() -> tuple[tf.Tensor, tf.Tensor]:
        numbers, is_date = literals.parse_literals(tf.gather_nd(texts, indices), index.date_order)
        return (
            tf.tensor_scatter_nd_update(missing[0], indices, numbers),
            tf.tensor_scatter_nd_update(missing[1], indices, is_date),
        )

    return tf.cond(tf.size(indices) > 0, parse_spans, lambda: missing)


def _find_nested_spans(
    firsts: tf.Tensor, lasts: tf.Tensor, is_certain: tf.Tensor, word_count: tf.Tensor
) -> tf.Tensor:
    """Whether each span lies inside a longer one of those that `is_certain` marks."""
    covered_words, spans = expand_ranges(firsts, tf.where(is_certain, lasts + 1, firsts))
    bounds = tf.gather(tf.stack([lasts, -firsts], 1), spans)
    reach = tf.math.unsorted_segment_max(bounds, covered_words, word_count)
    return (tf.gather(reach[:, 0], firsts) > lasts) | (tf.gather(reach[:, 1], lasts) > -firsts)
