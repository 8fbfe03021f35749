"""Answers one chunk of questions: reads, parses, runs every hypothesis, and picks an answer."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.ops.indexing import count_by_row, find_true_indices, gather_rows
from tfkg.ops.statuses import OK, apply_first_error
from tfkg.ops.strings import hash_strings
from tfkg.qa.execution.action_space import ActionSpace
from tfkg.qa.execution.executor import Execution, Programs, run_programs
from tfkg.qa.execution.results import hash_answers
from tfkg.qa.execution.stack import combine_hashes, find_groups, hash_rows
from tfkg.qa.execution.step import filter_entries
from tfkg.qa.network import calibration
from tfkg.qa.network.decoding import decode_layouts
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader, Reading
from tfkg.qa.program.actions import MAX_CONSTANT, MAX_VALUES
from tfkg.qa.program.features import ValueFlag
from tfkg.qa.program.modules import Module

BEAM_SIZE = 6
SCORE_MARGIN = 4.0
"""A layout whose log-probability is this far below the best one's is not run."""


class NameUses(NamedTuple):
    """The names that the chosen layouts look up. Fields are `[use]`, in order."""

    rows: tf.Tensor
    texts: tf.Tensor
    is_known: tf.Tensor
    matches: tf.RaggedTensor
    """The names that a partial name may mean, `[use, match]`."""


class Choice(NamedTuple):
    """One layout for each question. Rows of `programs` and `execution` are the questions."""

    reading: Reading
    programs: Programs
    execution: Execution
    names: NameUses
    statuses: tf.Tensor
    """Every status but `no_answer`."""
    confidences: tf.Tensor
    calibration_inputs: tf.Tensor
    exceeds_limit: tf.Tensor
    """Whether any of the question's hypotheses passed `max_facts`."""


def choose_layouts(
    parser: Parser,
    reader: QuestionReader,
    questions: tf.Tensor,
    min_confidence: tf.Tensor,
    max_facts: tf.Tensor,
    use_inferred: tf.Tensor,
) -> Choice:
    """Picks the answer whose layouts have the highest summed probability.

    Layouts that find nothing agree for different reasons, so they are summed only if they differ
    in no more than their relations' directions.
    """
    index, reading, row_count = reader.index, reader.read_chunk(questions), tf.size(questions)
    hypotheses = decode_layouts(
        parser, reader.vectors, ActionSpace(index), reading, BEAM_SIZE, SCORE_MARGIN
    )
    rows, ids = hypotheses.rows, tf.range(tf.size(hypotheses.rows))
    execution = run_programs(index, hypotheses.programs, reading.operands, max_facts, use_inferred)
    hashes, sizes = hash_answers(index, execution)
    hashes = tf.where(sizes > 0, hashes, _hash_undirected(hypotheses.programs))
    groups, firsts = find_groups(combine_hashes(hash_rows(rows), hashes))
    masses = tf.math.unsorted_segment_sum(
        tf.exp(hypotheses.log_probabilities), groups, tf.size(firsts)
    )
    group_rows = tf.gather(rows, firsts)
    probabilities = tf.nn.relu(tf.math.unsorted_segment_max(masses, group_rows, row_count))
    best_rows = tf.where(masses == tf.gather(probabilities, group_rows), group_rows, -1)
    chosen = tf.math.unsorted_segment_min(firsts, best_rows, row_count)
    chosen = tf.minimum(chosen, tf.size(ids))  # A row without a hypothesis indexes the padding.

    def select_chosen(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.pad(values, [[0, 1]]), chosen)

    chosen_rows = tf.where(tf.gather(chosen, rows) == ids, rows, -1)
    entries = execution.entries._replace(rows=tf.gather(chosen_rows, execution.entries.rows))
    exceeds_limit = count_by_row(tf.where(execution.exceeds_limit, rows, -1), row_count) > 0
    execution = Execution(
        filter_entries(entries, entries.rows >= 0),
        select_chosen(execution.column_counts),
        select_chosen(execution.exceeds_limit),
    )
    programs = _select_programs(hypotheses.programs, chosen_rows, row_count)
    ignores_value = calibration.find_ignored_values(
        reading.features, reader.compare_with_items(reading), rows, hypotheses.actions
    )
    inputs = calibration.build_inputs(
        probabilities, select_chosen(ignores_value), select_chosen(sizes) == 0
    )
    confidences = calibration.compute_confidence(inputs, parser.calibration)
    names = _list_name_uses(reader, reading, programs)
    is_ambiguous = names.matches.row_lengths() > 1
    statuses = apply_first_error(
        reading.statuses,
        (count_by_row(tf.where(names.is_known, -1, names.rows), row_count) > 0, "unknown_entity"),
        ((confidences < min_confidence) | (chosen == tf.size(ids)), "unsure"),
        (count_by_row(tf.where(is_ambiguous, names.rows, -1), row_count) > 0, "ambiguous_entity"),
        (execution.exceeds_limit, "too_many_facts"),
    )
    is_read = reading.statuses == OK
    confidences = tf.where(is_read & (statuses != "unknown_entity"), confidences, 0.0)
    return Choice(
        reading, programs, execution, names, statuses, confidences, inputs, exceeds_limit & is_read
    )


def _hash_undirected(programs: Programs) -> tf.Tensor:
    modules, arguments = programs.modules.values, programs.arguments.values
    is_hop = modules == int(Module.KEY_FILTER)
    has_argument = (modules > int(Module.VAL_DESC)) & (modules <= int(Module.KEY_FILTER))
    arguments = tf.where(is_hop, arguments // 2, tf.where(has_argument, arguments, 0))
    hashes = hash_strings(tf.strings.as_string(arguments * len(Module) + modules))
    rows, row_count = programs.modules.value_rowids(), programs.modules.nrows()
    return tf.math.unsorted_segment_sum(hashes, rows, row_count)


def _select_programs(programs: Programs, new_rows: tf.Tensor, row_count: tf.Tensor) -> Programs:
    step_rows = tf.gather(new_rows, programs.modules.value_rowids())
    steps = find_true_indices(step_rows >= 0)
    columns = programs.modules.values, programs.arguments.values, step_rows
    modules, arguments, rows = gather_rows(columns, steps)
    return Programs.from_steps(modules, arguments, rows, row_count)


def _list_name_uses(reader: QuestionReader, reading: Reading, programs: Programs) -> NameUses:
    """A name is the source of a set, or an operand of `EQUAL` that is no number or date."""
    index, operands = reader.index, reading.operands
    modules, arguments = programs.modules.values, programs.arguments.values
    padded_modules, padded_arguments = (tf.pad(each, [[1, 1]]) for each in (modules, arguments))
    is_source = modules == int(Module.KEY_FIND)
    is_operand = (modules == int(Module.VALUE)) & (padded_modules[2:] == int(Module.EQUAL))
    steps = find_true_indices(is_source | is_operand)
    is_text = tf.math.is_nan(tf.gather(operands.numbers, tf.gather(arguments, steps)))
    steps = tf.gather(steps, find_true_indices(is_text | tf.gather(is_source, steps)))
    rows, values, is_source = gather_rows(
        (programs.modules.value_rowids(), arguments, is_source), steps
    )
    entities, uses = operands.list_entities(values)
    is_known = count_by_row(uses, tf.size(steps)) > 0

    # Of the entities that a partial name finds, those count that have the adjacent relation.
    cells = tf.stack([rows, (values - MAX_CONSTANT - 1) % MAX_VALUES], 1)
    flags = tf.gather_nd(reading.features.value_flags, cells)
    is_partial = tf.bitwise.bitwise_and(flags, int(ValueFlag.IS_PARTIAL_NAME)) > 0
    entities, uses = gather_rows((entities, uses), find_true_indices(tf.gather(is_partial, uses)))
    neighbours = tf.where(is_source, steps + 2, steps)
    has_hop = tf.gather(padded_modules, neighbours) == int(Module.KEY_FILTER)
    relations = tf.bitwise.bitwise_xor(
        tf.gather(padded_arguments, neighbours), tf.cast(~is_source, tf.int32)
    )
    _, counts = index.memory.find_slots(entities, tf.gather(relations, uses), tf.constant(False))
    fitting = find_true_indices((counts > 0) | ~tf.gather(has_hop, uses))
    entities, uses = gather_rows((entities, uses), fitting)
    _, distinct = find_groups(hash_rows(uses) + index.name_hashes.gather(entities))
    entities, uses = gather_rows((entities, uses), distinct)
    splits = tf.pad(tf.cumsum(count_by_row(uses, tf.size(steps))), [[1, 0]])
    matches = tf.RaggedTensor.from_row_splits(index.names.gather(entities), splits, validate=False)
    return NameUses(rows, tf.gather(operands.texts, values), is_known, matches)
