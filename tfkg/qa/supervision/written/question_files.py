"""Reads and type-checks the files in `assets/questions`, whose format its README gives."""

import dataclasses
import re
from pathlib import Path

from tfkg.qa.program import grammar
from tfkg.qa.program.actions import Keyword

QUESTION_DIRECTORY = Path(__file__).parents[2] / "assets" / "questions"
PLACEHOLDER = re.compile(r"\{([A-Za-z]+)\d?\}")
NAME_SORTS, ORDERED_SORTS = ("name", "person", "code"), ("number", "year", "date")
CATEGORY = "category"
KEYWORDS = {each.name.lower(): each for each in Keyword if each >= Keyword.CONTAINS} | {
    "?": Keyword.REFUSE,
    ")": Keyword.CLOSE,
    "=": Keyword.EQUAL,
    "<": Keyword.LESS,
    ">": Keyword.GREATER,
    "<=": Keyword.AT_MOST,
    ">=": Keyword.AT_LEAST,
    "starts": Keyword.STARTS_WITH,
    "ends": Keyword.ENDS_WITH,
    "else": Keyword.OTHERWISE,
    "others": Keyword.DROP_TOPIC,
    "key": Keyword.KEY_COLUMN,
}
SCOPES = {
    f"{name}(": Keyword[name.upper()]
    for name in ("has", "lacks", "argmax", "argmin", "group", "column", "and", "or", "except")
} | {"of(": Keyword.SUBQUERY, "asc(": Keyword.SORT_ASCENDING, "desc(": Keyword.SORT_DESCENDING}
_TOKEN = re.compile(r'"[^"]*"|\w+\(|\)|[^\s)]+')


@dataclasses.dataclass(frozen=True)
class TypeDefinition:
    names: list[str]
    has_people: bool
    has_names: bool


@dataclasses.dataclass(frozen=True)
class RelationDefinition:
    subjects: list[str]
    """Keys of types."""
    objects: list[str]
    """Keys of types, or one sort of literal."""
    values: list[str]
    """A category's values, or a number's two bounds."""
    has_several_objects: bool
    names: list[str]


@dataclasses.dataclass(frozen=True)
class QuestionFile:
    types: dict[str, TypeDefinition]
    relations: dict[str, RelationDefinition]
    questions: list[tuple[str, list[str]]]
    """Each question, and the tokens of its layout."""
    errors: list[str]
    """The lines that are malformed or ill-typed, and so are not in `questions`."""


def read_question_file(path: Path) -> QuestionFile:
    file = QuestionFile({}, {}, [], [])
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        try:
            if "=>" in line:
                question, layout = map(str.strip, line.rsplit("=>", 1))
                _check_layout(file, question, tokens := _TOKEN.findall(layout))
                file.questions.append((question, tokens))
            elif line.strip():
                _add_definition(file, line)
        except ValueError as error:
            file.errors.append(f"{path.name}:{number}: {error}: {line.strip()}")
    known = {*file.types, *NAME_SORTS, *ORDERED_SORTS, CATEGORY}
    file.errors.extend(
        f"{path.name}: the relation {key} has unknown objects"
        for key, relation in file.relations.items()
        if not known.issuperset(relation.objects)
    )
    return file


def _add_definition(file: QuestionFile, line: str) -> None:
    if match := re.fullmatch(r"([A-Z][A-Za-z]*) *([@#]?) *: (.+)", line):
        key, mark, names = match.groups()
        file.types[key] = TypeDefinition(names.split("; "), mark == "@", mark != "#")
        return
    if not (match := re.fullmatch(r" +([a-z]\w*) (.+?) ?(\*?): (.+)", line)):
        raise ValueError("not a type, a relation or a question")
    key, objects, star, names = match.groups()
    values = []
    if objects.startswith("{"):
        objects, values = CATEGORY, objects[1:-1].split(", ")
    elif ".." in objects:
        objects, values = "number", objects.split("..")
    new = RelationDefinition([], objects.split("|"), values, bool(star), names.split("; "))
    if key in KEYWORDS or file.relations.setdefault(key, new).objects != new.objects:
        raise ValueError(f"the key {key} is reserved or has other objects")
    file.relations[key].subjects.append(list(file.types)[-1])


def _check_layout(file: QuestionFile, question: str, tokens: list[str]) -> None:
    """Runs the parser's grammar, and tracks the types or the literals that each set may hold."""
    tables, state, sorts, members = grammar.build_grammar(), 0, set[str](), set[str]()
    stack: list[tuple[int, set[str], set[str], str]] = []
    for position, token in enumerate([*tokens, ""]):
        is_source = tables.states[state].phase is grammar.Phase.SOURCE
        symbol: int | None = (KEYWORDS | SCOPES | {"": Keyword.END}).get(token)
        if token in SCOPES:
            stack.append((int(tables.return_states[state, symbol]), sorts, members, token))
            sorts = members
        elif symbol is Keyword.REFUSE:
            return
        elif symbol is Keyword.OTHERWISE and stack:
            sorts = members = stack[-1][2]
        elif token in file.types or token.lstrip("^") in file.relations:
            symbol = grammar.RELATION
            sorts = members = _follow_item(file, token, None if is_source else sorts)
        elif symbol is None:
            symbol, found = grammar.VALUE, _find_value_sorts(file, question, token)
            if is_source:
                sorts = members = found
            elif tokens[position + 1 : position + 2] == ["="] and found and not found & sorts:
                raise ValueError(f"{token} cannot equal {sorted(sorts)}")
        if tables.next_states[state, symbol] < 0 or len(stack) > grammar.MAX_DEPTH:
            raise ValueError(f"the grammar does not allow {token or 'the end'} at {position + 1}")
        state = int(tables.next_states[state, symbol])
        if symbol is Keyword.CLOSE:
            state, outer_sorts, members, opener = stack.pop()
            sorts = sorts if opener == "group(" else outer_sorts
    if missing := {each[0] for each in PLACEHOLDER.finditer(question)}.difference(tokens):
        raise ValueError(f"the layout does not use {min(missing)}")


def _follow_item(file: QuestionFile, token: str, sorts: set[str] | None) -> set[str]:
    """The sorts after a hop or a type filter from `sorts`, or from everything if that is None."""
    sources = targets = {token}
    if relation := file.relations.get(token.lstrip("^")):
        sources, targets = set(relation.subjects), set(relation.objects)
        if token.startswith("^"):
            sources, targets = targets, sources
        if sorts is None:
            raise ValueError("a layout starts from a type or a value")
    if sorts is not None and not sorts & sources:
        raise ValueError(f"{token} does not apply to {sorted(sorts)}")
    return targets


def _find_value_sorts(file: QuestionFile, question: str, token: str) -> set[str]:
    """The sorts that a value may have, or none for a literal that is typed in `question`."""
    text = token.strip('"')
    if match := PLACEHOLDER.fullmatch(token):
        relation = file.relations.get(match[1])
        if token in question and match[1] in file.types:
            return {match[1]}
        if token in question and relation and relation.objects[0] in NAME_SORTS:
            return set(relation.objects)
        raise ValueError(f"{token} is not in the question, or is no type or relation to names")
    if token != text and any(
        each.objects == [CATEGORY] and text in each.values for each in file.relations.values()
    ):
        return {CATEGORY}
    if (token.isdecimal() and int(token) <= 12) or (not token.isalpha() and text in question):
        return set()
    raise ValueError(f"{token} is no key, no category, and no literal in the question")
