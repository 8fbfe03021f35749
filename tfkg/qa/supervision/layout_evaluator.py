"""Proposes layouts with the parser, and scores candidate layouts against expected answers.

It runs eagerly: on chunks this large, tracing would cost more than it saves.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import gather_rows
from tfkg.ops.strings import fold_strings
from tfkg.qa.data.answer_matching import AnswerMatcher
from tfkg.qa.data.questions import Question
from tfkg.qa.execution.action_space import ActionSpace
from tfkg.qa.execution.executor import run_programs
from tfkg.qa.execution.name_index import remove_spacing
from tfkg.qa.execution.results import list_answers
from tfkg.qa.network.decoding import decode_layouts
from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader, Reading
from tfkg.qa.program.actions import MAX_CONSTANT, MAX_VALUES, Keyword, Layout, Value
from tfkg.qa.program.features import Targets
from tfkg.qa.supervision.layout_encoder import LayoutCodec, check_actions, encode_layouts

MAX_LISTED_ANSWERS = 200
MAX_CHUNK_FACTS = 10_000_000
"""Bounds the number of layouts that run together, times the facts that each may touch."""
BEAM_SIZE, SCORE_MARGIN = 24, 10.0

type Candidates = Sequence[tuple[Question, Layout]]


class _Encoded(NamedTuple):
    """The valid ones of some candidates."""

    reading: Reading
    indices: np.ndarray
    rows: np.ndarray
    actions: np.ndarray
    frames: np.ndarray
    fits: np.ndarray


class CandidateRunner:
    def __init__(self, reader: QuestionReader) -> None:
        self.reader, self._space = reader, ActionSpace(reader.index)
        self.matcher = AnswerMatcher(reader.index.graph)

    def list_sources(self, questions: Sequence[Question]) -> list[dict[Value, list[int]]]:
        """The entities of each name in each question, in the linker's order of priority.
        A type's name is left out, because the type's own item does the same."""
        sources, schema = [], self.reader.index.schema
        types = set(schema.names[schema.relation_count :])
        for chunk in itertools.batched(questions, 2048, strict=False):
            reading = self._read_questions([each.text for each in chunk])
            codec, entities = LayoutCodec(reading), reading.operands.entities.to_list()
            for row in range(len(chunk)):
                start = MAX_CONSTANT + 1 + row * MAX_VALUES
                pairs = zip(
                    codec.list_values(row), entities[start : start + MAX_VALUES], strict=False
                )
                sources.append(
                    {value: found for value, found in pairs if found and value.text not in types}
                )
        return sources

    def find_entities(self, names: Sequence[str]) -> list[list[int]]:
        name_index = self.reader.names
        ids, _ = name_index.find_names(remove_spacing(fold_strings(tf.constant(names, tf.string))))
        entities, owners = name_index.list_entities(ids)
        return tf.RaggedTensor.from_value_rowids(entities, owners, len(names)).to_list()

    def evaluate_candidates(self, candidates: Candidates, max_facts: int) -> np.ndarray:
        """The F1 of each layout's answers for its question, or -1 if it is not valid."""
        scores = np.full(len(candidates), -1.0)
        for position, answers, count in self.run_candidates(candidates, max_facts):
            expected = candidates[position][0].answers
            scores[position] = self.matcher.compute_f1(expected, answers, count)
        return scores

    def run_candidates(
        self, candidates: Candidates, max_facts: int
    ) -> Iterator[tuple[int, list[str], int]]:
        """For each valid layout, in any order: its index, its first answers, and their count."""
        index = self.reader.index
        chunk_size = int(np.clip(MAX_CHUNK_FACTS // max_facts, 1, 1024))
        # Layouts of one shape run in step, and so take the executor few iterations.
        shapes = [[x if isinstance(x, Keyword) else -1 for x in each] for _, each in candidates]
        order = sorted(range(len(candidates)), key=shapes.__getitem__)
        for chunk in itertools.batched(order, chunk_size, strict=False):
            reading, indices, rows, actions, frames, _ = self._encode_candidates(
                [candidates[i] for i in chunk]
            )
            if not len(indices):
                continue
            programs = self._space.assemble_programs(reading.context, rows, actions, frames)
            execution = run_programs(
                index, programs, reading.operands, tf.constant(max_facts), tf.constant(False)
            )
            answers = list_answers(index, execution, MAX_LISTED_ANSWERS)
            texts = map(bytes.decode, answers.texts.numpy())
            for position, count in zip(
                np.array(chunk)[indices], answers.counts.numpy().tolist(), strict=True
            ):
                yield position, list(itertools.islice(texts, min(count, MAX_LISTED_ANSWERS))), count

    def find_answered(self, candidates: Candidates, max_facts: int) -> dict[int, list[str]]:
        """The answers by index, ascending, without the layouts that find nothing or count 0."""
        results = sorted(self.run_candidates(candidates, max_facts))
        return {index: answers for index, answers, _ in results if answers not in ([], ["0"])}

    def _read_questions(self, texts: list[str]) -> Reading:
        return self.reader.read_chunk(tf.constant(texts, tf.string))

    def _encode_candidates(self, candidates: Candidates) -> _Encoded:
        texts = dict.fromkeys(question.text for question, _ in candidates)
        row_ids = {text: row for row, text in enumerate(texts)}
        rows = np.array([row_ids[question.text] for question, _ in candidates], np.int32)
        reading = self._read_questions(list(texts))
        actions, lengths = encode_layouts(self.reader, reading, rows, [x for _, x in candidates])
        frames, fits = (
            each.numpy() for each in self._space.replay_actions(reading.context, rows, actions)
        )
        is_valid = check_actions(actions, lengths, fits) & ~(actions == Keyword.REFUSE).any(1)
        fits[np.arange(actions.shape[1]) >= lengths[:, None]] = 0
        valid = np.flatnonzero(is_valid)
        return _Encoded(reading, valid, rows[valid], actions[valid], frames[valid], fits[valid])


class LayoutEvaluator(CandidateRunner):
    def __init__(self, reader: QuestionReader, parser: Parser) -> None:
        super().__init__(reader)
        self.parser = parser

    def propose_layouts(self, questions: Sequence[Question]) -> list[list[Layout]]:
        """The parser's wide beam for each question."""
        proposals: list[list[Layout]] = []
        for chunk in itertools.batched(questions, 128, strict=False):
            reading = self._read_questions([each.text for each in chunk])
            rows, _, actions, _ = decode_layouts(
                self.parser, self.reader.vectors, self._space, reading, BEAM_SIZE, SCORE_MARGIN
            )
            codec, offset = LayoutCodec(reading), len(proposals)
            proposals += [[] for _ in chunk]
            for row, action_ids in zip(
                rows.numpy().tolist(), actions.numpy().tolist(), strict=True
            ):
                proposals[offset + row].append(codec.decode_layout(row, action_ids))
        return proposals

    def score_candidates(self, candidates: Candidates) -> np.ndarray:
        """The parser's log-probability of each layout, or minus infinity if it is not valid."""
        scores = np.full(len(candidates), -np.inf)
        for start in range(0, len(candidates), 256):
            reading, indices, rows, actions, frames, fits = self._encode_candidates(
                candidates[start : start + 256]
            )
            columns = (actions, frames[..., 0], frames[..., 1], fits)
            targets = Targets(*(tf.constant(column[:, None]) for column in columns))
            features = gather_rows(reading.features, rows)
            scores[start + indices] = -self.parser.compute_losses(
                features, targets, self.reader.vectors, Dropout()
            )
        return scores
