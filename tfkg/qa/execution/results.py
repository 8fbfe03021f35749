"""Turns what the executor leaves into answers, tables, evidence and the layout's text."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import (
    count_by_row,
    enumerate_by_row,
    find_true_indices,
    gather_rows,
    sort_indices,
)
from tfkg.qa.execution.executor import Execution, Programs
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.stack import (
    Entries,
    Role,
    combine_hashes,
    concatenate_entries,
    find_groups,
    find_matches,
    hash_rows,
)
from tfkg.qa.execution.step import Operands, filter_entries
from tfkg.qa.program.modules import AGGREGATES, Module
from tfkg.qa.program.syntax import INVERSE_MARK
from tfkg.text.fact_lines import format_facts


class Answers(NamedTuple):
    """Each row's answer set, best first, cut to a maximum length. Lists are `[answer]`."""

    rows: tf.Tensor
    positions: tf.Tensor
    texts: tf.Tensor
    scores: tf.Tensor
    """Each answer's share of the facts that reach the set."""
    counts: tf.Tensor
    """The size of the whole set, `[row]`."""
    evidence: tf.Tensor


def select_answers(execution: Execution) -> Entries:
    """The final set, or the first column where there are columns."""
    entries = execution.entries
    roles = tf.where(execution.column_counts > 0, int(Role.COLUMN), int(Role.MEMBER))
    return filter_entries(entries, entries.roles == tf.gather(roles, entries.rows))


def hash_answers(index: GraphIndex, execution: Execution) -> tuple[tf.Tensor, tf.Tensor]:
    """A hash of each row's set of answer texts and its column count, and the size of that set."""
    answers, row_count = select_answers(execution), tf.size(execution.column_counts)
    hashes = _hash_texts(index, answers)
    _, firsts = find_groups(hash_rows(answers.rows) + hashes)
    rows, hashes = gather_rows((answers.rows, hashes), firsts)
    # The offset keeps 0 and the ids of yes and no from contributing nothing to the sum.
    hashes = combine_hashes(hashes + 2**40, hashes)
    sums = tf.math.unsorted_segment_sum(hashes * (hashes // 2**20 + 1), rows, row_count)
    return combine_hashes(sums, tf.maximum(execution.column_counts, 1)), count_by_row(
        rows, row_count
    )


def list_answers(index: GraphIndex, execution: Execution, max_answers: int) -> Answers:
    """Sorted answers keep their order. Others come by their number of facts, then by id."""
    answers, row_count = select_answers(execution), tf.size(execution.column_counts)
    answers = gather_rows(
        answers, sort_indices(answers.rows, answers.ranks, -answers.weights, answers.entities)
    )
    answers = gather_rows(
        answers, find_groups(hash_rows(answers.rows) + _hash_texts(index, answers))[1]
    )
    counts = count_by_row(answers.rows, row_count)
    totals = tf.math.unsorted_segment_sum(answers.weights, answers.rows, row_count)
    positions = enumerate_by_row(answers.rows, row_count)
    kept = find_true_indices(positions < max_answers)
    listed = gather_rows(answers, kept)
    scores = tf.cast(listed.weights / tf.gather(totals, listed.rows), tf.float32)

    cited = concatenate_entries(
        filter_entries(answers, positions == 0),
        filter_entries(execution.entries, execution.entries.roles == int(Role.AGGREGATED)),
    )
    return Answers(
        listed.rows,
        tf.gather(positions, kept),
        index.get_names(listed.entities, listed.numbers),
        scores,
        counts,
        _format_evidence(index, cited.rows, cited.trails, row_count),
    )


def format_layouts(index: GraphIndex, programs: Programs, operands: Operands) -> tf.Tensor:
    """Each program as the text that `syntax.parse_layout` reads."""
    modules, arguments = programs.modules.values, programs.arguments.values
    takes_value = tf.gather(np.isin(list(Module), [Module.KEY_FIND, Module.VALUE]), modules)
    takes_relation = tf.gather(np.isin(list(Module), [Module.KEY_ALL, Module.KEY_FILTER]), modules)
    texts = tf.where(
        takes_value,
        tf.gather(operands.texts, tf.where(takes_value, arguments, 0)),
        _name_relations(index, tf.where(takes_relation, arguments, 0)),
    )
    texts = tf.where(takes_value | takes_relation, tf.strings.join(["(", texts, ")"]), "")
    parts = tf.strings.join([tf.gather([module.printed_name for module in Module], modules), texts])
    rows, row_count = programs.modules.value_rowids(), programs.modules.nrows()
    return tf.strings.unsorted_segment_join(parts, rows, row_count, " ")


def format_tables(
    index: GraphIndex, programs: Programs, execution: Execution, max_rows: int
) -> tf.Tensor:
    """JSON with `columns` and `rows` for each program of several columns, and otherwise ""."""
    entries, column_counts = execution.entries, execution.column_counts
    row_count, width = tf.size(column_counts), tf.reduce_max(column_counts)
    cells = filter_entries(entries, entries.roles >= int(Role.COLUMN))
    cells = gather_rows(cells, sort_indices(cells.rows, cells.ranks, cells.roles))
    line_keys, firsts = tf.unique(cells.keys).y, find_groups(cells.keys)[1]
    line_rows = tf.gather(cells.rows, firsts)
    listed = find_true_indices(enumerate_by_row(line_rows, row_count) < max_rows)
    line_keys, line_rows = gather_rows((line_keys, line_rows), listed)
    lines = find_matches(line_keys, cells.keys)
    cells, lines = gather_rows((cells, lines), find_true_indices(lines >= 0))
    texts = tf.strings.unsorted_segment_join(
        index.get_names(cells.entities, cells.numbers),
        lines * width + cells.roles - int(Role.COLUMN),
        tf.size(line_keys) * width,
        ", ",
    )
    is_cell = tf.reshape(tf.range(width) < tf.gather(column_counts, line_rows)[:, None], [-1])
    cell_ids = find_true_indices(is_cell)
    line_texts = _join_as_array(
        _quote_json(tf.gather(texts, cell_ids)), cell_ids // width, tf.size(line_keys)
    )

    modules = programs.modules.values
    steps = find_true_indices((modules == int(Module.COLUMN)) | (modules == int(Module.KEY_COLUMN)))
    names = _name_relations(index, tf.gather(programs.arguments.values, steps), inverse_mark="")
    prefixes = [module.name.lower() + " of " if module in AGGREGATES else "" for module in Module]
    names = tf.strings.join([tf.gather(prefixes, tf.gather(modules, steps - 1)), names])
    headers = _join_as_array(
        _quote_json(names), tf.gather(programs.modules.value_rowids(), steps), row_count
    )
    bodies = _join_as_array(line_texts, line_rows, row_count)
    tables = tf.strings.join(['{"columns": ', headers, ', "rows": ', bodies, "}"])
    return tf.where(column_counts > 1, tables, "")


def _hash_texts(index: GraphIndex, entries: Entries) -> tf.Tensor:
    """Equal for entries that have the same name, or the same number."""
    name_hashes = index.name_hashes.gather(tf.maximum(entries.entities, 0))
    hashes = tf.where(entries.entities >= 0, name_hashes, tf.cast(entries.entities, tf.int64))
    bits = tf.bitcast(entries.numbers, tf.int64)
    return tf.where(tf.math.is_finite(entries.numbers), combine_hashes(bits // 2**32, bits), hashes)


def _name_relations(
    index: GraphIndex, relations: tf.Tensor, inverse_mark: str = INVERSE_MARK
) -> tf.Tensor:
    marks = tf.where(relations % 2 == 1, inverse_mark, "")
    return tf.strings.join([marks, index.item_names.gather(relations // 2)])


def _format_evidence(
    index: GraphIndex, rows: tf.Tensor, trails: tf.Tensor, row_count: tf.Tensor
) -> tf.Tensor:
    cells = tf.where(trails >= 0)
    rows = tf.gather(rows, cells[:, 0])
    subjects, items, objects = index.memory.get_facts(tf.gather_nd(trails, cells))
    ids = combine_hashes(combine_hashes(combine_hashes(hash_rows(rows), subjects), items), objects)
    rows, subjects, items, objects = gather_rows(
        (rows, subjects, items, objects), find_groups(ids)[1]
    )
    lines = format_facts(
        index.names.gather(subjects), index.item_names.gather(items), index.names.gather(objects)
    )
    return tf.strings.unsorted_segment_join(lines, rows, row_count, "\n")


def _quote_json(texts: tf.Tensor) -> tf.Tensor:
    """JSON strings. Control characters other than the line feed become spaces."""
    for pattern, replacement in ((r'["\\]', r"\\\0"), (r"\n", r"\\n"), (r"[\x00-\x1f]", " ")):
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.join(['"', texts, '"'])


def _join_as_array(texts: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.strings.join(["[", tf.strings.unsorted_segment_join(texts, owners, count, ", "), "]"])
