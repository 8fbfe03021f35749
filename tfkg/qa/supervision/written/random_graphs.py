"""Builds a random graph for the schema of a question file."""

import collections
import dataclasses
import random
import re
from collections.abc import Iterable

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.supervision.sampling.synthetic_graphs import (
    ENTITIES_PER_KIND,
    SEPARATORS,
    NamePool,
    draw_literals,
    draw_pairs,
    draw_stray_facts,
    spell_identifier,
)
from tfkg.qa.supervision.sampling.wordings import inflect_noun
from tfkg.qa.supervision.written.question_files import CATEGORY, QuestionFile, RelationDefinition
from tfkg.text.database import TYPE_RELATION
from tfkg.text.graphs import Graph

type Node = tuple[str, str]
"""A type's key, or "" for a literal, and a name."""


@dataclasses.dataclass(frozen=True)
class RandomGraph:
    index: GraphIndex
    items: dict[str, int]
    """The directed item of each key. `#Type` is the relation that numbers a type's entities."""
    entities: dict[str, list[str]]
    """The names of each type's entities, and of each relation's objects."""
    subjects: dict[int, set[str]]
    """The names that have each directed relation."""


def build_random_graph(file: QuestionFile, pool: NamePool, rng: random.Random) -> RandomGraph:
    builder = _GraphBuilder(file, pool, rng)
    for key, relation in file.relations.items():
        builder.add_relation(key, relation)
    for key in file.types:
        builder.add_type(key)
    return builder.build_graph()


class _GraphBuilder:
    """Draws a style: RDF with types, tables, or plain triples. Only RDF can mix types."""

    def __init__(self, file: QuestionFile, pool: NamePool, rng: random.Random) -> None:
        self._file, self._pool, self._rng = file, pool, rng
        mixes_types = any(len(x.subjects + x.objects) > 2 for x in file.relations.values())
        self._style = rng.choices(["typed", "tables", "plain"], [4, 4 * (not mixes_types), 2])[0]
        self._separator, self._first_key = rng.choice(SEPARATORS), rng.choice([1, 100, 10_000])
        is_plural = self._style == "tables" and rng.random() < 0.6
        self._type_names: dict[str, str] = {}
        self._nodes: dict[str, list[Node]] = {}
        for key, kind in file.types.items():
            options = [self._spell_name(inflect_noun(each, is_plural)) for each in kind.names]
            name = self._type_names[key] = self._choose_name(options, self._type_names.values())
            names = rng.sample(pool.people if kind.has_people else pool.things, ENTITIES_PER_KIND)
            if not kind.has_names:
                names = [f"{name} {self._first_key + i}" for i in range(ENTITIES_PER_KIND)]
            self._nodes[key] = [(key, each) for each in names]
        self._facts: list[tuple[Node, str, Node]] = []
        self._relation_names: dict[str, tuple[str, bool]] = {}
        self._literals: dict[tuple[str, str], list[str]] = {}
        self._typed_numbers = re.findall(r"\b\d+\b", " ".join(x for x, _ in file.questions))

    def add_relation(self, key: str, relation: RelationDefinition) -> None:
        rng, has_nodes = self._rng, relation.objects[0] in self._nodes
        can_invert = has_nodes and self._style != "tables"
        options = [
            "^" * each.startswith("^") + self._qualify_name(relation.subjects[0], each.lstrip("^"))
            for each in relation.names
            if can_invert or not each.startswith("^")
        ]
        if has_nodes and self._style == "tables" and options and rng.random() < 0.6:
            options = [
                self._qualify_name(relation.subjects[0], f"{relation.names[0].lstrip('^')} id")
            ]
        taken = [mark + name for name, _ in self._relation_names.values() for mark in ("", "^")]
        options = options or [self._qualify_name(relation.subjects[0], key)]
        name = self._choose_name(options, [*taken, TYPE_RELATION])
        self._relation_names[key] = name, is_inverse = name.lstrip("^"), name.startswith("^")
        objects = [node for sort in relation.objects for node in self._nodes.get(sort, ())]
        objects = objects or [("", each) for each in self._draw_values(relation)]
        for subject_key in relation.subjects:
            subjects = self._nodes[subject_key]
            pairs = draw_pairs(subjects, objects, relation.has_several_objects, rng)
            if relation.objects == [CATEGORY]:  # Each value must occur.
                pairs[: len(objects)] = zip((a for a, _ in pairs), objects, strict=False)
            elif relation.objects == [subject_key] and rng.random() < 0.5:
                pairs = list(zip(subjects, subjects[1:] + subjects[:1], strict=True))
            self._facts += [(b, name, a) if is_inverse else (a, name, b) for a, b in pairs]

    def add_type(self, key: str) -> None:
        """Adds the facts that give the type's entities their type, number and name."""
        kind, nodes, rng = self._file.types[key], self._nodes[key], self._rng
        columns: dict[str, list[str]] = {}
        is_table, prefix = self._style == "tables", rng.choice(["", f"{kind.names[0]} "])
        if is_table or not kind.has_names:
            prefix = prefix if is_table else f"{kind.names[0]} "
            name = self._qualify_name(key, prefix + rng.choice(["id", "id", "number"]))
            columns[name] = [str(self._first_key + i) for i in range(len(nodes))]
            self._relation_names[f"#{key}"] = name, False
        if kind.has_names and (is_table or (self._style == "typed" and rng.random() < 0.3)):
            names = [name for _, name in nodes]
            if kind.has_people and rng.random() < 0.5:
                first, last = rng.choice([("first", "last"), ("given", "family")])
                columns[self._qualify_name(key, f"{first} name")] = [x.split()[0] for x in names]
                columns[self._qualify_name(key, f"{last} name")] = [x.split()[-1] for x in names]
            else:
                columns[self._qualify_name(key, prefix * is_table + "name")] = names
        if self._style != "plain":
            columns[TYPE_RELATION] = [self._type_names[key]] * len(nodes)
        for name, cells in columns.items():
            self._facts += [(x, name, ("", cell)) for x, cell in zip(nodes, cells, strict=True)]

    def build_graph(self) -> RandomGraph:
        facts = self._facts + draw_stray_facts(self._facts, self._rng) * (self._style == "plain")
        nodes = list(dict.fromkeys(node for fact in facts for node in fact[::2]))
        graph = Graph.from_facts(
            ("\0".join(a), name, "\0".join(b)) for a, name, b in facts
        )  # A row and the cell that holds its name are two entities.
        kinds, names = zip(*(each.split("\0") for each in graph.entities), strict=True)
        graph = dataclasses.replace(graph, entities=list(names))
        graph.is_literal[:] = [not each and self._style != "plain" for each in kinds]
        index = GraphIndex(graph)
        item_names, relation_count = index.schema.names, index.schema.relation_count
        items = {
            key: 2 * item_names.index(name) + is_inverse
            for key, (name, is_inverse) in self._relation_names.items()
        }
        if self._style != "plain":
            items |= {
                k: 2 * item_names.index(x, relation_count) for k, x in self._type_names.items()
            }
        subjects, ids = collections.defaultdict(set), {x: i for i, x in enumerate(graph.relations)}
        for (_, subject), name, (_, object_) in facts:
            subjects[2 * ids[name]].add(subject)
            subjects[2 * ids[name] + 1].add(object_)
        entities = {key: [x for kind, x in nodes if kind == key] for key in self._file.types}
        entities |= {
            key: sorted(subjects[item ^ 1]) for key, item in items.items() if key not in entities
        }
        return RandomGraph(index, items, entities, subjects)

    def _spell_name(self, phrase: str) -> str:
        return spell_identifier(phrase, self._separator)

    def _qualify_name(self, type_key: str, phrase: str) -> str:
        return f"{self._type_names[type_key]}." * (self._style == "tables") + self._spell_name(
            phrase
        )

    def _choose_name(self, options: list[str], taken: Iterable[str]) -> str:
        used = set(taken)
        return self._rng.choice(
            [x for x in options if x not in used] or [f"{options[0]}{len(used)}"]
        )

    def _draw_values(self, relation: RelationDefinition) -> list[str]:
        """Relations such as a billing city and a home city share their values."""
        rng, (sort,) = self._rng, relation.objects
        if sort == CATEGORY:
            return relation.values
        if sort in ("number", "year"):
            low, high = map(float, relation.values or (1700, 2030))
            digits = 2 * any("." in each for each in relation.values)
            typed = [each for each in self._typed_numbers if low <= int(each) <= high]
            return typed + [f"{rng.uniform(low, high):.{digits}f}" for _ in range(12)]
        if sort == "code":
            return [f"{rng.choice('ABKMX')}{rng.randrange(10**5)}" for _ in range(200)]
        values = (
            rng.sample(self._pool.people, ENTITIES_PER_KIND)
            if sort == "person"
            else draw_literals(sort, self._pool, rng)[: rng.choice([8, ENTITIES_PER_KIND])]
        )
        shared_word = relation.names[0].split()[-1] if sort == "name" else ""
        return self._literals.setdefault((sort, shared_word), values) if sort != "date" else values
