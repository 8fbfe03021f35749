import itertools
import string

import pytest
import tensorflow as tf

from tfkg.ops.strings import fold_strings
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.name_index import MAX_PARTIAL_MATCHES, NameIndex, remove_spacing
from tfkg.text.graphs import Graph

SYLLABLES = list(map("".join, itertools.product(string.ascii_lowercase, repeat=3)))
SMITHS = [f"{first} Smith" for first in SYLLABLES[:MAX_PARTIAL_MATCHES]]
JONESES = [f"{first} Jones" for first in SYLLABLES[: MAX_PARTIAL_MATCHES + 1]]
NAMES = [
    *("Albert_Einstein", "Richard_P._Feynman", "Marie Curie", "Pierre Curie", "Gödel", "C", "C++"),
    *("Spider-Man", "Paris (Texas)", "Portland, Oregon", "War", "war", "1.5", "Apollo 13 crew"),
    *SMITHS,
    *JONESES,
]
MATCHES = {
    "albert einstein": (["Albert_Einstein"], []),
    "GODEL": (["Gödel"], []),
    "war": (["War", "war"], []),
    "spiderman": (["Spider-Man"], []),
    "Richard P Feynman": (["Richard_P._Feynman"], []),
    "C": (["C"], []),
    "C++": (["C++"], []),
    "Madame Curie": (["Marie Curie"], []),
    "1.5": (["1.5"], []),
    "15": ([], []),
    "Einstein": ([], ["Albert_Einstein"]),
    "Albert": ([], ["Albert_Einstein"]),
    "Richard Feynman": ([], ["Richard_P._Feynman"]),
    "Curie": ([], ["Marie Curie", "Pierre Curie"]),
    "Paris": ([], ["Paris (Texas)"]),
    "Portland": ([], ["Portland, Oregon"]),
    "Smith": ([], SMITHS),
    "Jones": ([], []),
    "Apollo": ([], []),
    "Newton": ([], []),
    "": ([], []),
}
"""For a query: the entities that it names as a whole, and those that it names in part."""


def find_entities(graph, queries):
    name_index = NameIndex(GraphIndex(graph))
    matches = {query: ([], []) for query in queries}
    name_ids = name_index.find_names(remove_spacing(fold_strings(tf.constant(queries))))
    for position, ids in enumerate(name_ids):
        for entity, owner in zip(*name_index.list_entities(ids), strict=True):
            matches[queries[int(owner)]][position].append(graph.entities[int(entity)])
    return {query: tuple(map(sorted, pair)) for query, pair in matches.items()}


@pytest.fixture(scope="module")
def matches():
    graph = Graph.from_facts((name, "listed_in", "catalog") for name in NAMES)
    graph = graph.add_aliases([("Marie Curie", "Madame Curie")], "aliases.txt")
    return find_entities(graph, list(MATCHES))


@pytest.mark.parametrize("query", MATCHES)
def test_whole_and_partial_matches(matches, query):
    assert matches[query] == MATCHES[query]


def test_graph_without_aliases_and_table_name_without_facts():
    graph = Graph.from_facts([("Ada", "type", "people"), ("Ada", "people.age", "36")])
    assert find_entities(graph, ["ada", "people"]) == {"ada": (["Ada"], []), "people": ([], [])}
