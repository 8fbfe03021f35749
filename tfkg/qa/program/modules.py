"""The modules that the executor runs, in postfix order, on a stack of sets."""

import enum


class Module(enum.IntEnum):
    """A module's printed name is `_` and its name in lower case.

    `top` is the top set of the stack and `parent` the set beneath it. After `EACH`, `top` holds one
    set for each member of `parent`, and later modules work on each of those sets separately.
    """

    VAL_DESC = 0  # Ends the layout. The answer is `top`, or the columns if there are any.
    KEY_FIND = enum.auto()  # Pushes the entities that a name refers to.
    KEY_ALL = enum.auto()  # Pushes every entity of a type, or every subject of a relation.
    VALUE = enum.auto()  # Pushes a name, number, date or text as an operand.
    KEY_FILTER = enum.auto()  # Replaces `top` by its objects under a relation; or keeps one type.
    DROP_TOPIC = enum.auto()  # Removes the entities that the layout started from.
    EACH = enum.auto()  # Pushes each member of `top` as a set of its own.
    EACH_GROUP = enum.auto()  # Pushes the members of each group in `top`.
    OTHERWISE = enum.auto()  # Starts an alternative condition on `parent`.
    HAS = enum.auto()  # Keeps the members of `parent` whose set is not empty.
    LACKS = enum.auto()  # Keeps those whose set is empty.
    ARGMAX = enum.auto()  # Keeps those whose set has the greatest value, with every tie.
    ARGMIN = enum.auto()
    SORT_ASCENDING = enum.auto()  # Orders `parent` by the values in its members' sets.
    SORT_DESCENDING = enum.auto()
    GROUP = enum.auto()  # Replaces `parent` by one group for each value in its members' sets.
    GROUP_ALL = enum.auto()  # Replaces `top` by one group of all its members.
    COLUMN = enum.auto()  # Outputs the sets of `parent`'s members as a column.
    KEY_COLUMN = enum.auto()  # Outputs the members of `top` as a column.
    AND = enum.auto()  # Replaces `parent` and `top` by their intersection.
    OR = enum.auto()
    EXCEPT = enum.auto()
    EQUAL = enum.auto()  # Keeps the members of `parent` that compare so with the operand `top`.
    LESS = enum.auto()
    GREATER = enum.auto()
    AT_MOST = enum.auto()
    AT_LEAST = enum.auto()
    CONTAINS = enum.auto()
    STARTS_WITH = enum.auto()
    ENDS_WITH = enum.auto()
    LIMIT = enum.auto()  # Keeps as many of `parent`'s first members as the operand says.
    COUNT = enum.auto()  # Replaces each set by one value.
    SUM = enum.auto()
    MEAN = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()
    EXISTS = enum.auto()

    @property
    def printed_name(self) -> str:
        return f"_{self.name.lower()}"


def select_modules(first: Module, last: Module) -> tuple[Module, ...]:
    """The modules from `first` to `last`, inclusive."""
    return tuple(map(Module, range(first, last + 1)))


SET_OPERATIONS = select_modules(Module.AND, Module.EXCEPT)
COMPARISONS = select_modules(Module.EQUAL, Module.AT_LEAST)
TEXT_MATCHES = select_modules(Module.CONTAINS, Module.ENDS_WITH)
AGGREGATES = select_modules(Module.COUNT, Module.EXISTS)
SORTS = (Module.SORT_ASCENDING, Module.SORT_DESCENDING)
RELATIVE_SCOPES = (*select_modules(Module.HAS, Module.GROUP), Module.COLUMN)
"""The modules that consume what `EACH` pushed."""

STACK_EFFECTS = dict.fromkeys(Module, 0)
"""The change that each module makes to the depth of the stack."""
STACK_EFFECTS |= dict.fromkeys(
    (Module.KEY_FIND, Module.KEY_ALL, Module.VALUE, Module.EACH, Module.EACH_GROUP), 1
)
STACK_EFFECTS |= dict.fromkeys(
    (*RELATIVE_SCOPES, *SET_OPERATIONS, *COMPARISONS, *TEXT_MATCHES, Module.LIMIT), -1
)
