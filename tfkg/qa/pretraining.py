"""Trains the parser that the package ships: `python -m trainers.qa pretrain`."""

import dataclasses
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfkg.qa import metrics
from tfkg.qa.config import PretrainingConfig, QAConfig
from tfkg.qa.data import sample
from tfkg.qa.data.answer_matching import AnswerMatcher
from tfkg.qa.data.questions import Question, read_questions
from tfkg.qa.data.sources import Sources
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network import calibration
from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.shipped_weights import save_weights
from tfkg.qa.network.word_vectors import PieceTable, WordVectors, load_piece_table
from tfkg.qa.parser_task import ParserTraining
from tfkg.qa.program.actions import Keyword
from tfkg.qa.serving import Signatures
from tfkg.qa.supervision import pretraining_data
from tfkg.qa.supervision.examples import Examples, mix_examples
from tfkg.qa.supervision.layout_evaluator import CandidateRunner
from tfkg.qa.supervision.written.examples import (
    build_written_examples,
    fill_question_files,
    list_question_files,
)
from tfkg.text.countries import load_country_facts
from tfkg.text.graphs import Graph
from tfkg.training.task import Serving, Table, Task

WEIGHTS_NAME = "parser.npz"
GRAPHS_PER_FILE = 6
WRITTEN_SHARE = 0.42
"""The fraction of each batch that is model-written questions."""
QUESTION_FILES = ("qa_train.txt", "reworded_train.txt")


@dataclasses.dataclass(frozen=True)
class PretrainingData:
    piece_table: PieceTable
    train: list[Examples]
    dev: list[Examples]


class PretrainingTask(ParserTraining, Task[PretrainingConfig, PretrainingData]):
    output_files = (WEIGHTS_NAME,)
    refusal_rate = 0.12

    def __init__(self, config: PretrainingConfig, prepared: PretrainingData) -> None:
        super().__init__(config, prepared)
        self.build_model(prepared.piece_table)

    @classmethod
    def data_files(cls, config: PretrainingConfig) -> list[Path]:
        root = Path(config.data_dir)
        databases = [
            each / "kb.sqlite" for each in pretraining_data.split_databases(root / "spider").train
        ]
        return [
            root / "spider" / pretraining_data.SQL_FILE,
            *databases,
            *sorted(root.glob("relation-wordings/*.tsv")),
        ]

    @classmethod
    def prepare(cls, config: PretrainingConfig) -> PretrainingData:
        root, table = Path(config.data_dir), load_piece_table(config.word_vectors)
        split, vectors = pretraining_data.split_databases(root / "spider"), WordVectors(table)
        train = [
            *pretraining_data.build_sql_examples(split.train, vectors, 200, random.Random(0)),
            *pretraining_data.build_sampled_examples(
                root, vectors, config.graph_count, random.Random(1)
            ),
            *pretraining_data.build_sampled_examples(
                root, vectors, config.graph_count // 4, random.Random(2), teaches_direction=True
            ),
        ]
        written = build_written_examples(
            GRAPHS_PER_FILE * list_question_files(is_dev=False),
            pretraining_data.read_name_pool(root),
            vectors,
            random.Random(3),
        )
        train = mix_examples((train, 1 - WRITTEN_SHARE), (list(written), WRITTEN_SHARE))
        dev = pretraining_data.build_sql_examples(split.dev, vectors, 0, random.Random(0))
        return PretrainingData(table, train, list(dev))

    def get_examples(self) -> Sequence[Examples]:
        return self.prepared.train

    def default_steps(self) -> int:
        return 10_000

    def validate(self) -> dict[str, float]:
        """The share of the dev databases' compiled layouts that get over half the probability."""
        losses = []
        for examples in self.prepared.dev:
            features, targets = tf.nest.map_structure(
                lambda x: tf.constant(x, tf.int32), (examples.features, examples.targets)
            )
            losses += (
                self.model.compute_losses(features, targets, self.vectors, Dropout())
                .numpy()
                .tolist()
            )
        return {
            "loss": float(np.mean(losses)),
            "layouts": 100 * float(np.mean(np.less(losses, np.log(2)))),
            "score": 0.0,
        }

    def summarize(self, step: int) -> None:
        """The loss curves are all that pretraining shows."""

    def test(self, output_directory: Path) -> Table:
        """Calibrates on the dev databases and schemas, writes the weights, and scores the test
        databases."""
        split = pretraining_data.split_databases(Path(self.config.data_dir, "spider"))
        dev = [
            each
            for outcomes in score_databases(self.model, self.vectors, split.dev)
            for each in outcomes
        ]
        dev += score_written_questions(self.model, self.vectors, Path(self.config.data_dir))
        inputs = np.array([each.calibration_inputs for each in dev if each.answers])
        self.model.calibration.assign(
            calibration.fit_weights(
                inputs, np.array([each.f1 == 1 for each in dev if each.answers])
            )
        )
        save_weights(self.model, self.prepared.piece_table, output_directory / WEIGHTS_NAME)
        return {
            name: metrics.compute_metrics(outcomes)
            | {
                "exact_without_refusal": 100 * np.mean([x.f1 == 1 for x in outcomes]),
                "questions": len(outcomes),
            }
            for name, outcomes in zip(
                QUESTION_FILES, score_databases(self.model, self.vectors, split.test), strict=True
            )
        }

    def serving(self) -> Serving:
        """The parser over the embedded graph, to try it out."""
        reader = QuestionReader(GraphIndex(Graph.from_facts(load_country_facts())), self.vectors)
        signature = Signatures(self.model, reader, self.config).answer
        return Serving(
            {"serving_default": signature}, {"serving_default": {"question": self.examples()}}
        )

    def examples(self) -> list[str]:
        return sample.EXAMPLES


def score_written_questions(
    parser: Parser, vectors: WordVectors, data_directory: Path
) -> list[metrics.Outcome]:
    """The outcomes for the held-out model-written questions, on random graphs. A question is left
    out if its own layout finds nothing, because many wrong layouts would agree."""
    paths, outcomes = 2 * list_question_files(is_dev=True), []
    pool = pretraining_data.read_name_pool(data_directory)
    for index, layouts in fill_question_files(paths, pool, random.Random(0)):
        reader = QuestionReader(index, vectors)
        pairs = [(Question(text, []), each[0]) for text, each in layouts.items()]
        questions = [question for question, layout in pairs if Keyword.REFUSE in layout]
        found = CandidateRunner(reader).find_answered(pairs, 10_000)
        questions += [pairs[i][0]._replace(answers=answers) for i, answers in found.items()]
        signatures = Signatures(parser, reader, QAConfig(), is_eager=True)
        outcomes += metrics.score_questions(signatures, AnswerMatcher(index.graph), questions)
    return outcomes


def score_databases(
    parser: Parser, vectors: WordVectors, directories: Sequence[Path]
) -> list[list[metrics.Outcome]]:
    """The outcomes for each of `QUESTION_FILES`, over all `directories`, with default settings."""
    outcomes: list[list[metrics.Outcome]] = [[] for _ in QUESTION_FILES]
    for directory in directories:
        config = QAConfig(data_dir=str(directory))
        graph = Sources.from_config(config).read_graph()
        signatures = Signatures(
            parser, QuestionReader(GraphIndex(graph), vectors), config, is_eager=True
        )
        matcher = AnswerMatcher(graph)
        for scored, name in zip(outcomes, QUESTION_FILES, strict=True):
            if (directory / name).exists() and (directory / name).stat().st_size > 1:
                scored += metrics.score_questions(
                    signatures, matcher, read_questions(directory / name, matcher.entities)
                )
    return outcomes
