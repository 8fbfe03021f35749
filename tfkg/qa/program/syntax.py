"""Reads the text form of a layout, as an export prints it."""

import re
from collections.abc import Sequence

from tfkg.qa.program import modules
from tfkg.qa.program.actions import Action, Keyword, Layout, Relation, Value
from tfkg.qa.program.modules import Module

INVERSE_MARK = "^"
KEY_DESC = "_key_desc"
"""Ends a layout with the keys of its last hop. It is short for `_each`, that hop, and `_has`."""

_MODULES = {module.printed_name: module for module in Module}
_MODULE_PATTERN = re.compile(rf"(?:^|\s+)({'|'.join([*_MODULES, KEY_DESC])})(?=\(|\s|$)")


def parse_layout(text: str, item_names: Sequence[str]) -> Layout:
    """Converts postfix modules to the parser's actions.

    Raises:
        ValueError: With the cause, if `text` is not a layout over `item_names`.
    """
    leading, *parts = _MODULE_PATTERN.split(text.strip())
    if leading:
        raise ValueError(f"'{leading}' is not a module")
    for argument in parts[1::2]:
        if argument and not (argument.startswith("(") and argument.endswith(")")):
            raise ValueError(f"'{argument.strip()}' is not a module")
    stack: list[list[Action]] = []
    try:
        for name, argument in zip(parts[::2], parts[1::2], strict=True):
            if name == KEY_DESC:
                stack[-1][-1:] = [Keyword.HAS, stack[-1][-1], Keyword.CLOSE]
            else:
                _apply_module(stack, _MODULES[name], argument[1:-1], item_names)
        # `_and` or `_or` may follow three chains, and then joins them all.
        joins = [_MODULES[name] for name in parts[::2] if name in ("_and", "_or")]
        if len(stack) == 2 and len(joins) == 1:
            split = stack[1].index(Keyword.from_module(joins[0]))
            chain = [stack[1][split], *stack[0], Keyword.CLOSE]
            stack = [stack[1][:split] + chain + stack[1][split:]]
        (actions,) = stack
    except (IndexError, ValueError) as error:
        if isinstance(error, _UnknownRelationError):
            raise
        raise ValueError("the modules do not leave exactly one set") from None
    return tuple(actions)


class _UnknownRelationError(ValueError):
    pass


def _apply_module(
    stack: list[list[Action]], module: Module, argument: str, item_names: Sequence[str]
) -> None:
    match module:
        case Module.VAL_DESC:
            pass
        case Module.KEY_FIND | Module.VALUE:
            stack.append([Value(argument)])
        case Module.KEY_ALL:
            stack.append([_parse_relation(argument, item_names)])
        case Module.KEY_FILTER:
            stack[-1].append(_parse_relation(argument, item_names))
        case Module.EACH | Module.EACH_GROUP:
            stack.append([])
        case _ if module in modules.RELATIVE_SCOPES or module in modules.SET_OPERATIONS:
            scope = stack.pop()
            stack[-1] += [Keyword.from_module(module), *scope, Keyword.CLOSE]
        case _ if modules.STACK_EFFECTS[module] < 0:
            operand = stack.pop()
            if len(operand) > 1 or isinstance(operand[0], Relation):
                operand = [Keyword.SUBQUERY, *operand, Keyword.CLOSE]
            stack[-1] += [*operand, Keyword.from_module(module)]
        case _:
            stack[-1].append(Keyword.from_module(module))


def _parse_relation(text: str, item_names: Sequence[str]) -> Relation:
    name = text if text in item_names else text.removeprefix(INVERSE_MARK)
    if name not in item_names:
        raise _UnknownRelationError(f"the graph has no relation ({text})")
    return Relation(2 * item_names.index(name) + (name != text))
