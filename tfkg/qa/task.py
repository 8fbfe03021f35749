"""Question answering, for the shared loop and exporter."""

import functools
import json
import logging
import math
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfkg.ops.statuses import OK
from tfkg.qa import metrics, migration, preparation, summaries
from tfkg.qa.client import NAMES_FILE
from tfkg.qa.config import QAConfig
from tfkg.qa.data import sample
from tfkg.qa.data.answer_matching import AnswerMatcher
from tfkg.qa.data.questions import Question
from tfkg.qa.data.sources import Sources
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network import calibration
from tfkg.qa.network.link_predictor import infer_parallel_facts
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.shipped_weights import load_shipped_weights
from tfkg.qa.parser_task import ParserTraining
from tfkg.qa.preparation import QAPrepared
from tfkg.qa.program.actions import Relation, Value
from tfkg.qa.serving import Signatures
from tfkg.qa.supervision.examples import Examples
from tfkg.qa.supervision.sampling.layout_sampler import derive_wordings, sample_questions
from tfkg.training.reports import write_report
from tfkg.training.task import Migration, Serving, Table, Task

MISTAKES_FILE, UNEXPLAINED_FILE = "mistakes.tsv", "unexplained.tsv"
EXAMPLE_COUNT = 3
MIN_QUESTIONS_TO_SELECT = 200
"""On a smaller dev set, noise would select an early snapshot. Equal scores select the last."""

log = logging.getLogger(__name__)


class QATask(ParserTraining, Task[QAConfig, QAPrepared]):
    output_files = (MISTAKES_FILE, UNEXPLAINED_FILE)
    refusal_rate = 0.06
    """Lower than in pretraining, because refusals on one small schema spread to any new word."""

    def __init__(self, config: QAConfig, prepared: QAPrepared) -> None:
        super().__init__(config, prepared)
        self.build_model(prepared.piece_table)
        self._is_pretrained = load_shipped_weights(self.model, prepared.piece_table)
        if not self._is_pretrained:
            self.model.calibration.assign(calibration.PRIOR_WEIGHTS)

    @classmethod
    def data_files(cls, config: QAConfig) -> list[Path]:
        sources = Sources.from_config(config)
        return sources.list_graph_files() + sources.splits["train"] + sources.splits["dev"]

    @classmethod
    def prepare(cls, config: QAConfig) -> QAPrepared:
        return preparation.prepare_data(config)

    @classmethod
    def migrate_format_1(cls, settings: dict[str, Any], prepared: dict[str, Any]) -> Migration:
        return migration.migrate_format_1(settings, prepared)

    def get_examples(self) -> Sequence[Examples]:
        return self.prepared.examples

    def default_steps(self) -> int:
        if not self.prepared.examples:
            return 0
        steps = min(40 + 1.1 * self.prepared.wording_count, 550) if self._is_pretrained else 2000
        return math.ceil(steps * QAConfig.batch_size / self.config.batch_size)

    def validate(self) -> dict[str, float]:
        """The score ignores refusals. Confidence breaks ties, as it rises after accuracy stops."""
        if not self.prepared.dev:
            return {}
        dev = self.prepared.dev[:300]
        bare = [each._replace(text=re.sub(r"[][]", "", each.text).lower()) for each in dev[::2]]
        outcomes = self._score_questions(dev + bare)
        log_odds = np.array([each.calibration_inputs[1] for each in outcomes])
        f1 = np.array([each.f1 for each in outcomes])
        score = 100 * f1.mean() + np.mean(log_odds * np.where(f1 > 0.5, 1, -1))
        score = float(score) if len(dev) >= MIN_QUESTIONS_TO_SELECT else 0.0
        return metrics.compute_metrics(outcomes[: len(dev)]) | {"score": score}

    def summarize(self, step: int) -> None:
        questions = self.prepared.dev or [Question(text, []) for text in self.examples()]
        summaries.write_summaries(
            self.model,
            self._signatures,
            self._score_questions(questions),
            Path(self.config.exp_dir, "logs"),
            step,
        )

    def test(self, output_directory: Path) -> Table:
        if unexplained := self.prepared.unexplained:
            path = output_directory / UNEXPLAINED_FILE
            rows = ([each.file, each.line, "no_layout", each.text] for each in unexplained)
            write_report(path, ["file", "line", "cause", "question"], rows)
            log.info("%d unexplained training questions are in %s", len(unexplained), path)
        sources = preparation.find_current_sources(self.prepared, self.config)
        has_test = sources and (sources.splits["test"] or sources.graph is None)
        questions = (
            sources.read_split("test", self._matcher.entities, with_kinds=True)
            if sources and has_test
            else []
        )
        if not (outcomes := self._score_questions(questions or self.prepared.dev)):
            log.info("No dev or test questions to score")
            return {}
        path = output_directory / MISTAKES_FILE
        log.info("%d mistakes are in %s", metrics.write_mistakes(path, outcomes), path)
        return metrics.tabulate_metrics("test" if questions else "dev", outcomes)

    def serving(self) -> Serving:
        signatures = self._signatures
        functions = {
            "serving_default": signatures.answer,
            "guess": signatures.guess,
            "names": signatures.names,
        }
        names = json.dumps(signatures.reader.index.graph.entities, ensure_ascii=False)
        warmup = {"question": [*self.examples(), ""]}
        return Serving(functions, dict.fromkeys(functions, warmup), {NAMES_FILE: names})

    def examples(self) -> list[str]:
        return self._examples

    @functools.cached_property
    def _examples(self) -> list[str]:
        """Questions that the model answers: dev's, or else the simplest sampled ones."""
        if not (self.config.data_dir or self.config.KB_file):
            return sample.EXAMPLES
        index = self._signatures.reader.index
        texts = [each.text for each in self.prepared.dev[:20]]
        if len(texts) < 20:
            sampled = sample_questions(index, derive_wordings(index), 400, random.Random(0))
            sampled.sort(
                key=lambda pair: (
                    list(map(type, pair[1])) != [Value, Relation],
                    not re.fullmatch(r"Wh\w+ is the [^[]*\w\?", pair[0]),
                    len(pair[0]),
                )
            )
            texts += [text for text, _ in sampled[:20]]
        outputs = self._signatures.compute_details(texts)
        is_refused = outputs["status"].numpy() != OK.encode()
        return [
            texts[i] for i in np.argsort(is_refused, kind="stable")[:EXAMPLE_COUNT]
        ] or index.graph.entities[:1]

    @functools.cached_property
    def _signatures(self) -> Signatures:
        graph, implied = preparation.load_current_graph(self.prepared, self.config)
        inferred = np.concatenate(
            [implied, infer_parallel_facts(graph.facts, len(graph.relations), implied)]
        )
        index = GraphIndex(graph, inferred, self.prepared.learned_types)
        return Signatures(self.model, QuestionReader(index, self.vectors), self.config)

    @functools.cached_property
    def _matcher(self) -> AnswerMatcher:
        return AnswerMatcher(self._signatures.reader.index.graph)

    def _score_questions(self, questions: Sequence[Question]) -> list[metrics.Outcome]:
        return (
            metrics.score_questions(self._signatures, self._matcher, questions) if questions else []
        )
