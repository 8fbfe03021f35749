"""The pushdown automaton that accepts the well-typed action sequences, as lookup tables."""

import dataclasses
import enum
import functools
from typing import NamedTuple

import numpy as np

from tfkg.qa.program import modules
from tfkg.qa.program.actions import Keyword
from tfkg.qa.program.modules import Module

MAX_DEPTH = 4
"""The maximum number of open scopes."""
CONSTANT, VALUE, RELATION = range(len(Keyword), len(Keyword) + 3)
"""The input symbols that follow the keywords."""
NO_MODULE = -1


class StackChange(enum.IntEnum):
    NONE = 0
    PUSH = enum.auto()
    POP = enum.auto()


class Phase(enum.Enum):
    SOURCE = "expects the first set"
    FOUND = "holds a named entity, which is not yet an answer"
    SET = "holds a set"
    HOPPED = "holds a set that a hop has just reached"
    GROUPS = "holds groups"
    SCALAR = "holds an aggregate"
    TRUTH = "holds yes or no"
    GROUPS_OPERAND = "holds groups and an operand, and expects a limit"
    SET_OPERAND = "holds a set and an operand, and expects an operator"
    SCALAR_OPERAND = "holds an aggregate and an operand, and expects an operator"
    COLUMNS = "has output a column of a set"
    GROUP_COLUMNS = "outputs columns of groups"


class State(NamedTuple):
    scope: Module
    """The module that closes the innermost scope: `VAL_DESC` at the top, `VALUE` in a subquery."""
    phase: Phase


class Transition(NamedTuple):
    state: State
    module: int = NO_MODULE
    return_phase: Phase | None = None
    """For an action that opens a scope, the outer scope's phase once it closes."""


@dataclasses.dataclass(frozen=True)
class Grammar:
    """Tables indexed by `[state, symbol]`. State 0 is the start."""

    states: list[State]
    next_states: np.ndarray
    """-1 where the symbol is not allowed."""
    return_states: np.ndarray
    """The state that a `PUSH` saves, for its `POP` to resume."""
    stack_changes: np.ndarray
    modules: np.ndarray
    """The module that the action assembles to, or `NO_MODULE`."""
    needs_order: np.ndarray
    """Whether the action applies only to a set of numbers or dates."""


@functools.cache
def build_grammar() -> Grammar:
    states = [State(Module.VAL_DESC, Phase.SOURCE)]

    def get_index(state: State) -> int:
        if state not in states:
            states.append(state)
        return states.index(state)

    ordering = (Module.SUM, Module.MEAN, *modules.COMPARISONS[1:])
    rows = []
    for state in states:  # `get_index` appends the states that it discovers.
        row = np.tile([-1, 0, StackChange.NONE, NO_MODULE, False], [RELATION + 1, 1])
        for symbol, (target, module, return_phase) in _list_transitions(state).items():
            change = StackChange.PUSH if return_phase else StackChange.NONE
            row[symbol] = (
                get_index(target),
                get_index(state._replace(phase=return_phase)) if return_phase else 0,
                StackChange.POP if symbol == Keyword.CLOSE else change,
                module,
                module in ordering and state.phase is not Phase.SCALAR_OPERAND,
            )
        rows.append(row)
    *tables, needs_order = np.moveaxis(np.array(rows, np.int32), -1, 0)
    return Grammar(states, *tables, needs_order.astype(bool))  # type: ignore[call-arg]


def _list_transitions(state: State) -> dict[int, Transition]:
    scope, phase = state
    is_top, is_relative = scope is Module.VAL_DESC, scope in modules.RELATIVE_SCOPES
    has_groups = phase in (Phase.GROUPS, Phase.GROUP_COLUMNS)
    transitions: dict[int, Transition] = {}

    def add_transition(symbol: int, target: Phase, module: int) -> None:
        transitions[symbol] = Transition(State(scope, target), module)

    def allow_modules(target: Phase, *allowed: Module) -> None:
        for module in allowed:
            add_transition(Keyword.from_module(module), target, module)

    def allow_scopes(return_phase: Phase, *closers: Module) -> None:
        for closer in closers:
            if closer in modules.RELATIVE_SCOPES:
                opener = Module.EACH_GROUP if has_groups else Module.EACH
                transition = Transition(State(closer, Phase.SET), opener, return_phase)
            else:
                transition = Transition(State(closer, Phase.SOURCE), NO_MODULE, return_phase)
            symbol = Keyword.SUBQUERY if closer is Module.VALUE else Keyword.from_module(closer)
            transitions[symbol] = transition

    def allow_operand(target: Phase) -> None:
        add_transition(CONSTANT, target, Module.VALUE)
        add_transition(VALUE, target, Module.VALUE)
        allow_scopes(target, Module.VALUE)

    def allow_columns() -> None:
        target = Phase.GROUP_COLUMNS if has_groups else Phase.COLUMNS
        allow_scopes(target, Module.COLUMN)
        allow_modules(target, Module.KEY_COLUMN)

    add_transition(Keyword.REFUSE, phase, NO_MODULE)
    match phase:
        case Phase.SOURCE:
            add_transition(VALUE, Phase.FOUND, Module.KEY_FIND)
            add_transition(RELATION, Phase.SET, Module.KEY_ALL)
            return transitions
        case Phase.SET_OPERAND:
            allow_modules(Phase.SET, *modules.COMPARISONS, *modules.TEXT_MATCHES)
            if not is_relative:
                allow_modules(Phase.SET, Module.LIMIT)
            return transitions
        case Phase.SCALAR_OPERAND:
            allow_modules(Phase.SCALAR, *modules.COMPARISONS)
            return transitions
        case Phase.GROUPS_OPERAND:
            allow_modules(Phase.GROUPS, Module.LIMIT)
            return transitions
        case Phase.TRUTH:
            pass
        case Phase.SCALAR:
            allow_operand(Phase.SCALAR_OPERAND)
        case Phase.COLUMNS | Phase.GROUP_COLUMNS:
            allow_columns()
        case _:
            same = Phase.GROUPS if has_groups else Phase.SET
            add_transition(RELATION, Phase.HOPPED, Module.KEY_FILTER)
            allow_operand(Phase.GROUPS_OPERAND if has_groups else Phase.SET_OPERAND)
            allow_scopes(same, Module.HAS, Module.LACKS, Module.ARGMAX, Module.ARGMIN)
            allow_modules(Phase.SCALAR, *modules.AGGREGATES[:-1])
            if phase is Phase.HOPPED:
                allow_modules(Phase.SET, Module.DROP_TOPIC)
            if not is_relative:
                allow_scopes(same, *modules.SORTS)
                allow_scopes(Phase.SET, *modules.SET_OPERATIONS)
            if not is_relative and not has_groups:
                allow_scopes(Phase.GROUPS, Module.GROUP)
            if is_top:
                allow_columns()
            if is_top and not has_groups:
                allow_modules(Phase.GROUP_COLUMNS, Module.GROUP_ALL)
            if is_top and phase is not Phase.FOUND:
                allow_modules(Phase.TRUTH, Module.EXISTS)
    if scope in (Module.HAS, Module.LACKS):
        allow_modules(Phase.SET, Module.OTHERWISE)
    if not is_top:
        add_transition(Keyword.CLOSE, phase, NO_MODULE if scope is Module.VALUE else scope)
    elif phase is not Phase.FOUND:
        add_transition(Keyword.END, phase, Module.VAL_DESC)
    return transitions
