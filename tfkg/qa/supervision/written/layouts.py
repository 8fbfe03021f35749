"""Fills a written question's placeholders from a graph, and translates its layout to actions."""

import random
import re

from tfkg.qa.execution.schema import Schema
from tfkg.qa.program.actions import Action, Keyword, Layout, Relation, Value, wrap_scope
from tfkg.qa.supervision.written.question_files import KEYWORDS, PLACEHOLDER, SCOPES, QuestionFile
from tfkg.qa.supervision.written.random_graphs import RandomGraph

_SOURCE_SCOPES = (Keyword.SUBQUERY, Keyword.AND, Keyword.OR, Keyword.EXCEPT)


def fill_question(
    file: QuestionFile, graph: RandomGraph, question: str, tokens: list[str], rng: random.Random
) -> tuple[str, list[Layout]]:
    """The question, and its layout with and without the hops that the assembler would insert.

    There is no layout if the graph has no types, and the question needs one.
    """
    items, values, uses_brackets = graph.items, {}, rng.random() < 0.08
    actions: list[Action] = []
    source_types: dict[int, str] = {}

    def find_relation(token: str) -> int | None:
        is_relation = token.lstrip("^") in file.relations
        return items[token.lstrip("^")] ^ token.startswith("^") if is_relation else None

    for position, token in enumerate(tokens):
        is_source = not actions or actions[-1] in _SOURCE_SCOPES
        later = (find_relation(each) for each in tokens[position + 1 : position + 3])
        next_relation = next((each for each in later if each is not None), None)
        if match := PLACEHOLDER.fullmatch(token):
            key, kind = match[1], file.types.get(match[1])
            if kind and not kind.has_names:
                key = f"#{key}"
            if token not in values:
                previous = None if is_source else find_relation(tokens[position - 1])
                relation = next_relation if previous is None else previous ^ 1
                subjects = () if relation is None else graph.subjects.get(relation, ())
                names = [x for x in graph.entities[key] if x in subjects]
                name = rng.choice(names if names and rng.random() < 0.95 else graph.entities[key])
                is_person = kind.has_people if kind else file.relations[key].objects == ["person"]
                values[token], text = _type_name(name, is_person, rng)
                is_marked = uses_brackets and key[0] != "#" and text == name
                question = question.replace(token, f"[{text}]" if is_marked else text)
            if key[0] == "#":
                number: list[Action] = [Relation(items[key]), values[token], Keyword.EQUAL]
                row = [Relation(items.get(key[1:], items[key])), *wrap_scope(Keyword.HAS, *number)]
                actions += row if is_source else number[:2]
                continue
            source_types[len(actions)] = key
            actions.append(values[token])
        elif token in file.types:
            # Without types, a kind is the subjects of the relation that the layout uses next.
            keeps_all = tokens[position + 1 : position + 2] == ["lacks("]
            item = items.get(token, None if keeps_all else next_relation)
            if item is None or not (is_source or token in items):
                return question, []
            actions.append(Relation(item))
        elif (relation := find_relation(token)) is not None:
            actions.append(Relation(relation))
        else:
            actions.append((KEYWORDS | SCOPES).get(token) or Value(token.strip('"')))
        if token == "?":
            break
    domains = {position: items.get(key) for position, key in source_types.items() if key.istitle()}
    return question, list(
        {_shorten_paths(actions, domains, graph.index.schema): 0, tuple(actions): 0}
    )


def _type_name(name: str, is_person: bool, rng: random.Random) -> tuple[Value, str]:
    """The value, and the text as a user may type it: a person also by surname."""
    if is_person and re.fullmatch(r"\w+( \w+\.?)? \w{4,}", name) and rng.random() < 0.15:
        surname = name.split()[-1]
        return Value(surname, True), rng.choice(["", "", "", "Mr. ", "Ms. ", "Dr. "]) + surname
    return Value(name), name


def _shorten_paths(actions: list[Action], domains: dict[int, int | None], schema: Schema) -> Layout:
    """`domains` has the type of the name at each position, if it has one."""
    output: list[Action] = []
    path: list[int] = []
    stack: list[tuple[int | None, bool]] = []
    domain: int | None = None
    for position, action in enumerate([*actions, Keyword.END]):
        is_source = not position or actions[position - 1] in _SOURCE_SCOPES
        if isinstance(action, Relation) and not is_source and domain is not None:
            path.append(action.directed)
            continue
        if path and domain is not None:
            output += map(Relation, schema.shorten_path(domain, path))
            domain, path = path[-1] ^ 1, []
        output.append(action)
        match action:
            case Relation(directed):
                domain = directed if is_source else directed ^ 1
            case Value() if is_source:
                domain = domains.get(position)
            case Keyword.OTHERWISE:
                domain = stack[-1][0]
            case Keyword.CLOSE:
                outer_domain, is_group = stack.pop()
                domain = None if is_group else outer_domain
            case Keyword() if action in SCOPES.values():
                stack.append((domain, action is Keyword.GROUP))
    return tuple(output[:-1])
