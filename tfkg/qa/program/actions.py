"""The parser's output language.

A layout is a tree. The parser writes it as a sequence of actions, in which a scope starts with the
keyword of the module that ends it, and ends with `CLOSE`. It names only the relations that the
question speaks of; the assembler adds the hops between them.

    Hanson  ^directed_by  HAS  release_year  2000  LESS  CLOSE  END
"""

import dataclasses
import enum
from collections.abc import Sequence

from tfkg.qa.program.modules import Module

MAX_ACTIONS = 32
MAX_CONSTANT = 12
"""The parser writes the integers up to this one by itself, as for "two" or "twice"."""


class Keyword(enum.IntEnum):
    """A keyword that has a module's name stands for that module."""

    END = 0
    REFUSE = enum.auto()  # The schema cannot express the rest of the question.
    CLOSE = enum.auto()
    SUBQUERY = enum.auto()  # Opens a scope whose result is the operand of a comparison.
    DROP_TOPIC = enum.auto()
    OTHERWISE = enum.auto()
    HAS = enum.auto()
    LACKS = enum.auto()
    ARGMAX = enum.auto()
    ARGMIN = enum.auto()
    SORT_ASCENDING = enum.auto()
    SORT_DESCENDING = enum.auto()
    GROUP = enum.auto()
    GROUP_ALL = enum.auto()
    COLUMN = enum.auto()
    KEY_COLUMN = enum.auto()
    AND = enum.auto()
    OR = enum.auto()
    EXCEPT = enum.auto()
    EQUAL = enum.auto()
    LESS = enum.auto()
    GREATER = enum.auto()
    AT_MOST = enum.auto()
    AT_LEAST = enum.auto()
    CONTAINS = enum.auto()
    STARTS_WITH = enum.auto()
    ENDS_WITH = enum.auto()
    LIMIT = enum.auto()
    COUNT = enum.auto()
    SUM = enum.auto()
    MEAN = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()
    EXISTS = enum.auto()

    @classmethod
    def from_module(cls, module: Module) -> Keyword:
        return cls[module.name]


@dataclasses.dataclass(frozen=True, slots=True)
class Relation:
    """A directed relation: `2 * item` from subject to object, `2 * item + 1` backwards.

    An item is a relation of the graph or a type. A type relates each of its entities to itself.
    """

    directed: int


@dataclasses.dataclass(frozen=True, slots=True)
class Value:
    """A name, number, date or text in the question."""

    text: str
    is_partial: bool = False
    """Whether `text` is only a part of the entity's name."""


type Action = Keyword | Relation | Value
type Layout = tuple[Action, ...]

FIRST_CONSTANT = len(Keyword)
FIRST_VALUE = FIRST_CONSTANT + MAX_CONSTANT + 1
MAX_VALUES = 10
FIRST_RELATION = FIRST_VALUE + MAX_VALUES
"""Action ids are the keywords, the constants, the question's values, then its directed items."""


def wrap_scope(keyword: Keyword, *actions: Action) -> list[Action]:
    return [keyword, *actions, Keyword.CLOSE]


def reverse_path(path: Sequence[int]) -> list[int]:
    """The directed relations that lead back along `path`."""
    return [relation ^ 1 for relation in reversed(path)]
