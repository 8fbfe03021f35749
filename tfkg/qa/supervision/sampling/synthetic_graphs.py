"""Builds random graphs, with wordings, from outlines of schemas."""

import dataclasses
import datetime
import random
import re
from collections.abc import Sequence
from pathlib import Path

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.supervision.sampling.wordings import Predicate, Wording, inflect_noun
from tfkg.text.database import TYPE_RELATION
from tfkg.text.graphs import Graph

SCHEMA_FILE = Path(__file__).parents[2] / "assets" / "training_schemas.txt"
ENTITIES_PER_KIND = 24
SEPARATORS = ("_", "_", " ", "camel")
PERSON, NAME, TEXT, NUMBER, YEAR, DATE = "person", "name", "text", "number", "year", "date"


@dataclasses.dataclass(frozen=True)
class Kind:
    nouns: tuple[str, ...]
    has_people: bool = False


@dataclasses.dataclass
class Outline:
    """A relation, before it has a name and facts."""

    subjects: Kind
    objects: Kind | str
    """A kind, or the sort of literal."""
    has_several_objects: bool
    forward: Wording = dataclasses.field(default_factory=Wording)
    backward: Wording = dataclasses.field(default_factory=Wording)
    names: list[tuple[str, bool]] = dataclasses.field(default_factory=list)
    """Phrases that may name the relation, and whether each names its inverse."""


@dataclasses.dataclass(frozen=True)
class NamePool:
    people: list[str]
    things: list[str]
    categories: list[str]
    common_words: list[str]
    """Words of questions. Some become entities, as tags do, so that not every match is a name."""


def read_outlines() -> list[list[Outline]]:
    """The relations of each schema in `SCHEMA_FILE`."""
    text = re.sub(r"(?m)^#.*\n", "", SCHEMA_FILE.read_text("utf-8"))
    return [_parse_schema(block.splitlines()) for block in text.strip().split("\n\n")]


def build_random_graph(
    outlines: Sequence[Outline], pool: NamePool, rng: random.Random, has_cycles: bool = False
) -> tuple[GraphIndex, list[Wording]]:
    """A graph in a random naming style: plain or typed, or with relations named as columns.

    With `has_cycles`, each subject of a relation within one kind is also an object of it, so that
    the facts give no hint of a question's direction.
    """
    style = rng.choices(["plain", "typed", "tables"], [4, 4, 2])[0]
    separator = rng.choice(SEPARATORS)
    kinds = dict.fromkeys(
        end for each in outlines for end in (each.subjects, each.objects) if isinstance(end, Kind)
    )
    entities = {
        kind: rng.sample(pool.people if kind.has_people else pool.things, ENTITIES_PER_KIND)
        for kind in kinds
    }
    type_names = {
        kind: inflect_noun(rng.choice(kind.nouns), style == "tables" and rng.random() < 0.5)
        for kind in kinds
        if kind.nouns
    }
    facts, wordings = [], {}
    for outline in outlines:
        name, is_inverse = rng.choice(outline.names)
        if is_inverse and (isinstance(outline.objects, str) or rng.random() < 0.3):
            name, is_inverse = next((each for each in outline.names if not each[1]), (name, True))
        name = spell_identifier(name, separator)
        owner = outline.objects if is_inverse else outline.subjects
        if style == "tables" and owner in type_names:
            name = f"{type_names[owner]}.{name}"
        if name in wordings or name == TYPE_RELATION:
            continue
        forward, backward = (
            dataclasses.replace(wording, kinds=list(kind.nouns), has_people=kind.has_people)
            if isinstance(kind, Kind)
            else wording
            for wording, kind in (
                (outline.forward, outline.subjects),
                (outline.backward, outline.objects),
            )
        )
        wordings[name] = (backward, forward) if is_inverse else (forward, backward)
        objects = (
            entities[outline.objects]
            if isinstance(outline.objects, Kind)
            else draw_literals(outline.objects, pool, rng)
        )
        subjects = entities[outline.subjects]
        if style == "typed" and rng.random() < 0.4:  # Several types share the relation.
            subjects = subjects + rng.choice(list(entities.values()))
        if style == "typed" and isinstance(outline.objects, Kind) and rng.random() < 0.25:
            objects = objects + rng.choice(list(entities.values()))
        pairs = draw_pairs(subjects, objects, outline.has_several_objects, rng)
        if has_cycles and outline.objects == outline.subjects:
            cycles = [rng.sample(subjects, len(subjects)) for _ in range(rng.choice([1, 1, 2]))]
            pairs = [(cycle[i - 1], cycle[i]) for cycle in cycles for i in range(len(cycle))]
        facts += [(b, name, a) if is_inverse else (a, name, b) for a, b in pairs]
        if outline.objects == NAME and outline.has_several_objects and rng.random() < 0.6:
            # As tags do, these repeat common words and, in lower case, other entities' names.
            words = rng.sample(pool.common_words, len(pool.common_words) // 4)
            words += [each.lower() for names in entities.values() for each in names[:8]]
            facts += [(rng.choice(entities[outline.subjects]), name, word) for word in words]
    facts += draw_stray_facts(facts, rng) * (style == "plain")
    used = {entity for fact in facts for entity in fact[::2]}
    for kind, type_name in type_names.items() if style == "tables" else ():
        suffix = rng.choice(["ID", "_id", "_number"])
        name = f"{type_name}.{inflect_noun(kind.nouns[0], False)}{suffix}"
        first_key = rng.choice([1, 100, 10_000])
        keys = [
            (entity, name, str(key))
            for key, entity in enumerate(entities[kind], first_key)
            if entity in used
        ]
        facts += keys
        wordings[name] = Wording(["id"], kinds=list(kind.nouns), is_key=True), Wording()
    if style != "plain":
        facts += [
            (entity, TYPE_RELATION, name)
            for kind, name in type_names.items()
            for entity in entities[kind]
            if entity in used
        ]
    index = GraphIndex(Graph.from_facts(facts))
    nouns = {name: list(kind.nouns) for kind, name in type_names.items()}
    relation_count = index.schema.relation_count
    directions = [
        wordings.get(name, (Wording(), Wording())) for name in index.schema.names[:relation_count]
    ]
    directions += [
        (Wording(kinds=nouns[name]), Wording()) for name in index.schema.names[relation_count:]
    ]
    return index, [wording for pair in directions for wording in pair]


def spell_identifier(phrase: str, separator: str) -> str:
    if separator == "camel":
        return re.sub(r" (\w)", lambda match: match[1].upper(), phrase)
    return phrase.replace(" ", separator)


def draw_stray_facts[T](
    facts: list[tuple[T, str, T]], rng: random.Random
) -> list[tuple[T, str, T]]:
    """Facts about entities of the wrong kind, as arise where a person and a book share a name."""
    return [
        (rng.choice(facts)[0], name, object_)
        if rng.random() < 0.5
        else (subject, name, rng.choice(facts)[0])
        for subject, name, object_ in rng.sample(facts, rng.choice([0, 4, 10]))
    ]


def draw_pairs[T](
    subjects: list[T], objects: list[T], has_several: bool, rng: random.Random
) -> list[tuple[T, T]]:
    objects = rng.sample(objects, max(2, int(len(objects) * rng.uniform(0.4, 0.9))))
    subjects = rng.sample(subjects, int(len(subjects) * rng.choice([0.5, 0.8, 0.9, 1, 1])))
    most = 3 if has_several else 1
    return [
        (subject, other)
        for subject in subjects
        for other in rng.choices(objects, k=rng.randint(1, most))
        if other != subject
    ]


def draw_literals(sort: str, pool: NamePool, rng: random.Random) -> list[str]:
    count, scale = ENTITIES_PER_KIND, 10 ** rng.randint(1, 7)
    if sort == NUMBER:
        return [f"{rng.uniform(0.1, 1) * scale:.{int(scale < 100)}f}" for _ in range(count)]
    if sort == YEAR:
        return [str(rng.randint(1850, 2025)) for _ in range(count)]
    if sort == DATE:
        return [str(datetime.date.fromordinal(rng.randint(690_000, 739_000))) for _ in range(count)]
    return (
        rng.sample(pool.categories, rng.randint(3, 10))
        if sort == TEXT
        else rng.sample(pool.things, count)
    )


def _parse_schema(lines: list[str]) -> list[Outline]:
    kinds = {PERSON: Kind(("person,people",), True)}
    for line in lines:
        if not line.startswith(" "):
            nouns = tuple(line.removeprefix("@").split("; "))
            kinds[nouns[0].partition(",")[0]] = Kind(nouns, line.startswith("@"))
    outlines = []
    for line in lines:
        if not line.startswith(" "):
            subjects = kinds[re.split("[,;]", line.removeprefix("@"))[0]]
            continue
        objects, wordings = line.strip().split(": ", 1)
        sort = objects.removesuffix(" *")
        outlines.append(Outline(subjects, kinds.get(sort, sort), objects.endswith("*")))
        for wording in wordings.split("; "):
            _add_wording(outlines[-1], *wording.split(":", 1))
    return outlines


def _add_wording(outline: Outline, code: str, text: str) -> None:
    """Adds one wording of `SCHEMA_FILE`, and the relation names that it suggests."""
    is_upper = code.isupper()
    own, other = (
        (outline.backward, outline.forward) if is_upper else (outline.forward, outline.backward)
    )
    is_time = outline.objects in (YEAR, DATE)
    names = []
    match code.lower():
        case "n":
            own.nouns.append(text)
            noun = inflect_noun(text, False)
            names = [(noun, False)] * 3 + [(f"has {noun}", False), (f"{noun} of", True)]
            names += [(inflect_noun(text, True), False)] * outline.has_several_objects
        case "v":
            predicate = Predicate.parse_verb(text)
            other.predicates.append(predicate)
            names = [
                (predicate.conjugate_verb(False, is_past).strip(), False)
                for is_past in (False, True)
            ]
            if not predicate.rest and not is_time:
                own.predicates.append(predicate.make_passive())
                names += [(" ".join(own.predicates[-1].rest.split()), True)] * 2
        case "b":
            other.predicates.append(Predicate(text))
            names = [(text + " in" * is_time, False), (f"is {text}", False), (text, False)] * (
                len(text) > 4
            )
        case "a":
            high, low = text.split("/")
            own.adjectives.append((high, low))
        case "u":
            own.units.append(text)
        case "q":
            own.questions.append(text)
    outline.names += [(name, is_inverse != is_upper) for name, is_inverse in names]
