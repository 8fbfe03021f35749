import random

import pytest

from tfkg.qa.config import QAConfig
from tfkg.qa.data.questions import Question
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.learned_types import LearnedType
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.actions import Relation, Value
from tfkg.qa.supervision.fine_tuning_data import explain_questions, learn_types
from tfkg.qa.supervision.layout_evaluator import LayoutEvaluator
from tfkg.qa.supervision.layout_search import Blank, WordingGroup
from tfkg.qa.supervision.recombination import recombine_questions
from tfkg.text.graphs import Graph

WEIGHTS = {f"crate{i}": weight for i, weight in enumerate(random.Random(0).sample(range(99), 72))}
SHELVES = {crate: f"shelf{i % 6}" for i, crate in enumerate(WEIGHTS)}
FACTS = [
    fact
    for crate, weight in WEIGHTS.items()
    for fact in [
        (crate, "shelf", SHELVES[crate]),
        (crate, "type", "crate"),
        (crate, "weight", str(weight)),
    ]
]
SHELF = Relation(0)


@pytest.fixture(scope="module")
def evaluator(vectors):
    reader = QuestionReader(GraphIndex(Graph.from_facts(FACTS)), vectors)
    return LayoutEvaluator(reader, Parser(vectors.width, 8, 1, 8))


def ask_about_shelves(adjective, is_answer):
    return [
        Question(
            f"{adjective} crates on [{shelf}]",
            [crate for crate in WEIGHTS if SHELVES[crate] == shelf and is_answer(crate)],
        )
        for shelf in sorted(set(SHELVES.values()))
    ]


def test_word_that_implies_a_bound_becomes_a_type(evaluator):
    questions = ask_about_shelves("bulky", lambda crate: WEIGHTS[crate] > 60)
    groups = explain_questions(questions, evaluator, QAConfig(), has_prior=False)
    index = learn_types(groups, evaluator, QAConfig(), has_prior=False).reader.index
    (learned,) = index.learned_types
    members = learned.list_members(index.graph, index.numbers().numpy())
    expected = {crate for crate, weight in WEIGHTS.items() if weight > 60}
    assert {index.graph.entities[each] for each in members} == expected
    assert groups[0].mean_f1 == 1


def test_layout_that_finds_many_wrong_answers_is_not_trained_on(evaluator):
    questions = ask_about_shelves("red", lambda crate: WEIGHTS[crate] % 3 == 0)
    groups = explain_questions(questions, evaluator, QAConfig(), has_prior=False)
    assert learn_types(groups, evaluator, QAConfig(), has_prior=False) is evaluator
    assert groups[0].mean_f1 < 0.5
    assert (Blank(0), Relation(1)) not in groups[0].templates


def test_learned_type_is_empty_in_a_graph_without_its_relation():
    graph = Graph.from_facts(fact for fact in FACTS if fact[1] != "weight")
    index = GraphIndex(graph, learned_types=[LearnedType("bulky crate", "crate", "weight", 1, 60)])
    assert index.schema.domain_sizes[2 * index.schema.names.index("bulky crate")] == 0


def test_recombination_nests_only_what_is_well_typed(evaluator):
    groups = [
        WordingGroup([Question(text, [])], [[name]], [(Blank(0), relation)], 1.0)
        for text, name, relation in [
            ("What is the shelf of crate7?", "crate7", SHELF),
            ("what sits on shelf2", "shelf2", Relation(1)),
        ]
    ]
    assert recombine_questions(groups, evaluator, 20, random.Random(0)) == [
        ("what sits on the shelf of crate7", (Value("crate7"), SHELF, Relation(1)))
    ]
