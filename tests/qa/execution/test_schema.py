import itertools
import random

import numpy as np
import pytest

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.schema import NO_CLASS
from tfkg.qa.program.features import MAX_PATH_LENGTH, Fit
from tfkg.text.database import Database, ForeignKey, Table
from tfkg.text.database_graph import build_graph
from tfkg.text.graphs import Graph

TABLE_COUNT = 8


def get_directed(schema, name):
    return 2 * schema.names.index(name.removeprefix("^")) + name.startswith("^")


def sample_references(seed):
    """(table, target table) pairs: a tree, and three more that add cycles or parallel keys."""
    generator = random.Random(seed)
    tree = [(x, generator.randrange(max(x - 2, 0), x)) for x in range(1, TABLE_COUNT)]
    return tree + [tuple(generator.choices(range(TABLE_COUNT), k=2)) for _ in range(seed % 4)]


def build_index(references):
    """Table `t<n>` has the column `key<i>` for `references[i]`. All tables share their ids."""
    tables, ids = [], ["1", "2", "3"]
    for table in range(TABLE_COUNT):
        keys = tuple(
            ForeignKey((f"key{index}",), f"t{target}", ("id",))
            for index, (source, target) in enumerate(references)
            if source == table
        )
        columns = {"id": ids} | {key.columns[0]: ["1", "1", "2"] for key in keys}
        tables.append(Table(f"t{table}", columns, ("id",), keys))
    return GraphIndex(build_graph(Database(tuple(tables))))


def list_shortest_paths(references, source, target):
    """Enumerates every walk of up to `MAX_PATH_LENGTH` hops."""
    hops = []
    for index, (table, other) in enumerate(references):
        hops += [(table, f"t{table}.key{index}", other), (other, f"^t{table}.key{index}", table)]
    walks = [(source, [])]
    for _ in range(MAX_PATH_LENGTH):
        walks = [(b, [*path, name]) for end, path in walks for a, name, b in hops if a == end]
        if paths := [path for end, path in walks if end == target]:
            return paths
    return []


@pytest.mark.parametrize("seed", range(8))
def test_implicit_path_is_the_unique_shortest_path(seed):
    references = sample_references(seed)
    index = build_index(references)
    schema, pairs, fits, first_hops = index.schema, [], [], {}
    for source, target in itertools.permutations(range(TABLE_COUNT), 2):
        paths = list_shortest_paths(references, source, target)
        expected = [get_directed(schema, name) for name in paths[0]] if len(paths) == 1 else []
        pair = get_directed(schema, f"t{source}"), get_directed(schema, f"t{target}.id")
        assert schema.find_implicit_path(*pair) == expected
        if expected:
            first_hops[pair] = expected[0]
        pairs.append(pair)
        fits.append(Fit.PATH + len(expected) - 1 if expected else Fit.NONE)
    assert [schema.get_fit(*pair) for pair in pairs] == fits
    assert index.get_fits(*np.int32(pairs).T).numpy().tolist() == fits
    actual_hops = index.get_first_hops(*np.int32(list(first_hops)).T)
    assert actual_hops.numpy().tolist() == list(first_hops.values())


def test_each_table_is_one_class_and_literals_have_none():
    references = sample_references(3)
    schema = build_index(references).schema

    def get_class(name):
        return schema.classes[get_directed(schema, name)]

    classes = [get_class(f"t{table}") for table in range(TABLE_COUNT)]
    assert len(set(classes) - {NO_CLASS}) == TABLE_COUNT
    for index, (source, target) in enumerate(references):
        assert get_class(f"t{source}.key{index}") == classes[source]
        assert get_class(f"^t{source}.key{index}") == classes[target]
        assert get_class(f"^t{source}.id") == NO_CLASS


@pytest.fixture(scope="module")
def plain_schema():
    facts = [(f"book {n}", "author", f"writer {n % 4}") for n in range(20)]
    facts += [(f"book {n}", "pages", str(100 + n) if n else "many") for n in range(6)]
    facts += [("book 19", "prize", "Gold"), ("island", "area", "large")]
    facts += [(f"writer {n}", "born", f"195{n}-01-02") for n in range(4)]
    return GraphIndex(Graph.from_facts(facts)).schema


@pytest.mark.parametrize(
    ("domain", "relation", "expected"),
    [
        ("pages", "author", Fit.MOST),
        ("author", "pages", Fit.SOME),
        ("author", "prize", Fit.FEW),
        ("pages", "prize", Fit.DISJOINT),
        ("pages", "born", Fit.PATH),
        ("author", "area", Fit.NONE),
    ],
)
def test_fit_follows_the_overlap_of_domains(plain_schema, domain, relation, expected):
    directed = [get_directed(plain_schema, name) for name in (domain, relation)]
    assert plain_schema.get_fit(*directed) == expected


def test_domains_of_mostly_numbers_or_dates_are_ordered(plain_schema):
    assert list(np.flatnonzero(plain_schema.is_number)) == [get_directed(plain_schema, "^pages")]
    assert list(np.flatnonzero(plain_schema.is_date)) == [get_directed(plain_schema, "^born")]
