"""Scores the model through its serving signatures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfkg.hsmm.metrics import compute_bleu
from tfkg.hsmm.serving import Generator
from tfkg.ops.statuses import OK
from tfkg.training.served import decode_strings

SCORED_TEXT_COUNT = 128


class Evaluator:
    def __init__(self, generator: Generator) -> None:
        self.signatures = generator.signatures
        self._generator = generator

    def call_signature(self, signature: str, *inputs: Sequence[str]) -> dict[str, np.ndarray]:
        return call_signature(self.signatures[signature], *inputs)

    def evaluate_records(
        self, references: Mapping[str, list[str]]
    ) -> tuple[dict[str, float], list[dict]]:
        """The metrics, and each record's outputs, for the texts `references` by record."""
        records = list(references)
        outputs = self.call_signature("serving_default", records)
        texts = outputs["text"].tolist()
        scored = select_evenly(records, SCORED_TEXT_COUNT)
        first_texts = [references[record][0] for record in scored]
        segmented = self.call_signature("segment", scored, first_texts)
        word_counts = np.array([len(text.split()) for text in first_texts])
        word_count = word_counts[segmented["status"] == OK].sum()
        metrics = {
            "bleu": compute_bleu(texts, references.values()),
            "coverage": 100 * float(np.mean(self._generator.check_coverage(records, texts))),
            "log_likelihood": float(segmented["log_prob"].sum() / max(word_count, 1)),
            "records": len(records),
        }
        names = "text", "template", "segments", "status"
        return metrics, [
            {"record": record} | {name: outputs[name][row] for name in names}
            for row, record in enumerate(records)
        ]


def call_signature(function: Callable, *inputs: Sequence[str]) -> dict[str, np.ndarray]:
    outputs = function(*(tf.constant(rows, tf.string) for rows in inputs))
    return {name: decode_strings(output.numpy()) for name, output in outputs.items()}


def select_evenly(items: Sequence[Any], count: int) -> list[Any]:
    """At most `count` of `items`, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
