"""Training, testing and export of the model that writes texts from records."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfkg.hsmm import summaries
from tfkg.hsmm.config import HsmmConfig
from tfkg.hsmm.data import sample
from tfkg.hsmm.data.batches import BatchPlanner
from tfkg.hsmm.data.corpus import Corpus, build_corpus
from tfkg.hsmm.data.examples import parse_examples
from tfkg.hsmm.data.facts import FEATURE_COUNT, FEATURE_GROUPS, Facts
from tfkg.hsmm.data.lexicon import Lexicon
from tfkg.hsmm.data.mentions import Text
from tfkg.hsmm.data.pairs import Pair, add_dev_split, find_pair_files, read_splits
from tfkg.hsmm.evaluation import Evaluator, select_evenly
from tfkg.hsmm.metrics import group_references
from tfkg.hsmm.network.lattice import build_lattice, compute_log_prob
from tfkg.hsmm.network.model import TemplateModel
from tfkg.hsmm.serving import Generator
from tfkg.training import storage
from tfkg.training.muon import Muon
from tfkg.training.task import Batch, Serving, Table, Task, Tensors

DEFAULT_SEGMENT_LENGTH = 10
MIN_STEPS, MAX_STEPS = 300, 8000
MAX_SYNTHETIC_SHARE = 0.35
NULL_PENALTY = 0.5
"""In nats for each token of the null state, which could otherwise take over every word."""
FEATURE_DROPOUT, ENTITY_DROPOUT = 0.1, 0.5
VALIDATION_RECORD_COUNT = 48
"""Validation only draws curves, and decoding is its main cost."""
INVENTORY_RECORD_COUNT = 512


@dataclasses.dataclass(frozen=True)
class TemplateData:
    lexicon: Lexicon
    corpus: Corpus
    splits: dict[str, list[tuple[str, str]]]
    """The records and texts of each split."""


def prepare_splits(splits: dict[str, list[Pair]], config: HsmmConfig) -> TemplateData:
    for split in splits.keys() - {"train"}:
        parse_examples(splits[split])  # Refuses a malformed record before training starts.
    lexicon, corpus = build_corpus(splits["train"], config.vocabulary_size)
    return TemplateData(lexicon, corpus, {k: [p[:2] for p in pairs] for k, pairs in splits.items()})


class TemplateTask(Task[HsmmConfig, TemplateData]):
    model: TemplateModel
    use_xla = False
    """Unpadded batches without XLA are faster than a few compiled shapes."""

    def __init__(self, config: HsmmConfig, prepared: TemplateData) -> None:
        super().__init__(config, prepared)
        self.model = TemplateModel(
            prepared.lexicon,
            config.hidden_dim,
            config.max_segment_length or DEFAULT_SEGMENT_LENGTH,
        )

    @classmethod
    def data_files(cls, config: HsmmConfig) -> list[Path]:
        if not config.data_dir:
            return [sample.FILE]
        files = find_pair_files(Path(config.data_dir))
        return [path for paths in files.values() for path in paths] if files.get("train") else []

    @classmethod
    def prepare(cls, config: HsmmConfig) -> TemplateData:
        if config.data_dir:
            return prepare_splits(read_splits(Path(config.data_dir)), config)
        return prepare_splits(add_dev_split({"train": sample.make_pairs()}), config)

    def default_steps(self) -> int:
        steps = 700 * math.sqrt(len(self.prepared.splits["train"])) / self.config.batch_size
        return min(max(round(steps), MIN_STEPS), MAX_STEPS)

    def optimizer(self, schedule: Any) -> Muon:
        return Muon(schedule, self.config.weight_decay, matrix_rate=3, iteration_count=4)

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        corpus = self.prepared.corpus
        rows = self._planner.select_rows(step)
        shape = corpus.sizes[rows].max(0).tolist()
        batch = corpus.gather_batch(rows, shape)
        is_kept = rng.random(batch["features"].shape, np.float32) >= FEATURE_DROPOUT
        is_kept[..., 0] = True
        # Without its entities' identities, a record looks like one that training never saw.
        is_anonymous = (rng.random([len(rows), 1]) < ENTITY_DROPOUT) & (batch["subject_ids"] > 0)
        is_kept[..., FEATURE_GROUPS["subject"].start] = ~is_anonymous
        is_kept[..., FEATURE_GROUPS["object"].start] = ~is_anonymous
        batch["features"] *= is_kept
        noise_shape = len(rows), shape[1], self.model.width + self.model.hidden_width
        noise = np.frombuffer(rng.bytes(math.prod(noise_shape)), np.uint8).reshape(noise_shape)
        return batch | {"is_kept": noise >= 256 * self._dropout_rate}

    @tf.autograph.experimental.do_not_convert
    def loss(self, batch: Tensors) -> Tensors:
        facts = Facts._make(batch[name] for name in Facts._fields)
        text = Text._make(batch[name] for name in Text._fields)
        facts = facts._replace(
            features=tf.ensure_shape(facts.features, [None, None, FEATURE_COUNT])
        )
        scales = tf.cast(batch["is_kept"], tf.float32) / (1 - self._dropout_rate)
        scales = tf.ensure_shape(scales, [None, None, self.model.width + self.model.hidden_width])
        lattice = build_lattice(self.model, facts, text, batch["is_clean"], scales, NULL_PENALTY)
        log_prob = compute_log_prob(lattice)
        return {
            "loss": -log_prob,
            "log_likelihood": log_prob / tf.cast(lattice.lengths, tf.float32),
        }

    def validate(self) -> dict[str, float]:
        if "dev" not in self.prepared.splits:
            return {}
        references = group_references(self.prepared.splits["dev"])
        records = select_evenly(list(references), VALIDATION_RECORD_COUNT)
        metrics, _ = self._evaluator.evaluate_records(
            {record: references[record] for record in records}
        )
        # Equal scores select the last snapshot. Its learning rate has decayed to 0, which gains
        # more than the noise of BLEU on a small dev set could reveal.
        return metrics | {"score": 0.0}

    def summarize(self, step: int) -> None:
        records, texts = zip(*self._select_pairs(12), strict=True)
        generated = self._evaluator.call_signature("serving_default", records)
        references = self._evaluator.call_signature("segment", records, texts)
        summaries.write_examples(records, generated, references["segments"], step)
        self._inventory.write_summaries(step)

    def test(self, output_directory: Path, /) -> Table:
        splits: dict[str, Sequence[Sequence[str]]] = dict(self.prepared.splits)
        data_directory = Path(self.config.data_dir)
        # The files may have been edited since training. If they are gone, the stored pairs serve.
        if self.config.data_dir and data_directory.is_dir() and self.data_files(self.config):
            splits = dict(read_splits(data_directory))
        table = {}
        for split in (split for split in splits if split != "train"):
            table[split], outputs = self._evaluator.evaluate_records(
                group_references(splits[split])
            )
            summaries.write_json_lines(output_directory / f"{split}_outputs.jsonl", outputs)
        storage.write_text(output_directory / "templates.txt", str(self._inventory))
        return table

    def serving(self) -> Serving:
        records, texts = zip(*self._select_pairs(3), strict=True)
        templates = [
            self._evaluator.call_signature("serving_default", records[:1])["template"][0],
            "...",
            "…",
        ]
        warmup: dict[str, dict[str, Sequence[Any]]] = {
            "serving_default": {"record": records},
            "with_template": {"record": records, "template": templates},
            "sample": {"record": records, "seed": [0, 1, 2], "temperature": [1.0, 0.5, 0.0]},
            "segment": {"record": records, "text": texts},
        }
        return Serving(self._evaluator.signatures, warmup, {"templates.txt": str(self._inventory)})

    def examples(self) -> list[str]:
        return list(dict(self._select_pairs(4)))

    @functools.cached_property
    def _dropout_rate(self) -> float:
        """Rises with the number of epochs that the default step count makes."""
        example_count = self.default_steps() * self.config.batch_size
        epoch_count = example_count / len(self.prepared.splits["train"])
        return float(np.clip(0.1 * math.log2(epoch_count / 3), 0.05, 0.3))

    @functools.cached_property
    def _planner(self) -> BatchPlanner:
        corpus, config = self.prepared.corpus, self.config
        synthetic, real = (np.flatnonzero(corpus.is_synthetic == flag) for flag in (True, False))
        repeat_count = math.ceil(len(synthetic) * (1 / MAX_SYNTHETIC_SHARE - 1) / len(real))
        rows = np.concatenate([synthetic, np.tile(real, max(repeat_count, 1))])
        return BatchPlanner(corpus.sizes, rows, config.batch_size, config.random_seed)

    @functools.cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(Generator(self.model, self.prepared.lexicon, self.config))

    @functools.cached_property
    def _inventory(self) -> summaries.Inventory:
        """Counts the outputs of the weights at first use, which is after training."""
        records = select_evenly([*dict(self.prepared.splits["train"])], INVENTORY_RECORD_COUNT)
        return summaries.Inventory(
            records, self._evaluator.call_signature("serving_default", records)
        )

    def _select_pairs(self, count: int) -> list[tuple[str, str]]:
        """At least three pairs, from dev if it has records that the model accepts."""
        for split in ("dev", "train"):
            pairs = select_evenly([*dict(self.prepared.splits.get(split, ())).items()], count)
            statuses = self._evaluator.call_signature(
                "segment", *([p[i] for p in pairs] for i in (0, 1))
            )["status"]
            if pairs := [p for p, status in zip(pairs, statuses, strict=True) if status == "ok"]:
                break
        return (pairs * 3)[: max(3, len(pairs))]
