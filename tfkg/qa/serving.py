"""The export's signatures: from questions to answers, layouts and evidence."""

import enum
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfkg.ops.chunks import map_chunks
from tfkg.ops.control_flow import trace_once
from tfkg.ops.indexing import find_true_indices, gather_rows, sort_indices
from tfkg.ops.statuses import OK, apply_first_error
from tfkg.qa.answering import choose_layouts
from tfkg.qa.config import QAConfig
from tfkg.qa.execution import results
from tfkg.qa.network.link_predictor import LinkPredictor
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.suggestions import (
    GUESS_COUNT,
    MATCH_COUNT,
    NAME_COUNT,
    RELATION_COUNT,
    list_guesses,
    list_names,
)
from tfkg.training.task import Tensors

CHUNK_SIZE = 128
"""The number of questions that run together."""
MIN_SHARED_LIMIT = 4_000
"""In a chunk, a module may touch this many facts for one layout, or the chunk's share of
`max_facts` if that is more. A question that needs more is run again alone, so the peak memory of
any request is about that of two questions."""


class _Mode(enum.IntEnum):
    ANSWER = 0
    GUESS = enum.auto()
    NAMES = enum.auto()
    DETAILS = enum.auto()


class Signatures:
    """With `is_eager`, nothing is traced, which is faster for a hundred questions or fewer."""

    def __init__(
        self, parser: Parser, reader: QuestionReader, config: QAConfig, is_eager: bool = False
    ) -> None:
        self._parser, self.reader, self._config = parser, reader, config
        specs = tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)
        self._run = self._run_chunks if is_eager else trace_once(self._run_chunks, *specs)
        answer_keys = ("answers", "scores", "count", "confidence", "layout", "evidence", "table")
        self.answer = self._define_signature(
            _Mode.ANSWER, lambda out: {key: out[key] for key in answer_keys}
        )
        self.guess = self._define_signature(_Mode.GUESS, _format_guesses)
        self.names = self._define_signature(_Mode.NAMES, _format_names)

    @functools.cached_property
    def link_predictor(self) -> LinkPredictor:
        with tf.init_scope():  # The first use may be inside a trace.
            return LinkPredictor(self.reader.index, self._config.embed_dim_nmn)

    def compute_details(self, questions: list[str]) -> Tensors:
        """The outputs of `answer` and `calibration_inputs`. An `unsure` row keeps its answers."""
        return self._run(tf.constant(questions, tf.string), tf.constant(int(_Mode.DETAILS)))

    def _define_signature(self, mode: _Mode, select_outputs: Callable[[Tensors], Tensors]) -> Any:
        def serve_request(question: tf.Tensor) -> Tensors:
            outputs = self._run(question, tf.constant(int(mode)))
            return select_outputs(outputs) | {"status": outputs["status"]}

        spec = tf.TensorSpec([None], tf.string, "question")
        return tf.function(serve_request, input_signature=[spec], autograph=False)

    def _run_chunks(self, questions: tf.Tensor, mode: tf.Tensor) -> Tensors:
        """Runs chunks of similar length, each followed by its questions that passed the shared
        limit. Those are pending as the complements of their indices, and each runs alone."""
        size, max_facts = tf.size(questions), self._config.max_facts
        dtypes = dict.fromkeys(("status", "layout", "evidence", "table", "answers"), tf.string)
        dtypes |= dict.fromkeys(("confidence", "calibration_inputs", "scores"), tf.float32)
        dtypes |= dict.fromkeys(("count", "rows", "answer_rows", "positions"), tf.int32)

        def run_next(pending: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
            count = tf.where(pending[0] < 0, 1, tf.minimum(tf.size(pending), CHUNK_SIZE))
            rows = tf.maximum(pending[:count], ~pending[:count])
            limit = tf.minimum(tf.maximum(max_facts // count, MIN_SHARED_LIMIT), max_facts)
            outputs, exceeds_limit = self._run_chunk(tf.gather(questions, rows), limit, mode)
            is_final = ~exceeds_limit | (limit == max_facts)
            lists = {
                key: outputs.pop(key) for key in ("answers", "scores", "positions", "answer_rows")
            }
            lists = gather_rows(lists, find_true_indices(tf.gather(is_final, lists["answer_rows"])))
            outputs = gather_rows(outputs | {"rows": rows}, find_true_indices(is_final))
            outputs |= lists | {"answer_rows": tf.gather(rows, lists["answer_rows"])}
            outputs["calibration_inputs"] = tf.reshape(outputs["calibration_inputs"], [-1])
            retries = ~tf.gather(rows, find_true_indices(~is_final))
            return outputs, tf.concat([retries, pending[count:]], 0)

        outputs = map_chunks(run_next, sort_indices(tf.strings.length(questions)), dtypes)
        outputs["calibration_inputs"] = tf.reshape(outputs["calibration_inputs"], [-1, 4])
        cells = tf.stack([outputs.pop("answer_rows"), outputs.pop("positions")], 1)
        shape = [size, tf.reduce_max(tf.pad(cells[:, 1] + 1, [[0, 1]], constant_values=1))]
        dense = {
            key: tf.tensor_scatter_nd_update(tf.zeros(shape, dtypes[key]), cells, outputs.pop(key))
            for key in ("answers", "scores")
        }
        return gather_rows(outputs, tf.math.invert_permutation(outputs["rows"])) | dense

    def _run_chunk(
        self, questions: tf.Tensor, limit: tf.Tensor, mode: tf.Tensor
    ) -> tuple[Tensors, tf.Tensor]:
        """Outputs for each row, and flat lists of the answers with their rows and positions."""
        index, config, is_guess = self.reader.index, self._config, mode == int(_Mode.GUESS)
        # The parser doubts a relation that the entity lacks, which is just what `guess` is for.
        min_confidence = config.min_confidence * tf.where(is_guess, 0.5, 1.0)
        choice = choose_layouts(
            self._parser, self.reader, questions, min_confidence, limit, is_guess
        )
        execution, programs = choice.execution, choice.programs
        answers = results.list_answers(index, execution, config.max_answers)
        statuses = apply_first_error(
            choice.statuses, ((answers.counts == 0) & ~is_guess, "no_answer")
        )
        is_ok, has_layout = statuses == OK, choice.reading.statuses == OK
        is_ok |= (statuses == "unsure") & (mode == int(_Mode.DETAILS))
        has_layout &= statuses != "unknown_entity"
        tables = tf.cond(
            tf.reduce_any(execution.column_counts > 1),
            lambda: results.format_tables(index, programs, execution, config.max_answers),
            lambda: tf.fill(tf.shape(questions), ""),
        )
        kept = find_true_indices(tf.gather(is_ok, answers.rows))
        listed = gather_rows((answers.texts, answers.scores, answers.positions, answers.rows), kept)
        branches = [
            lambda: listed,
            lambda: list_guesses(index, self.link_predictor, choice, answers, is_ok),
            lambda: list_names(self.reader, choice, statuses),
        ]
        lists = tf.switch_case(mode % len(branches), branches)
        layouts = results.format_layouts(index, programs, choice.reading.operands)
        outputs = {
            "status": statuses,
            "count": tf.where(is_ok, answers.counts, 0),
            "confidence": choice.confidences,
            "calibration_inputs": choice.calibration_inputs,
            "layout": tf.where(has_layout, layouts, ""),
            "evidence": tf.where(is_ok, answers.evidence, ""),
            "table": tf.where(is_ok, tables, ""),
        }
        outputs |= dict(zip(("answers", "scores", "positions", "answer_rows"), lists, strict=True))
        return outputs, choice.exceeds_limit


def _pad_columns(values: tf.Tensor, width: int) -> tf.Tensor:
    padding = tf.zeros([tf.shape(values)[0], width - tf.shape(values)[1]], values.dtype)
    return tf.ensure_shape(tf.concat([values, padding], 1), [None, width])


def _format_guesses(outputs: Tensors) -> Tensors:
    return {key: _pad_columns(outputs[key], GUESS_COUNT) for key in ("answers", "scores")}


def _format_names(outputs: Tensors) -> Tensors:
    widths = {
        "known": NAME_COUNT,
        "unknown": NAME_COUNT,
        "matches": MATCH_COUNT,
        "relations": RELATION_COUNT,
    }
    columns = tf.split(
        _pad_columns(outputs["answers"], sum(widths.values())), list(widths.values()), 1
    )
    return dict(zip(widths, columns, strict=True))
