import random

import numpy as np
import pytest

from tfkg.errors import UserError
from tfkg.qa.config import QAConfig
from tfkg.qa.data.questions import Question
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.actions import FIRST_RELATION, Keyword, Relation, Value
from tfkg.qa.supervision import examples as batching
from tfkg.qa.supervision.examples import BatchSampler
from tfkg.qa.supervision.fine_tuning_data import explain_questions, list_implied_facts
from tfkg.qa.supervision.layout_encoder import build_examples
from tfkg.qa.supervision.layout_evaluator import LayoutEvaluator
from tfkg.qa.supervision.layout_search import Blank
from tfkg.qa.supervision.sampling.layout_sampler import sample_questions
from tfkg.qa.supervision.sampling.synthetic_graphs import (
    NamePool,
    build_random_graph,
    read_outlines,
)
from tfkg.text.graphs import Graph

BOOK_COUNT = 24
AUTHOR, EDITOR = Relation(0), Relation(2)


def get_editor(book):
    """The first six books are edited by their authors, so one question may fit both."""
    return (book + book // 6) % 6


@pytest.fixture(scope="module")
def evaluator(vectors):
    facts = [(f"book{i}", "author", f"person{i % 6}") for i in range(BOOK_COUNT)]
    facts += [(f"book{i}", "editor", f"person{get_editor(i)}") for i in range(1, BOOK_COUNT)]
    reader = QuestionReader(GraphIndex(Graph.from_facts(facts)), vectors)
    return LayoutEvaluator(reader, Parser(vectors.width, 8, 1, 8))


def test_search_finds_the_layout_of_each_wording(evaluator):
    books = range(0, BOOK_COUNT, 3)
    questions = [Question(f"who made [book{i}]", [f"person{i % 6}"]) for i in books]
    questions += [Question(f"who fixed [book{i}]", [f"person{get_editor(i)}"]) for i in books]
    questions += [
        Question(f"more like book{i}", [f"book{j}" for j in range(i % 6, BOOK_COUNT, 6) if j != i])
        for i in books
    ]
    questions.append(Question("what rhymes with [book1]", ["cook"]))
    groups = explain_questions(questions, evaluator, QAConfig(), has_prior=False)
    templates = {
        group.questions[0].text[:8]: group.templates for group in groups if group.is_explained
    }
    assert (Blank(0), AUTHOR) in templates["who made"]
    assert (Blank(0), EDITOR) not in templates.pop("who made")
    assert (Blank(0), EDITOR) in templates["who fixe"]
    assert (Blank(0), AUTHOR) not in templates.pop("who fixe")
    assert (Blank(0), AUTHOR, Relation(1), Keyword.DROP_TOPIC) in templates.pop("more lik")
    assert not templates
    index = evaluator.reader.index
    implied = list_implied_facts([group for group in groups if group.is_explained], index)
    assert [(index.graph.entities[s], r, index.graph.entities[o]) for s, r, o in implied] == [
        ("book0", 1, "person0")
    ]


def test_gold_layout_is_used_as_given(evaluator):
    question = Question(
        "who made book2", ["person2"], layout="_key_find(book2) _key_filter(editor) _val_desc"
    )
    (group,) = explain_questions(
        [question], evaluator, QAConfig(gold_layouts=True), has_prior=False
    )
    assert group.templates == [(Value("book2"), EDITOR)]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("", "needs a layout column"),
        ("_key_find(book2) _key_filter(title) _val_desc", r"no relation \(title\)"),
        ("_key_find(book3) _key_filter(author) _val_desc", "a name that the question lacks"),
    ],
)
def test_bad_gold_layout_names_its_line(evaluator, layout, message):
    question = Question("who made book2", ["person2"], "q.csv", 7, layout)
    with pytest.raises(UserError, match=f"q.csv:7: .*{message}"):
        explain_questions([question], evaluator, QAConfig(gold_layouts=True), has_prior=False)


@pytest.mark.parametrize("seed", range(3))
def test_sampled_layouts_are_valid_and_refusals_hide_a_needed_item(vectors, seed):
    rng, letters = random.Random(seed), "abcdefghijklmnopqrstuvwxyz"
    names = ["".join(rng.choices(letters, k=7)).title() for _ in range(600)]
    pool = NamePool(names[:250], names[250:500], names[500:], ["what", "list", "with", "most"])
    index, wordings = build_random_graph(rng.choice(read_outlines()), pool, rng)
    questions, layouts = zip(*sample_questions(index, wordings, 150, rng), strict=True)
    (examples,) = build_examples(
        QuestionReader(index, vectors), questions, [[x] for x in layouts], [1] * 150
    )
    assert len(examples.weights) > 135
    assert (examples.targets.actions == Keyword.REFUSE).any((1, 2)).mean() < 0.08

    features, targets = BatchSampler([examples], 0.12).sample_batch(
        400, np.random.default_rng(seed)
    )
    is_step = targets.fits.any(-1)
    assert (np.take_along_axis(targets.fits, targets.actions[..., None], -1)[..., 0] > 0)[
        is_step
    ].all()
    is_hidden = features.item_flags == 0
    assert not targets.fits[..., FIRST_RELATION::2].any((1, 2))[is_hidden].any()
    lost_item = is_hidden.sum(1) > is_hidden.sum(1).min()
    assert lost_item.any() and (targets.actions[lost_item] == Keyword.REFUSE).any((1, 2)).all()


def test_a_removed_fact_gives_the_inputs_of_an_entity_that_lacks_it(vectors, monkeypatch):
    facts = [("Ames", "wrote", "Dune"), ("Ames", "sang", "Hymn")]
    facts += [("Lund", "wrote", "Emma"), ("Berg", "sang", "Aria")]
    reader = QuestionReader(GraphIndex(Graph.from_facts(facts)), vectors)
    wrote = Relation(2 * reader.index.schema.names.index("wrote"))

    def sample_batch(name, missing_fact_rate):
        monkeypatch.setattr(batching, "MISSING_FACT_RATE", missing_fact_rate)
        layouts = [[(Value(name), wrote)]]
        examples = build_examples(reader, [f"what did [{name}] write"], layouts, [1])
        return BatchSampler(examples, 0).sample_batch(1, np.random.default_rng(0))

    expected = sample_batch("Berg", 0)
    np.testing.assert_equal(sample_batch("Lund", 1), expected)
    assert (sample_batch("Lund", 0)[1].fits != expected[1].fits).any()
