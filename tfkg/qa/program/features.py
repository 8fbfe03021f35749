"""The network's inputs: integer arrays that describe a question, its values and a schema."""

import enum
from typing import Any, NamedTuple

MAX_ITEMS = 64
"""A larger schema is pruned to this many items for each question."""
WORD_PIECES, NAME_PIECES, OWNER_PIECES = 4, 5, 3
"""The number of word pieces kept for a word, for an item's name and for its subjects' type."""
MAX_PATH_LENGTH = 4
"""The maximum number of hops that the assembler inserts before a relation."""


class Fit(enum.IntEnum):
    """How a directed relation or a value fits the current set. It is an input of the decoder."""

    NONE = 0  # The action is masked.
    ANY = enum.auto()  # There is no set yet, or the action is a keyword.
    DISJOINT = enum.auto()  # In the set's class, but no entity is in both domains.
    FEW = enum.auto()  # Under 10% of the set's domain has the relation.
    SOME = enum.auto()  # Under 60% does.
    MOST = enum.auto()
    OWN_MINOR = enum.auto()  # The named entity has the relation, with a minority of its facts.
    OWN_MAJOR = enum.auto()
    OWN_MISSING = enum.auto()  # Entities like the named one have the relation, but it does not.
    PATH = enum.auto()  # `PATH + n - 1` is reachable through an implicit path of n hops.


FIT_COUNT = Fit.PATH + MAX_PATH_LENGTH


class WordFlag(enum.IntFlag):
    IS_PRESENT = enum.auto()
    IS_CAPITALIZED = enum.auto()
    HAS_DIGIT = enum.auto()
    IS_BRACKETED = enum.auto()
    HAS_SEVERAL_PIECES = enum.auto()


class ValueFlag(enum.IntFlag):
    IS_PRESENT = enum.auto()
    IS_NAME = enum.auto()
    IS_PARTIAL_NAME = enum.auto()
    IS_NUMBER = enum.auto()
    IS_YEAR = enum.auto()
    IS_DATE = enum.auto()
    IS_BRACKETED = enum.auto()
    IS_QUOTED = enum.auto()
    IS_CAPITALIZED = enum.auto()
    IS_NESTED = enum.auto()  # The span lies inside a longer name, number or date.
    HAS_SEVERAL_WORDS = enum.auto()
    IS_CATEGORY = enum.auto()  # A common value of a relation, not typed in the question.
    IS_SIMILAR = enum.auto()  # A category whose vector is near a word's.
    IS_VERY_SIMILAR = enum.auto()


class ItemFlag(enum.IntFlag):
    IS_PRESENT = enum.auto()
    IS_TYPE = enum.auto()
    HAS_NUMBERS = enum.auto()
    HAS_YEARS = enum.auto()
    HAS_DATES = enum.auto()
    HAS_ENTITIES = enum.auto()  # Its objects are subjects of other relations.
    JOINS_ONE_CLASS = enum.auto()
    HAS_ONE_OBJECT = enum.auto()  # For each subject.
    HAS_ONE_SUBJECT = enum.auto()  # For each object.
    HAS_FEW_OBJECTS = enum.auto()


class Features(NamedTuple):
    """NumPy arrays or tensors, padded with zeros."""

    word_pieces: Any
    """`[batch, word, WORD_PIECES]`."""
    word_flags: Any
    """`[batch, word]`."""
    value_spans: Any
    """The first word and the word after the last, `[batch, value, 2]`."""
    value_pieces: Any
    """`[batch, value, WORD_PIECES]`, for a category."""
    value_flags: Any
    value_relations: Any
    """`[batch, value, directed item]`: 1 if the value's entities have that relation, and 2 if it
    is among those with the most of their facts."""
    item_pieces: Any
    """`[batch, item, NAME_PIECES + OWNER_PIECES]`."""
    item_flags: Any
    item_classes: Any
    """The classes of the subjects and of the objects, `[batch, item, 2]`."""


class Targets(NamedTuple):
    """Action sequences with the decoder's inputs, `[batch, layout, step]`, padded with zeros."""

    actions: Any
    states: Any
    """The grammar's state before each action."""
    contexts: Any
    """The id of the action that gives the current set's domain."""
    fits: Any
    """`[batch, layout, step, action]`: a `Fit`, plus `FIT_COUNT` if the action was used before."""
