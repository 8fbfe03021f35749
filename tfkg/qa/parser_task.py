"""What pretraining and fine-tuning share: the parser, its batches, its loss and its optimizer."""

import abc
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.parser import build_parser
from tfkg.qa.network.word_vectors import PieceTable, WordVectors
from tfkg.qa.program.features import NAME_PIECES, OWNER_PIECES, WORD_PIECES, Features, Targets
from tfkg.qa.supervision.examples import BatchSampler, Examples
from tfkg.training.muon import Muon
from tfkg.training.task import Batch, Tensors

DROPOUT_RATE = 0.12
POOL_FACTOR = 8
"""The number of batches that are sorted by size together."""
_LAST_AXES = {
    "word_pieces": WORD_PIECES,
    "value_spans": 2,
    "value_pieces": WORD_PIECES,
    "item_pieces": NAME_PIECES + OWNER_PIECES,
    "item_classes": 2,
}
"""The sizes that a batch loses when it is traced with unknown shapes."""


class ParserTraining(abc.ABC):
    """The `Task` hooks of a model that is a `Parser`."""

    use_xla = False  # Batches take too many shapes to compile each.
    refusal_rate: float
    config: Any

    def build_model(self, table: PieceTable) -> None:
        self.vectors = WordVectors(table)
        self.model = build_parser(self.config, table)

    @abc.abstractmethod
    def get_examples(self) -> Sequence[Examples]: ...

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        features, targets = self._sampler.sample_batch(self.config.batch_size, rng, POOL_FACTOR)
        seeds = np.full(self.config.batch_size, rng.integers(2**31), np.int32)
        return features._asdict() | targets._asdict() | {"seeds": seeds}

    @tf.autograph.experimental.do_not_convert
    def loss(self, batch: Tensors) -> Tensors:
        for name, size in _LAST_AXES.items():
            batch = batch | {name: tf.ensure_shape(batch[name], [None, None, size])}
        features = Features(*(batch[name] for name in Features._fields))
        targets = Targets(*(batch[name] for name in Targets._fields))
        dropout = Dropout(DROPOUT_RATE, batch["seeds"][0])
        return {"loss": self.model.compute_losses(features, targets, self.vectors, dropout)}

    def optimizer(self, schedule: Any) -> Muon:
        return Muon(schedule, self.config.weight_decay, matrix_rate=3.0, iteration_count=3)

    @functools.cached_property
    def _sampler(self) -> BatchSampler:
        return BatchSampler(self.get_examples(), self.refusal_rate)
