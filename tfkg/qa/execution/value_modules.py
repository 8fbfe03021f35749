"""The modules that compare, rank and aggregate values."""

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import (
    count_by_row,
    enumerate_by_row,
    find_true_indices,
    gather_rows,
    sort_indices,
)
from tfkg.ops.strings import fold_strings
from tfkg.qa.execution.literals import DAY, MONTH, YEAR
from tfkg.qa.execution.set_modules import adopt_trails
from tfkg.qa.execution.stack import (
    MAX_AGGREGATED_EVIDENCE,
    NO,
    NO_ENTITY,
    YES,
    Entries,
    Role,
    combine_hashes,
    concatenate_entries,
    find_groups,
    find_matches,
    hash_rows,
)
from tfkg.qa.execution.step import Step, Update, assign_role, filter_entries
from tfkg.qa.program.modules import Module

MIN_YEAR, MAX_YEAR = 1000, 9999
MISSING_SCORE = -np.finfo(np.float64).max
"""The maximum of an empty segment."""
TEXT_SCORE = -1e15
"""Texts rank from here downwards, so that any number or date ranks before them."""


def compare_with_operand(step: Step) -> Update:
    """The comparisons. `GREATER` holds for a member that exceeds every value of the operand.

    A date is first cut to the precision of a typed operand, so that 1879-03-14 equals 1879. A year
    is compared with a date's year.
    """
    is_parent, parent = step.select_entries(1)
    _, operand = step.select_entries(0)
    zero, row_count = tf.constant(0, tf.float64), step.row_count
    number_rows = tf.where(tf.math.is_finite(operand.numbers), operand.rows, -1)
    high = tf.math.unsorted_segment_max(operand.numbers, number_rows, row_count)
    low = tf.math.unsorted_segment_min(operand.numbers, number_rows, row_count)
    literal_rows = tf.where(operand.entities == NO_ENTITY, number_rows, -1)
    is_typed = count_by_row(literal_rows, row_count) > 0
    is_year = high <= MAX_YEAR
    units = tf.where(high % MONTH == 0, zero + MONTH, DAY)
    units = tf.where(is_year | (high % YEAR == 0), zero + YEAR, units)
    has_time = ~is_year & (high % DAY != 0)
    high, low, units, is_year, is_cut = gather_rows(
        (high, low, units, is_year, is_year | (is_typed & ~has_time)), parent.rows
    )
    is_cut &= _is_date(step, parent)
    cut_dates = tf.floor(parent.numbers / units) * tf.where(is_year, zero + 1, units)
    numbers = tf.where(is_cut, cut_dates, parent.numbers)
    is_year_of_date = (numbers >= MIN_YEAR) & (numbers <= MAX_YEAR) & (low >= MIN_YEAR * YEAR)
    low, high = (tf.where(is_year_of_date, tf.floor(each / YEAR), each) for each in (low, high))

    is_equal = (
        find_matches(_hash_values(operand, operand.numbers), _hash_values(parent, numbers)) >= 0
    )
    outcomes = tf.stack([numbers < low, numbers > high, numbers <= low, numbers >= high], 1)
    outcomes = tf.concat([is_equal[:, None], outcomes & (low <= high)[:, None]], 1)
    operators = tf.gather(step.modules, parent.rows) - int(Module.EQUAL)
    is_kept = tf.gather(outcomes, operators, batch_dims=1)
    return step.make_update(filter_entries(parent, is_kept), is_parent)


def match_text(step: Step) -> Update:
    """The text matches, ignoring case and accents. A pattern is a scalar, so one row is active."""
    is_parent, parent = step.select_entries(1)
    row = step.active_rows[0]
    text = fold_strings(step.operands.texts[step.previous_arguments[row]])
    escaped = tf.strings.regex_replace(text, r"[[:punct:]]", r"\\\0")
    operator = step.modules[row] - int(Module.CONTAINS)
    prefix, suffix = tf.unstack(tf.gather([[".*", ".*"], ["", ".*"], [".*", ""]], operator))
    names = fold_strings(step.index.get_names(parent.entities, parent.numbers))
    is_kept = tf.strings.regex_full_match(names, tf.strings.join(["(?s)", prefix, escaped, suffix]))
    return step.make_update(filter_entries(parent, is_kept), is_parent)


def select_extremes(step: Step) -> Update:
    """`ARGMAX` and `ARGMIN`."""
    is_parent, parent, scores = _score_parent(step, Module.ARGMAX)
    sets, firsts = find_groups(parent.keys)
    best = tf.gather(tf.math.unsorted_segment_max(scores, sets, tf.size(firsts)), sets)
    return step.make_update(
        filter_entries(parent, (scores == best) & (best > MISSING_SCORE)), is_parent
    )


def sort_by_scope(step: Step) -> Update:
    """The sorts. Members without a value come last, and ties keep their earlier order."""
    is_parent, parent, scores = _score_parent(step, Module.SORT_DESCENDING)
    parent = gather_rows(parent, sort_indices(parent.rows, -scores, parent.ranks, parent.entities))
    ranks = enumerate_by_row(parent.rows, step.row_count)
    return step.make_update(parent._replace(ranks=ranks), is_parent)


def limit_size(step: Step) -> Update:
    is_parent, parent = step.select_entries(1)
    _, operand = step.select_entries(0)
    rows = tf.where(tf.math.is_finite(operand.numbers), operand.rows, -1)
    limits = tf.math.unsorted_segment_max(operand.numbers, rows, step.row_count)
    parent = gather_rows(parent, sort_indices(parent.rows, parent.ranks, parent.entities))
    positions = tf.cast(enumerate_by_row(parent.rows, step.row_count), tf.float64)
    return step.make_update(
        filter_entries(parent, positions < tf.gather(limits, parent.rows)), is_parent
    )


def aggregate_sets(step: Step) -> Update:
    """The aggregates. `SUM` and `MEAN` count each fact; `COUNT` counts distinct members.

    An empty set has a count and a truth value, but no other aggregate. Dates have no sum.
    """
    is_top, top = step.select_entries(0)
    _, parent = step.select_entries(1)
    parent = filter_entries(parent, tf.gather(step.is_relative, parent.rows))
    whole = step.create_placeholders()
    results = concatenate_entries(
        parent._replace(keys=parent.compute_ids(), depths=parent.depths + 1),
        filter_entries(whole, ~tf.gather(step.is_relative, whole.rows)),
    )
    size, owners = tf.size(results.rows), find_matches(results.keys, top.keys)
    counts = count_by_row(owners, size)
    number_owners = tf.where(tf.math.is_finite(top.numbers) & ~_is_date(step, top), owners, -1)
    weights = tf.cast(top.weights, tf.float64)
    remainders = step.index.statistics.remainders.gather(tf.gather(step.summaries, results.rows))
    rest_counts, rest_sums = tf.unstack(remainders, 2, axis=1)
    sums = tf.math.unsorted_segment_sum(top.numbers * weights, number_owners, size) + rest_sums
    fact_counts = tf.math.unsorted_segment_sum(weights, number_owners, size) + rest_counts
    _, best = _find_best(_score_entries(step, top, Module.MAX), owners, size)
    best_entities = tf.gather(tf.pad(top.entities, [[1, 0]]), best + 1)
    best_numbers = tf.gather(tf.pad(top.numbers, [[1, 0]]), best + 1)

    def is_running(*modules: Module) -> tf.Tensor:
        return step.is_running(results.rows, *modules)

    is_extreme, is_truth = is_running(Module.MIN, Module.MAX), is_running(Module.EXISTS)
    is_count = is_running(Module.COUNT)
    numbers = tf.where(is_running(Module.MEAN), sums / fact_counts, sums)
    numbers = tf.where(is_count, tf.cast(counts, tf.float64) + rest_counts, numbers)
    entities = tf.where(is_truth, tf.where(counts > 0, YES, NO), NO_ENTITY)
    results = adopt_trails(results, top, tf.where(is_extreme | is_truth, best, -1))._replace(
        entities=tf.where(is_extreme, best_entities, entities),
        numbers=tf.where(is_truth, np.float64("nan"), tf.where(is_extreme, best_numbers, numbers)),
        weights=tf.ones_like(counts),
    )
    has_result = is_count | is_truth | tf.where(is_extreme, counts > 0, fact_counts > 0)
    is_evidence = step.is_running(top.rows, Module.COUNT, Module.SUM, Module.MEAN)
    cited = tf.gather(find_true_indices(is_top), find_true_indices(is_evidence & (top.depths == 0)))
    cited = tf.gather(cited, sort_indices(tf.gather(step.entries.rows, cited)))
    positions = enumerate_by_row(tf.gather(step.entries.rows, cited), step.row_count)
    cited = tf.gather(cited, find_true_indices(positions < MAX_AGGREGATED_EVIDENCE))
    evidence = assign_role(gather_rows(step.entries, cited), Role.AGGREGATED)
    return step.make_update(
        concatenate_entries(filter_entries(results, has_result), evidence), is_top
    )


def _is_date(step: Step, entries: Entries) -> tf.Tensor:
    return step.index.is_date.gather(tf.maximum(entries.entities, 0)) & (entries.entities >= 0)


def _hash_values(entries: Entries, numbers: tf.Tensor) -> tf.Tensor:
    """Equal within a row for equal numbers, however they are spelled, or for one entity."""
    bits = tf.bitcast(tf.where(numbers == 0, tf.zeros_like(numbers), numbers), tf.int64)
    values = tf.where(tf.math.is_finite(numbers), bits, tf.cast(entries.entities + 1, tf.int64))
    return combine_hashes(hash_rows(entries.rows), values)


def _score_entries(step: Step, entries: Entries, descending_module: Module) -> tf.Tensor:
    """A score that is highest for the entry that comes first."""
    is_descending = step.is_running(entries.rows, descending_module)
    signs = tf.where(is_descending, tf.constant(1, tf.float64), -1)
    text_ranks = step.index.alphabetical_ranks.gather(tf.maximum(entries.entities, 0))
    text_scores = TEXT_SCORE + signs * tf.cast(text_ranks, tf.float64)
    return tf.where(tf.math.is_finite(entries.numbers), signs * entries.numbers, text_scores)


def _find_best(
    scores: tf.Tensor, owners: tf.Tensor, size: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each owner's highest score or `MISSING_SCORE`, and the index of an entry with it or -1."""
    best_scores = tf.math.unsorted_segment_max(scores, owners, size)
    indices = find_true_indices(scores == tf.gather(tf.pad(best_scores, [[1, 0]]), owners + 1))
    best = tf.math.unsorted_segment_max(indices, tf.gather(owners, indices), size)
    return best_scores, tf.maximum(best, -1)


def _score_parent(step: Step, descending_module: Module) -> tuple[tf.Tensor, Entries, tf.Tensor]:
    """The mask of the parent set, its members with their best values' trails, and their scores."""
    is_parent, parent = step.select_entries(1)
    _, top = step.select_entries(0)
    owners = find_matches(parent.compute_ids(), top.keys)
    scores = _score_entries(step, top, descending_module)
    scores, best = _find_best(scores, owners, tf.size(parent.rows))
    return is_parent, adopt_trails(parent, top, best), scores
