"""Reads the graph and the questions, and finds the layouts to train on."""

import dataclasses
import logging
import random
from pathlib import Path

import numpy as np

from tfkg.errors import UserError
from tfkg.qa.config import QAConfig
from tfkg.qa.data.questions import Question
from tfkg.qa.data.sources import Sources
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.learned_types import LearnedType
from tfkg.qa.execution.memory import NO_FACTS
from tfkg.qa.network.parser import build_parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.shipped_weights import load_shipped_weights
from tfkg.qa.network.word_vectors import PieceTable, WordVectors, load_piece_table
from tfkg.qa.supervision import fine_tuning_data
from tfkg.qa.supervision.examples import Examples
from tfkg.qa.supervision.layout_evaluator import LayoutEvaluator
from tfkg.text.graphs import Graph
from tfkg.text.splits import split_train_dev
from tfkg.training.run_directory import hash_files

MAX_DEV_QUESTIONS = 1000
MIN_QUESTIONS_TO_SPLIT = 200
"""With fewer training questions than this, none are given up for a dev split."""

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class QAPrepared:
    graph: Graph
    graph_digest: str
    graph_paths: dict[str, str]
    """The settings that located the graph, as absolute paths."""
    piece_table: PieceTable
    dev: list[Question]
    examples: list[Examples] = dataclasses.field(default_factory=list)
    wording_count: int = 0
    implied_facts: np.ndarray = dataclasses.field(default_factory=NO_FACTS.copy)
    """Facts that the training answers assert and the graph lacks."""
    unexplained: list[Question] = dataclasses.field(default_factory=list)
    """The training questions that no layout answers."""
    learned_types: list[LearnedType] = dataclasses.field(default_factory=list)


def prepare_data(config: QAConfig) -> QAPrepared:
    sources = Sources.from_config(config)
    graph = sources.read_graph()
    counts = len(graph.facts), len(graph.entities), len(graph.relations)
    log.info("Graph: %d facts, %d entities, %d relations", *counts)
    entities = (
        set(graph.entities) if sources.graph is None or any(sources.splits.values()) else set()
    )
    train = sources.read_split("train", entities, with_kinds=config.gold_layouts)
    dev = sources.read_split("dev", entities, with_kinds=False)
    sources.read_split("test", entities, with_kinds=False)  # Reports its errors before training.
    if not dev and len(train) >= MIN_QUESTIONS_TO_SPLIT:
        train, dev = split_train_dev(train, lambda question: question.text)
    prepared = QAPrepared(
        graph,
        hash_files(sources.list_graph_files()),
        get_graph_paths(config),
        load_piece_table(config.word_vectors),
        random.Random(0).sample(dev, min(len(dev), MAX_DEV_QUESTIONS)),
    )
    return add_examples(prepared, config, train)


def add_examples(prepared: QAPrepared, config: QAConfig, train: list[Question]) -> QAPrepared:
    table = prepared.piece_table
    parser = build_parser(config, table)
    if not (has_prior := load_shipped_weights(parser, table)):
        log.warning(
            "The shipped parser needs the default --word_vectors, --embed_dim_txt, --num_layers "
            "and --lstm_dim. Training a new one, which will know only this graph's wordings"
        )
    elif not train:
        log.info("No training questions: using the shipped parser as it is")
        return prepared
    reader = QuestionReader(GraphIndex(prepared.graph), WordVectors(table))
    evaluator, groups = LayoutEvaluator(reader, parser), []
    if train:
        groups = fine_tuning_data.explain_questions(train, evaluator, config, has_prior)
        evaluator = fine_tuning_data.learn_types(groups, evaluator, config, has_prior)
    explained = [group for group in groups if group.is_explained]
    unexplained = sorted(
        (question for group in groups if not group.is_explained for question in group.questions),
        key=lambda question: (question.file, question.line),
    )
    if train and not explained:
        first = unexplained[0]
        location = f"{first.file}:{first.line}"
        raise UserError(
            f"the graph answers none of the training questions; the first is {location}"
        )
    log.info("Training questions: %d, of which no layout explains %d", len(train), len(unexplained))
    return dataclasses.replace(
        prepared,
        examples=fine_tuning_data.build_fine_tuning_examples(evaluator, explained),
        wording_count=len(explained),
        implied_facts=fine_tuning_data.list_implied_facts(explained, reader.index),
        unexplained=unexplained,
        learned_types=evaluator.reader.index.learned_types,
    )


def get_graph_paths(config: QAConfig) -> dict[str, str]:
    paths = {name: getattr(config, name) for name in ("data_dir", "KB_file", "alias_file")}
    return {name: str(Path(path).absolute()) for name, path in paths.items() if path}


def load_current_graph(prepared: QAPrepared, config: QAConfig) -> tuple[Graph, np.ndarray]:
    """The graph that the settings name, and the implied facts in its ids.

    The stored graph serves if its files are unchanged, or are gone from where they were.
    """
    stored = prepared.graph, prepared.implied_facts
    sources = find_current_sources(prepared, config)
    if not sources or hash_files(sources.list_graph_files()) == prepared.graph_digest:
        return stored
    log.info("Answering from the current %s", ", ".join(map(str, sources.list_graph_files()[:3])))
    graph = sources.read_graph()
    if not len(prepared.implied_facts):
        return graph, NO_FACTS
    entity_ids = _map_names(prepared.graph.entities, graph.entities)
    relation_ids = _map_names(prepared.graph.relations, graph.relations)
    subjects, relations, objects = prepared.implied_facts.T
    implied = np.stack([entity_ids[subjects], relation_ids[relations], entity_ids[objects]], 1)
    return graph, implied[(implied >= 0).all(1)]


def find_current_sources(prepared: QAPrepared, config: QAConfig) -> Sources | None:
    """None if the run's own data has been removed."""
    paths = get_graph_paths(config)
    if paths == prepared.graph_paths and not all(Path(path).exists() for path in paths.values()):
        log.info("The run's data is gone: using the graph that it stored")
        return None
    return Sources.from_config(config)


def _map_names(old_names: list[str], new_names: list[str]) -> np.ndarray:
    """The index of each of `old_names` in `new_names`, or -1."""
    indices = {name: index for index, name in enumerate(new_names)}
    return np.array([indices.get(name, -1) for name in old_names], np.int32)
