"""Turns the files of model-written questions into training examples."""

import random
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.actions import Layout
from tfkg.qa.supervision.examples import Examples
from tfkg.qa.supervision.layout_encoder import build_examples
from tfkg.qa.supervision.sampling.synthetic_graphs import NamePool
from tfkg.qa.supervision.written.layouts import fill_question
from tfkg.qa.supervision.written.question_files import QUESTION_DIRECTORY, read_question_file
from tfkg.qa.supervision.written.random_graphs import build_random_graph

DEV_FILE_PERIOD = 12
"""One of this many files is held out."""


def list_question_files(is_dev: bool) -> list[Path]:
    """Holds whole schemas out, by a hash of their names."""
    paths = sorted(QUESTION_DIRECTORY.glob("*.txt"))
    return [x for x in paths if (zlib.crc32(x.stem.encode()) % DEV_FILE_PERIOD == 0) == is_dev]


def fill_question_files(
    paths: Iterable[Path], pool: NamePool, rng: random.Random
) -> Iterator[tuple[GraphIndex, dict[str, list[Layout]]]]:
    """A random graph for each of `paths`, and the layouts of the file's questions about it."""
    for path in paths:
        file = read_question_file(path)
        graph = build_random_graph(file, pool, rng)
        pairs = (fill_question(file, graph, *each, rng) for each in 2 * file.questions)
        yield graph.index, {vary_case(text, rng): layouts for text, layouts in pairs if layouts}


def build_written_examples(
    paths: Iterable[Path], pool: NamePool, vectors: WordVectors, rng: random.Random
) -> Iterator[Examples]:
    for index, layouts in fill_question_files(paths, pool, rng):
        reader, weights = QuestionReader(index, vectors), [1.0] * len(layouts)
        yield from build_examples(reader, list(layouts), list(layouts.values()), weights)


def vary_case(question: str, rng: random.Random, probability: float = 0.2) -> str:
    return question.lower().rstrip(" ?.") if rng.random() < probability else question
