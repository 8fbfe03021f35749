import math

import numpy as np
import pytest
import tensorflow as tf

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.actions import FIRST_RELATION, MAX_CONSTANT
from tfkg.qa.program.features import MAX_ITEMS
from tfkg.text.graphs import Graph

NAMES = [
    "Cœur Perdu",
    "C",
    "C++",
    "[REC]",
    "Up",
    "up",
    "Ocean's Eleven",
    "Richard_P._Feynman",
    "東京物語",
]


@pytest.fixture(scope="module")
def reader(vectors):
    facts = [
        (name, "genre", "Comedy" if index % 2 else "Drama") for index, name in enumerate(NAMES)
    ]
    return QuestionReader(GraphIndex(Graph.from_facts(facts)), vectors)


def find_values(reader, question):
    """Each candidate's text, with the names of its entities and its number."""
    operands, names = (
        reader.read_chunk(tf.constant([question])).operands,
        reader.index.graph.entities,
    )
    rows = zip(
        operands.texts.numpy(), operands.entities.to_list(), operands.numbers.numpy(), strict=True
    )
    values = {}
    for text, entities, number in list(rows)[MAX_CONSTANT + 1 :]:
        values.setdefault(text.decode(), ({names[each] for each in entities}, number))
    return values


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        ("what genre is Coeur Perdu", "Coeur Perdu", {"Cœur Perdu"}),
        ("what genre is C?", "C", {"C"}),
        ("what genre is c++", "c++", {"C++"}),
        ("what genre is [[REC]]", "[REC]", {"[REC]"}),
        ("what genre is UP", "UP", {"Up", "up"}),
        ("what genre is [Up]", "Up", {"Up"}),
        ("what genre is oceans eleven", "oceans eleven", {"Ocean's Eleven"}),
        ("what genre is Ocean&#39;s Eleven", "Ocean's Eleven", {"Ocean's Eleven"}),
        ("what did Richard Feynman write", "Richard Feynman", {"Richard_P._Feynman"}),
        ("what did Feynman write", "Feynman", {"Richard_P._Feynman"}),
        ("東京物語のジャンル", "東京物語", {"東京物語"}),
        ("list the comedies", "Comedy", {"Comedy"}),
        ("what genre is Zardoz Returns", "Zardoz Returns", set()),
    ],
)
def test_span_is_linked_to_expected_entities(reader, question, text, expected):
    assert find_values(reader, question)[text][0] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("50", 50), ("1,250.5", 1250.5), ("2.5 million", 2.5e6), ("March 2020", 20200300000000)],
)
def test_span_is_read_as_number_or_date(reader, text, expected):
    assert find_values(reader, f"which are over {text}?")[text][1] == expected
    assert math.isnan(find_values(reader, "what genre is Up")["Up"][1])


def test_too_many_words_affect_only_their_row(reader):
    statuses = reader.read_chunk(tf.constant(["a " * 101, "a " * 100])).statuses
    assert statuses.numpy().tolist() == [b"too_long", b"ok"]


def test_large_schema_is_pruned_to_the_items_that_the_question_names(vectors):
    words = [piece for piece in vectors.table.pieces[3000:4000] if piece.isalpha()][:300]
    graph = Graph.from_facts([(f"s{index}", word, f"o{index}") for index, word in enumerate(words)])
    reader = QuestionReader(GraphIndex(graph), vectors)
    reading = reader.read_chunk(
        tf.constant([f"what is the {word} of [s0]" for word in words[1:40]])
    )
    items = reading.context.domains.numpy()[:, FIRST_RELATION::2] // 2
    assert items.shape == (39, MAX_ITEMS)
    for row, word in zip(items, words[1:40], strict=True):
        assert {word, words[0]} <= set(np.array(graph.relations)[row])
