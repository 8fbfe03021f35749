import random

import pytest

from tfkg.qa.data.questions import Question
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.actions import Keyword
from tfkg.qa.supervision.layout_evaluator import LayoutEvaluator
from tfkg.qa.supervision.sampling.synthetic_graphs import NamePool
from tfkg.qa.supervision.written.layouts import fill_question
from tfkg.qa.supervision.written.question_files import QUESTION_DIRECTORY, read_question_file
from tfkg.qa.supervision.written.random_graphs import build_random_graph

POOL = NamePool(
    [f"Ann Lee{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(600)],
    [f"Thing{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(600)],
    [],
    [],
)


def test_every_shipped_line_is_well_typed():
    files = list(map(read_question_file, QUESTION_DIRECTORY.glob("*.txt")))
    assert [error for file in files for error in file.errors] == []
    assert len(files) > 50 and all(file.questions for file in files)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Who leads {Team}? => {Team} team", "does not apply"),
        ("Who leads {Team}? => Rider", "does not use"),
        ("Who is old? => Rider has( born 1990 < )", "no literal"),
        ("Who is old? => Rider argmin( born", "grammar"),
    ],
)
def test_wrong_line_is_reported(tmp_path, line, cause):
    path = tmp_path / "riders.txt"
    path.write_text(f"Rider @: rider\n  team Team: team\n  born date: born\nTeam: team\n{line}")
    file = read_question_file(path)
    assert not file.questions and cause in file.errors[0] and "riders.txt:5" in file.errors[0]


def test_shortened_layout_has_the_answers_of_the_full_one(vectors):
    file, rng = read_question_file(QUESTION_DIRECTORY / "zoo.txt"), random.Random(0)
    compared_count = 0
    for _ in range(3):
        graph = build_random_graph(file, POOL, rng)
        filled = (fill_question(file, graph, *each, rng) for each in file.questions)
        candidates = [
            (Question(text, []), layout)
            for text, layouts in filled
            if len(layouts) == 2 and Keyword.REFUSE not in layouts[0]
            for layout in layouts
        ]
        evaluator = LayoutEvaluator(
            QuestionReader(graph.index, vectors), Parser(vectors.width, 8, 1, 8)
        )
        answers = {i: set(names) for i, names, _ in evaluator.run_candidates(candidates, 10_000)}
        for index in range(0, len(candidates), 2):
            assert answers.get(index) == answers.get(index + 1), candidates[index]
            compared_count += bool(answers.get(index))
    assert compared_count > 15
