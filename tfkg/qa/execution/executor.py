"""Runs a batch of different layouts in one `tf.while_loop`.

Each row has its own program counter and stack. An iteration runs the one module function that most
rows are waiting for, on those rows, so the cost follows the modules used and the facts touched.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.control_flow import run_while_loop
from tfkg.ops.indexing import count_by_row
from tfkg.qa.execution import set_modules, value_modules
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.stack import Entries, concatenate_entries
from tfkg.qa.execution.step import Operands, Step, Update, filter_entries
from tfkg.qa.program import modules
from tfkg.qa.program.modules import Module

MODULE_FUNCTIONS: dict[Callable[[Step], Update], tuple[Module, ...]] = {
    set_modules.push_value: (Module.KEY_FIND, Module.VALUE),
    set_modules.push_subjects: (Module.KEY_ALL,),
    set_modules.follow_relation: (Module.KEY_FILTER,),
    set_modules.drop_topic: (Module.DROP_TOPIC,),
    set_modules.open_scope: (Module.EACH,),
    set_modules.open_group_scope: (Module.EACH_GROUP,),
    set_modules.start_alternative: (Module.OTHERWISE,),
    value_modules.compare_with_operand: modules.COMPARISONS,
    set_modules.filter_by_scope: (Module.HAS, Module.LACKS),
    set_modules.combine_sets: modules.SET_OPERATIONS,
    set_modules.group_by_scope: (Module.GROUP,),
    set_modules.group_all: (Module.GROUP_ALL,),
    value_modules.select_extremes: (Module.ARGMAX, Module.ARGMIN),
    value_modules.sort_by_scope: modules.SORTS,
    value_modules.limit_size: (Module.LIMIT,),
    value_modules.aggregate_sets: modules.AGGREGATES,
    set_modules.output_column: (Module.COLUMN,),
    set_modules.output_key_column: (Module.KEY_COLUMN,),
    value_modules.match_text: modules.TEXT_MATCHES,
}
_FUNCTION_IDS = np.full(len(Module), -1, np.int32)
for _function_id, _modules in enumerate(MODULE_FUNCTIONS.values()):
    _FUNCTION_IDS[list(_modules)] = _function_id


class Programs(NamedTuple):
    """Assembled layouts, `[row, step]`. Each ends with `VAL_DESC`."""

    modules: tf.RaggedTensor
    arguments: tf.RaggedTensor
    """A directed relation, or an index into the operands, where the module takes one."""

    @classmethod
    def from_steps(
        cls, modules: tf.Tensor, arguments: tf.Tensor, rows: tf.Tensor, row_count: tf.Tensor
    ) -> Programs:
        """From flat steps, sorted by their `rows`."""
        return cls(
            *(
                tf.RaggedTensor.from_value_rowids(each, rows, row_count, validate=False)
                for each in (modules, arguments)
            )
        )


class Execution(NamedTuple):
    entries: Entries
    """What remains at depth 0: the final set, the columns and the aggregated members."""
    column_counts: tf.Tensor
    """`[row]`."""
    exceeds_limit: tf.Tensor
    """Whether a module would have touched more than `max_facts` facts, `[row]`."""


class _Registers(NamedTuple):
    counters: tf.Tensor
    depths: tf.Tensor
    relative_bits: tf.Tensor
    """A stack of bits, with the top lowest: whether a set is relative to its parent."""


def run_programs(
    index: GraphIndex,
    programs: Programs,
    operands: Operands,
    max_facts: tf.Tensor,
    use_inferred: tf.Tensor,
) -> Execution:
    all_modules, starts = programs.modules.values, programs.modules.row_starts()
    all_arguments, summaries = index.statistics.apply_summaries(
        all_modules, programs.arguments.values, use_inferred
    )
    starts_with_name = tf.gather(all_modules, starts) == int(Module.KEY_FIND)
    topics = tf.where(starts_with_name, tf.gather(all_arguments, starts), -1)
    function_ids = tf.gather(_FUNCTION_IDS, all_modules)

    def get_waiting_functions(registers: _Registers, execution: Execution) -> tf.Tensor:
        return tf.where(execution.exceeds_limit, -1, tf.gather(function_ids, registers.counters))

    def run_step(registers: _Registers, execution: Execution) -> tuple[_Registers, Execution]:
        counters, depths, relative_bits = registers
        waiting = get_waiting_functions(registers, execution)
        chosen = tf.argmax(count_by_row(waiting, len(MODULE_FUNCTIONS)), output_type=tf.int32)
        is_active = waiting == chosen
        takes_one_row = chosen == _FUNCTION_IDS[Module.CONTAINS]
        is_active &= ~takes_one_row | (tf.cumsum(tf.cast(is_active, tf.int32)) == 1)
        running = tf.where(is_active, tf.gather(all_modules, counters), int(Module.VAL_DESC))

        def make_branch(function: Callable[[Step], Update]) -> Callable[[], Update]:
            return lambda: function(
                Step(
                    index,
                    operands,
                    max_facts,
                    use_inferred,
                    execution.entries,
                    is_active,
                    running,
                    tf.gather(all_arguments, counters),
                    tf.gather(all_arguments, tf.maximum(counters - 1, 0)),
                    tf.gather(summaries, counters),
                    topics,
                    depths,
                    relative_bits % 2 == 1,
                    execution.column_counts,
                )
            )

        update = tf.switch_case(chosen, list(map(make_branch, MODULE_FUNCTIONS)))
        effects, opens_scope, adds_column = tf.unstack(tf.gather(_build_effects(), running), axis=1)
        new_depths = depths + effects
        is_popped = execution.entries.depths > tf.gather(new_depths, execution.entries.rows)
        kept = filter_entries(execution.entries, ~(update.is_removed | is_popped))
        new_bits = tf.where(effects > 0, 2 * relative_bits + opens_scope, relative_bits)
        return (
            _Registers(
                counters + tf.cast(is_active, tf.int32),
                new_depths,
                tf.where(effects < 0, relative_bits // 2, new_bits),
            ),
            Execution(
                concatenate_entries(kept, update.added),
                execution.column_counts + adds_column,
                execution.exceeds_limit | update.exceeds_limit,
            ),
        )

    zeros, empty = tf.zeros_like(starts), tf.zeros([0], tf.int32)
    entries = Entries.from_members(empty, empty, empty, tf.zeros([0], tf.float64))
    _, execution = run_while_loop(
        lambda *state: tf.reduce_any(get_waiting_functions(*state) >= 0),
        run_step,
        _Registers(starts, zeros - 1, zeros),
        Execution(entries, zeros, tf.zeros_like(starts, tf.bool)),
    )
    is_valid = ~tf.gather(execution.exceeds_limit, execution.entries.rows)
    return execution._replace(entries=filter_entries(execution.entries, is_valid))


def _build_effects() -> np.ndarray:
    """For each module: its stack effect, whether it opens a scope, whether it adds a column."""
    scopes, columns = (Module.EACH, Module.EACH_GROUP), (Module.COLUMN, Module.KEY_COLUMN)
    rows = [(modules.STACK_EFFECTS[each], each in scopes, each in columns) for each in Module]
    return np.array(rows, np.int32)
