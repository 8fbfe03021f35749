"""Builds the examples on which the shipped parser is trained."""

import collections
import dataclasses
import functools
import json
import logging
import random
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from tfkg.errors import UserError
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.actions import Layout
from tfkg.qa.supervision.examples import Examples
from tfkg.qa.supervision.layout_encoder import build_examples
from tfkg.qa.supervision.sampling.layout_sampler import derive_wordings, sample_questions
from tfkg.qa.supervision.sampling.relation_wordings import (
    RelationWordings,
    draw_wikidata_schema,
    read_relation_wordings,
)
from tfkg.qa.supervision.sampling.synthetic_graphs import (
    NAME,
    Kind,
    NamePool,
    Outline,
    build_random_graph,
    read_outlines,
)
from tfkg.qa.supervision.sql.compiler import compile_sql
from tfkg.qa.supervision.sql.frames import SqlSchema, UnsupportedQueryError
from tfkg.qa.supervision.written.examples import vary_case
from tfkg.text.database_graph import build_graph
from tfkg.text.files import read_lines
from tfkg.text.sqlite import read_sqlite

SQL_FILE = "all_questions_with_sql.jsonl"
TEST_DATABASE_COUNT, DEV_DATABASE_COUNT = 20, 10
SQL_WEIGHT = 9.0
"""A question that a person wrote is drawn this many times as often as a sampled one."""
QUESTIONS_PER_GRAPH = 300

log = logging.getLogger(__name__)


class DatabaseSplit(NamedTuple):
    train: list[Path]
    dev: list[Path]
    test: list[Path]


def split_databases(spider_directory: Path) -> DatabaseSplit:
    """Holds whole databases out, by a hash of their names."""
    directories = [path.parent for path in spider_directory.glob("*/kb.sqlite")]
    if len(directories) <= TEST_DATABASE_COUNT + DEV_DATABASE_COUNT:
        raise UserError(f"{spider_directory} does not hold Spider's <database>/kb.sqlite files")
    directories.sort(key=lambda path: zlib.crc32(path.name.encode()))
    test, rest = directories[:TEST_DATABASE_COUNT], directories[TEST_DATABASE_COUNT:]
    return DatabaseSplit(rest[DEV_DATABASE_COUNT:], rest[:DEV_DATABASE_COUNT], test)


def compile_questions(directory: Path) -> tuple[GraphIndex, list[tuple[str, Layout]]]:
    """One database's graph, and those of its questions and rewordings whose SQL has a layout."""
    database = read_sqlite(directory / "kb.sqlite")
    index, pairs = GraphIndex(build_graph(database)), {}
    sql_schema = SqlSchema(database, index.schema)
    for _, line in read_lines(directory.parent / SQL_FILE):
        if directory.name not in line or (row := json.loads(line))["db"] != directory.name:
            continue
        for question in (row["question"], row["reworded"] or row["question"]):
            try:
                pairs[question] = compile_sql(sql_schema, row["sql"], question)
            except UnsupportedQueryError:
                break
    return index, list(pairs.items())


def build_sql_examples(
    directories: list[Path], vectors: WordVectors, sample_count: int, rng: random.Random
) -> Iterator[Examples]:
    """Each database's compiled questions, and `sample_count` sampled ones."""
    for directory in tqdm(directories, "Compiling SQL", mininterval=10):
        index, compiled = compile_questions(directory)
        sampled = sample_questions(index, derive_wordings(index), sample_count, rng)
        pairs = [(_vary_typing(text, rng), layout) for text, layout in compiled if sample_count]
        pairs = [*compiled, *pairs, *sampled]
        weights = [SQL_WEIGHT / 2] * (len(pairs) - len(sampled)) + [1.0] * len(sampled)
        yield from _encode_pairs(index, vectors, pairs, weights)


def build_sampled_examples(
    data_directory: Path,
    vectors: WordVectors,
    graph_count: int,
    rng: random.Random,
    teaches_direction: bool = False,
) -> Iterator[Examples]:
    """Questions about `graph_count` random graphs. With `teaches_direction`, the graphs' relations
    join things of one kind, and most questions ask for one hop."""
    (wordings, pool), schemas = _read_wordings(data_directory), read_outlines()
    kinds = list({outline.subjects: None for schema in schemas for outline in schema})
    domains = [each for each in wordings.freebase.values() if len(each) > 2]
    domain_weights = [
        sum(len(outline.forward.questions) for outline in each) ** 0.5 for each in domains
    ]

    def draw_subset(outlines: list[Outline], size: int) -> list[Outline]:
        """Prefers the relations that have many questions."""
        ranked = sorted(
            outlines, key=lambda each: rng.expovariate((1 + len(each.forward.questions)) ** 0.5)
        )
        return ranked[:size]

    loops = [each for schema in schemas for each in schema if each.objects == each.subjects]
    loops += [each for schema in schemas for each in schema if isinstance(each.objects, Kind)][::2]
    properties = [each for each in wordings.wikidata if each.objects == NAME]
    for _ in tqdm(range(graph_count), "Sampling questions", mininterval=10):
        source = rng.choices(["written", "wikidata", "freebase"], [6, 2, 2])[0]
        match "direction" if teaches_direction else source:
            case "direction":
                chosen_kinds = rng.sample(kinds, rng.randint(1, 4))
                outlines = [
                    dataclasses.replace(each, subjects=kind, objects=kind)
                    for each in rng.sample(loops, rng.randint(3, 9)) + rng.sample(properties, 3)
                    for kind in [rng.choice(chosen_kinds)]
                ]
            case "written":
                outlines = draw_subset(rng.choice(schemas), rng.randint(5, 20))
                outlines += draw_subset(rng.choice(schemas), rng.choice([0, 0, 0, 4, 12]))
            case "wikidata":
                outlines = draw_wikidata_schema(wordings, kinds, rng)
            case _:
                chosen = rng.choices(domains, domain_weights, k=2)
                outlines = [
                    each for domain in chosen for each in draw_subset(domain, rng.randint(4, 14))
                ]
        index, graph_wordings = build_random_graph(outlines, pool, rng, teaches_direction)
        pairs = sample_questions(
            index, graph_wordings, QUESTIONS_PER_GRAPH, rng, 0.85 * teaches_direction
        )
        yield from _encode_pairs(index, vectors, pairs, [1.0] * len(pairs))


def read_name_pool(data_directory: Path) -> NamePool:
    return _read_wordings(data_directory)[1]


@functools.cache
def _read_wordings(data_directory: Path) -> tuple[RelationWordings, NamePool]:
    wordings = read_relation_wordings(data_directory / "relation-wordings")
    categories = _list_categories(split_databases(data_directory / "spider").train)
    # Nouns make categories that can be put in the plural, as in "comedies".
    kind_nouns = {
        each.subjects.nouns[0] for domain in wordings.freebase.values() for each in domain
    }
    kind_nouns |= {noun for outline in wordings.wikidata for noun in outline.forward.nouns[:1]}
    categories += [noun.title() for noun in sorted(kind_nouns) if noun.isalpha()] * 2
    return wordings, NamePool(wordings.people, wordings.things, categories, wordings.common_words)


def _encode_pairs(
    index: GraphIndex, vectors: WordVectors, pairs: list[tuple[str, Layout]], weights: list[float]
) -> list[Examples]:
    questions, layouts = [text for text, _ in pairs], [[layout] for _, layout in pairs]
    return build_examples(QuestionReader(index, vectors), questions, layouts, weights)


def _vary_typing(question: str, rng: random.Random) -> str:
    """`question` as a user might type it: without quotes, and perhaps in lower case."""
    question = re.sub(r"""(?<!\w)["'“‘]([^"'“”‘’]{3,})["'”’](?!\w)""", r"\1", question)
    return vary_case(question, rng, 0.5)


def _list_categories(directories: list[Path]) -> list[str]:
    """The short texts that a column of one of the databases repeats."""
    categories = set()
    for directory in directories:
        for table in read_sqlite(directory / "kb.sqlite").tables:
            for cells in table.columns.values():
                repeated = (cell for cell, count in collections.Counter(cells).items() if count > 1)
                categories |= {cell for cell in repeated if re.fullmatch(r"[A-Za-z ]{3,20}", cell)}
    return sorted(categories)
