"""Runs the grammar over action ids, masks actions by type, and assembles them into programs."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import find_true_indices, gather_rows
from tfkg.qa.execution.executor import Programs
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.program import grammar
from tfkg.qa.program.actions import (
    FIRST_CONSTANT,
    FIRST_RELATION,
    FIRST_VALUE,
    MAX_ACTIONS,
    MAX_VALUES,
    Keyword,
)
from tfkg.qa.program.features import FIT_COUNT, MAX_ITEMS, MAX_PATH_LENGTH, Fit, ItemFlag, ValueFlag
from tfkg.qa.program.grammar import StackChange
from tfkg.qa.program.modules import Module

_SYMBOLS = np.concatenate(
    [
        np.arange(FIRST_CONSTANT),
        np.repeat(
            [grammar.CONSTANT, grammar.VALUE, grammar.RELATION],
            [FIRST_VALUE - FIRST_CONSTANT, MAX_VALUES, 2 * MAX_ITEMS],
        ),
    ]
)


class QuestionContext(NamedTuple):
    """What each question's action ids refer to."""

    domains: tf.Tensor
    """`[row, action]`: a relation's id in the schema, a value's domain, and otherwise -1."""
    is_available: tf.Tensor
    """`[row, action]`."""
    is_source: tf.Tensor
    """Whether the action may start a set, `[row, action]`."""
    value_relations: tf.Tensor
    """As in `Features`, `[row, MAX_VALUES, directed item]`."""
    is_held: tf.Tensor
    """Whether each value has each relation, `[row, directed item, MAX_VALUES]`."""

    @classmethod
    def from_features(
        cls,
        items: tf.Tensor,
        item_flags: tf.Tensor,
        value_flags: tf.Tensor,
        value_relations: tf.Tensor,
        value_domains: tf.Tensor,
    ) -> QuestionContext:
        shape = [tf.shape(items)[0], 2 * tf.shape(items)[1]]
        directed = tf.reshape(2 * items[..., None] + [0, 1], shape)
        has_inverse = (item_flags > 0) & (
            tf.bitwise.bitwise_and(item_flags, int(ItemFlag.IS_TYPE)) == 0
        )
        has_relation = tf.reshape(tf.stack([item_flags > 0, has_inverse], -1), shape)
        is_text = (
            tf.bitwise.bitwise_and(value_flags, int(ValueFlag.IS_NUMBER | ValueFlag.IS_DATE)) == 0
        )

        def join_actions(fixed: object, values: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
            joined = tf.concat([values, relations], 1)
            return tf.pad(joined, [[0, 0], [FIRST_VALUE, 0]], constant_values=fixed)

        return cls(
            join_actions(-1, value_domains, directed),
            join_actions(True, value_flags > 0, has_relation),
            join_actions(True, (value_flags > 0) & (is_text | (value_domains >= 0)), has_relation),
            value_relations,
            tf.transpose(value_relations > 0, [0, 2, 1]),
        )


class ParseState(NamedTuple):
    frames: tf.Tensor
    """The stack of scopes, innermost first, `[hypothesis, scope, 3]`: the grammar's state (-1 for
    no scope), the context, and the context of the group members. A context is the id of the value
    or relation whose domain holds the set."""
    is_used: tf.Tensor
    """`[hypothesis, action]`."""
    history: tf.Tensor
    """The innermost frame before each action so far, last first, `[hypothesis, step, 2]`."""

    @property
    def states(self) -> tf.Tensor:
        return self.frames[:, 0, 0]

    @property
    def contexts(self) -> tf.Tensor:
        return self.frames[:, 0, 1]


class ActionSpace:
    def __init__(self, index: GraphIndex) -> None:
        self._index, tables = index, grammar.build_grammar()
        is_allowed = tables.next_states >= 0
        pushes = tables.stack_changes == StackChange.PUSH
        variants = [
            [
                is_allowed & ~(pushes & is_full) & ~(tables.needs_order & ~is_ordered)
                for is_ordered in np.array([False, True])
            ]
            for is_full in (False, True)
        ]
        # `[is_full, is_ordered, state, action]`
        self._masks = np.array(variants)[..., _SYMBOLS]
        self._is_source = np.array([state.phase is grammar.Phase.SOURCE for state in tables.states])
        self._moves = np.stack(
            [tables.next_states, tables.return_states, tables.stack_changes, tables.modules], -1
        )[:, _SYMBOLS]

    def start_states(self, context: QuestionContext, rows: tf.Tensor) -> ParseState:
        frames = np.full([grammar.MAX_DEPTH + 1, 3], -1, np.int32)
        frames[0] = 0
        count = tf.size(rows)
        return ParseState(
            tf.tile(frames[None], [count, 1, 1]),
            tf.zeros([count, tf.shape(context.domains)[1]], tf.bool),
            tf.zeros([count, MAX_ACTIONS, 2], tf.int32),
        )

    def compute_fits(
        self, context: QuestionContext, state: ParseState, rows: tf.Tensor
    ) -> tf.Tensor:
        """`Targets.fits` for the next action, `[hypothesis, action]`."""
        domains, is_available, is_source = gather_rows(context[:3], rows)
        states, contexts = state.states, state.contexts
        domain = tf.gather(domains, contexts, batch_dims=1)
        known_domain = tf.maximum(domain, 0)
        relation_fits = self._index.get_fits(known_domain[:, None], domains[:, FIRST_RELATION:])
        value_index = tf.clip_by_value(contexts - FIRST_VALUE, 0, MAX_VALUES - 1)
        own_levels = tf.gather_nd(context.value_relations, tf.stack([rows, value_index], 1))
        is_direct = (relation_fits > int(Fit.NONE)) & (relation_fits < int(Fit.PATH))
        own_fits = tf.where(
            own_levels > 0,
            own_levels + int(Fit.OWN_MINOR - 1),
            tf.where(is_direct, int(Fit.OWN_MISSING), relation_fits),
        )
        relation_fits = tf.where((contexts < FIRST_RELATION)[:, None], own_fits, relation_fits)
        at_source = tf.gather(self._is_source, states)[:, None]
        relation_fits = tf.where(at_source | (domain < 0)[:, None], int(Fit.ANY), relation_fits)
        relation_index = tf.maximum(contexts - FIRST_RELATION, 0)
        is_held = tf.gather_nd(context.is_held, tf.stack([rows, relation_index], 1))
        is_held &= (contexts >= FIRST_RELATION)[:, None] & ~at_source
        fits = tf.concat([tf.where(is_held, int(Fit.OWN_MAJOR), int(Fit.ANY)), relation_fits], 1)
        fits = tf.pad(fits, [[0, 0], [FIRST_VALUE, 0]], constant_values=int(Fit.ANY))

        is_full = tf.cast(state.frames[:, -1, 0] >= 0, tf.int32)
        is_ordered = tf.cast(self._index.is_ordered.gather(known_domain), tf.int32)
        masks = tf.gather_nd(self._masks, tf.stack([is_full, is_ordered, states], 1))
        is_allowed = masks[:, : tf.shape(fits)[1]] & tf.where(at_source, is_source, is_available)
        return tf.where(is_allowed & (fits > 0), tf.where(state.is_used, fits + FIT_COUNT, fits), 0)

    def advance_states(self, state: ParseState, actions: tf.Tensor) -> ParseState:
        frames = state.frames
        (states, contexts, members), parent = tf.unstack(frames[:, 0], 3, axis=1), frames[:, 1]
        moves = tf.gather_nd(self._moves, tf.stack([tf.maximum(states, 0), actions], 1))
        next_states, return_states, changes, modules = tf.unstack(moves, 4, axis=1)
        reversed_relations = FIRST_RELATION + tf.bitwise.bitwise_xor(actions - FIRST_RELATION, 1)
        is_hop, is_push = modules == int(Module.KEY_FILTER), changes == int(StackChange.PUSH)
        is_source = (modules == int(Module.KEY_FIND)) | (modules == int(Module.KEY_ALL))
        restarts = modules == int(Module.OTHERWISE)
        new_contexts = tf.where(restarts, parent[:, 2], tf.where(is_push, members, contexts))
        new_contexts = tf.where(
            is_hop, reversed_relations, tf.where(is_source, actions, new_contexts)
        )
        new_members = tf.where(is_hop | is_source | restarts, new_contexts, members)
        top = tf.stack([next_states, new_contexts, new_members], 1)
        # Closing a `GROUP` scope makes its values the set, and the former set their members.
        grouped = tf.stack([parent[:, 0], contexts, parent[:, 2]], 1)
        resumed = tf.where((modules == int(Module.GROUP))[:, None], grouped, parent)
        saved = tf.stack([return_states, contexts, members], 1)
        pool = tf.concat([tf.stack([top, saved, resumed, -tf.ones_like(top)], 1), frames], 1)
        outer = list(range(5, 5 + grammar.MAX_DEPTH))  # The positions of `frames[1:]` in `pool`.
        layouts = [[0, *outer], [0, 1, *outer[:-1]], [2, *outer[1:], 3]]
        return ParseState(
            tf.gather(pool, tf.gather(layouts, changes), batch_dims=1),
            state.is_used | (tf.range(tf.shape(state.is_used)[1]) == actions[:, None]),
            tf.concat([frames[:, :1, :2], state.history[:, :-1]], 1),
        )

    def replay_actions(
        self, context: QuestionContext, rows: tf.Tensor, actions: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The grammar's state and context `[layout, step, 2]`, and the fits `[layout, step,
        action]`, before each of `actions`. A layout is valid if each of its actions has a fit."""

        def run_step(state: ParseState, step_actions: tf.Tensor) -> ParseState:
            after = self.advance_states(state, step_actions)
            # An invalid action leads to state -1, and the layout stays where it was.
            frames = tf.where((after.states < 0)[:, None, None], state.frames, after.frames)
            return after._replace(frames=frames, history=state.history)

        start = self.start_states(context, rows)
        start = start._replace(history=start.history[:, :1])
        later = tf.scan(run_step, tf.transpose(actions), start)
        layout_count, step_count = tf.size(rows), tf.shape(actions)[1]
        order = tf.range(layout_count)[:, None] + layout_count * tf.range(step_count)

        def flatten_steps(first: tf.Tensor, rest: tf.Tensor) -> tf.Tensor:
            stacked = tf.concat(
                [first, tf.reshape(rest, tf.concat([[-1], tf.shape(first)[1:]], 0))], 0
            )
            return tf.gather(stacked, tf.reshape(order, [-1]))

        states = ParseState(*map(flatten_steps, start, later, strict=False))
        fits = self.compute_fits(context, states, tf.repeat(rows, step_count))
        shape = [layout_count, step_count]
        return tf.reshape(states.frames[:, 0, :2], [*shape, 2]), tf.reshape(fits, [*shape, -1])

    def assemble_programs(
        self, context: QuestionContext, rows: tf.Tensor, actions: tf.Tensor, frames: tf.Tensor
    ) -> Programs:
        """Inserts the implicit hops.

        Args:
            actions: Valid layouts, `[layout, step]`, padded with `END`.
            frames: The grammar's state and context before each action, `[layout, step, 2]`.
        """
        is_present = (
            tf.cumsum(tf.cast(actions == int(Keyword.END), tf.int32), 1, exclusive=True) == 0
        )
        indices = tf.where(is_present)
        layouts = tf.cast(indices[:, 0], tf.int32)
        actions, rows = tf.gather_nd(actions, indices), tf.gather(rows, layouts)
        states, contexts = tf.unstack(tf.gather_nd(frames, indices), 2, axis=1)
        modules = tf.gather_nd(self._moves[..., 3], tf.stack([states, actions], 1))
        domains, relations = (
            tf.maximum(tf.gather_nd(context.domains, tf.stack([rows, each], 1)), 0)
            for each in (contexts, actions)
        )
        own_cells = tf.stack([rows, contexts - FIRST_VALUE, actions - FIRST_RELATION], 1)
        is_hop, follows_value = modules == int(Module.KEY_FILTER), contexts < FIRST_RELATION
        own_cells = tf.where((is_hop & follows_value)[:, None], own_cells, 0)
        is_own = follows_value & (tf.gather_nd(context.value_relations, own_cells) > 0)
        path_lengths = self._index.get_fits(domains, relations) - int(Fit.PATH - 1)
        path_lengths = tf.where(is_hop & ~is_own, path_lengths, 0)

        operands = (
            tf.where(actions < FIRST_VALUE, actions, actions + rows * MAX_VALUES) - FIRST_CONSTANT
        )
        # Any other module's argument is the relation that reached its set, for a column's name.
        arguments = tf.where(
            actions >= FIRST_CONSTANT, operands, tf.bitwise.bitwise_xor(domains, 1)
        )
        all_arguments = [tf.where(actions >= FIRST_RELATION, relations, arguments)]
        for _ in range(MAX_PATH_LENGTH):
            all_arguments.insert(-1, self._index.get_first_hops(domains, relations))
            domains = tf.bitwise.bitwise_xor(all_arguments[-2], 1)
        hops = tf.where(
            tf.range(MAX_PATH_LENGTH) < path_lengths[:, None], int(Module.KEY_FILTER), -1
        )
        all_modules = tf.reshape(tf.concat([hops, modules[:, None]], 1), [-1])
        kept = find_true_indices(all_modules != grammar.NO_MODULE)
        modules, arguments = gather_rows(
            (all_modules, tf.reshape(tf.stack(all_arguments, 1), [-1])), kept
        )
        step_rows = tf.gather(layouts, kept // (MAX_PATH_LENGTH + 1))
        return Programs.from_steps(modules, arguments, step_rows, tf.shape(is_present)[0])


def order_history(actions: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
    """From the `history` of finished hypotheses to the `frames` that `assemble` takes."""
    last_steps = tf.reduce_sum(tf.cast(actions != int(Keyword.END), tf.int32), 1, keepdims=True)
    return tf.gather(
        history, tf.maximum(last_steps - tf.range(tf.shape(actions)[1]), 0), batch_dims=1
    )
