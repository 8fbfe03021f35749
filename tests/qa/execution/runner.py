"""Runs layout texts through the executor, without a parser."""

import re
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tests.qa.execution import oracle
from tfkg.qa.execution import executor, results
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.step import Operands
from tfkg.qa.program.modules import Module
from tfkg.text.graphs import Graph

MAX_ANSWERS = 1000
_INPUT_SIGNATURE = [
    *[tf.TensorSpec([None], tf.int32)] * 5,
    tf.TensorSpec([None], tf.float64),
    tf.TensorSpec([None], tf.string),
    *[tf.TensorSpec([], tf.int32)] * 2,
    tf.TensorSpec([], tf.bool),
]


class Result(NamedTuple):
    answers: list[str]
    scores: list[float]
    answer_count: int
    evidence: str
    table: str
    layout: str
    answer_hash: int
    exceeds_limit: bool


class LayoutRunner:
    """Runs eagerly unless `is_traced`, because one batch takes less time than a trace."""

    def __init__(self, facts, inferred_facts=(), is_traced=False):
        self.graph = Graph.from_facts(facts)
        self._entity_ids = {name: index for index, name in enumerate(self.graph.entities)}
        inferred = [
            (self._entity_ids[subject], self.graph.relations.index(relation), self._entity_ids[x])
            for subject, relation, x in inferred_facts
        ]
        self.index = GraphIndex(self.graph, np.array(inferred, np.int32).reshape(-1, 3))
        if is_traced:
            self._execute_programs = tf.function(
                self._execute_programs, _INPUT_SIGNATURE, autograph=False
            )

    def run_layouts(self, layouts, max_facts=10**6, max_answers=MAX_ANSWERS, use_inferred=False):
        inputs = (*self._assemble_layouts(layouts), max_facts, max_answers, use_inferred)
        tensors = [
            tf.constant(x, spec.dtype) for x, spec in zip(inputs, _INPUT_SIGNATURE, strict=True)
        ]
        outputs = tf.nest.map_structure(_convert_to_list, self._execute_programs(*tensors))
        answers, *row_outputs = outputs
        rows = [
            Result([], [], *fields)
            for fields in zip(answers.counts, answers.evidence, *row_outputs, strict=True)
        ]
        for row, text, score in zip(answers.rows, answers.texts, answers.scores, strict=True):
            rows[row].answers.append(text)
            rows[row].scores.append(score)
        return rows

    def _assemble_layouts(self, layouts):
        """Any module without its own argument gets the last relation, which names a column."""
        modules, arguments, splits, texts = [], [], [0], [""]
        for layout in layouts:
            relation = 0
            for name, argument in [*oracle.split_modules(layout), ("val_desc", "")]:
                modules.append(Module[name.upper()])
                if name in ("key_all", "key_filter"):
                    item = self.index.schema.names.index(argument.removeprefix("^"))
                    relation = 2 * item + argument.startswith("^")
                if takes_value := name in ("key_find", "value"):
                    texts.append(argument)
                arguments.append(len(texts) - 1 if takes_value else relation)
            splits.append(len(modules))
        entities = [self._entity_ids[text] for text in texts if text in self._entity_ids]
        entity_splits = np.cumsum([0, *(text in self._entity_ids for text in texts)])
        numbers = list(map(_encode_literal, texts))
        return modules, arguments, splits, entities, entity_splits, numbers, texts

    def _execute_programs(self, *inputs):
        modules, arguments, splits, entities, entity_splits, numbers, texts, *options = inputs
        max_facts, max_answers, use_inferred = options
        programs = executor.Programs(
            tf.RaggedTensor.from_row_splits(modules, splits, validate=False),
            tf.RaggedTensor.from_row_splits(arguments, splits, validate=False),
        )
        entities = tf.RaggedTensor.from_row_splits(entities, entity_splits, validate=False)
        operands = Operands(entities, numbers, texts)
        execution = executor.run_programs(self.index, programs, operands, max_facts, use_inferred)
        return (
            results.list_answers(self.index, execution, max_answers),
            results.format_tables(self.index, programs, execution, max_answers),
            results.format_layouts(self.index, programs, operands),
            results.hash_answers(self.index, execution)[0],
            execution.exceeds_limit,
        )


def _encode_literal(text):
    """A number, a date as `yyyymmddhhmmss`, or NaN."""
    value, kind = oracle.parse_value(text)
    if kind == "date":
        return float(re.sub(r"\D", "", text).ljust(14, "0"))
    return value if kind == "number" else np.nan


def _convert_to_list(tensor):
    values = tensor.numpy().tolist()
    return [value.decode() for value in values] if tensor.dtype == tf.string else values
