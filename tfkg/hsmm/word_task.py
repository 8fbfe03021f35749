"""Training, testing and export of the model that learns words from unspaced text."""

import dataclasses
import functools
import itertools
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfkg.errors import UserError
from tfkg.hsmm import semi_markov
from tfkg.hsmm.config import HsmmConfig
from tfkg.hsmm.data.candidates import CHUNK_SIZE, CandidateFinder, Candidates, count_candidates
from tfkg.hsmm.data.pairs import find_split_files
from tfkg.hsmm.data.records import MAX_BYTES, Status
from tfkg.hsmm.data.tokens import join_tokens
from tfkg.hsmm.evaluation import call_signature, select_evenly
from tfkg.hsmm.metrics import compute_word_f1
from tfkg.hsmm.network.word_model import WordModel
from tfkg.hsmm.signatures import Outputs, make_signature
from tfkg.hsmm.summaries import write_json_lines
from tfkg.ops.indexing import count_true
from tfkg.ops.statuses import validate_strings
from tfkg.text.files import find_file, read_lines
from tfkg.text.splits import split_train_dev
from tfkg.training import summaries
from tfkg.training.task import Batch, Serving, Table, Task, Tensors

WINDOW_LENGTH, WINDOWS_PER_ROW = 64, 4
EPOCH_COUNT = 8
MIN_STEPS, MAX_STEPS = 100, 5000
MAX_SENTENCE_LENGTH = MAX_BYTES // 4
VALIDATION_SENTENCE_COUNT = 256


@dataclasses.dataclass(frozen=True)
class WordData:
    candidates: Candidates
    span_ids: np.ndarray
    """The candidate at each start and length of the concatenated sentences, or -1."""
    sentences: dict[str, list[str]]
    """Some training sentences, and the held-out ones, by split."""


class WordTask(Task[HsmmConfig, WordData]):
    model: WordModel
    use_xla = False

    def __init__(self, config: HsmmConfig, prepared: WordData) -> None:
        super().__init__(config, prepared)
        self.model = WordModel(prepared.candidates)

    @classmethod
    def data_files(cls, config: HsmmConfig) -> list[Path]:
        files = find_split_files(Path(config.data_dir), [".txt"])
        return [paths[0] for paths in files.values()] if "train" in files else []

    @classmethod
    def prepare(cls, config: HsmmConfig) -> WordData:
        splits = _read_sentences(Path(config.data_dir))
        candidates = count_candidates(splits["train"], config.max_segment_length)
        finder, chunks = CandidateFinder(candidates), []
        for chunk in itertools.batched(splits["train"], CHUNK_SIZE, strict=False):
            units, span_ids = finder.find_spans(tf.constant(chunk))
            chunks.append(span_ids[units != ""].numpy())
        splits["train"] = select_evenly(splits["train"], 4)
        return WordData(candidates, np.concatenate(chunks), splits)

    def default_steps(self) -> int:
        step_size = self.config.batch_size * WINDOWS_PER_ROW * WINDOW_LENGTH
        steps = math.ceil(EPOCH_COUNT * len(self.prepared.span_ids) / step_size)
        return min(max(steps, MIN_STEPS), MAX_STEPS)

    def optimizer(self, schedule: Any) -> keras.optimizers.Optimizer:
        return keras.optimizers.Adam(schedule, epsilon=1e-5)

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        span_ids = self.prepared.span_ids
        starts = rng.integers(len(span_ids), size=[self.config.batch_size, WINDOWS_PER_ROW, 1])
        return {"span_ids": span_ids[(starts + np.arange(WINDOW_LENGTH)) % len(span_ids)]}

    @tf.autograph.experimental.do_not_convert
    def loss(self, batch: Tensors) -> Tensors:
        shape = [-1, WINDOW_LENGTH, self.prepared.candidates.max_length]
        span_ids = tf.reshape(batch["span_ids"], shape)
        lengths = tf.fill(tf.shape(span_ids)[:1], WINDOW_LENGTH)
        log_prob = semi_markov.log_likelihood(*self.model.build_lattice(span_ids, lengths, True))
        return {
            "loss": -tf.reduce_mean(tf.reshape(log_prob, [-1, WINDOWS_PER_ROW]), 1) / WINDOW_LENGTH
        }

    def validate(self) -> dict[str, float]:
        if not (sentences := self.prepared.sentences.get("dev")):
            return {}
        metrics, _ = self._evaluate_split(select_evenly(sentences, VALIDATION_SENTENCE_COUNT))
        return metrics | {"score": 0.0}

    def summarize(self, step: int) -> None:
        sentences = select_evenly(self.prepared.sentences.get("dev") or self.examples(), 20)
        words = call_signature(self._split, sentences)["words"]
        summaries.write_table("words", ["sentence"], ([row] for row in words), step)

    def test(self, output_directory: Path, /) -> Table:
        splits, directory = self.prepared.sentences, Path(self.config.data_dir)
        gold_paths = {}
        if directory.is_dir() and self.data_files(self.config):
            splits = _read_sentences(directory)
            gold_paths = {n: find_file(directory, f"{n}.txt") for n in ("dev_gold", "test_gold")}
        held_out = {split: sentences for split, sentences in splits.items() if split != "train"}
        gold = {n: [line for _, line in read_lines(path)] for n, path in gold_paths.items() if path}
        held_out |= {
            name: ["".join(line.split()) for line in lines] for name, lines in gold.items()
        }
        table = {}
        for split in (split for split in held_out if held_out[split]):
            table[split], outputs = self._evaluate_split(held_out[split])
            if split in gold:
                table[split] |= compute_word_f1([row["words"] for row in outputs], gold[split])
            write_json_lines(output_directory / f"{split}_outputs.jsonl", outputs)
        return table

    def serving(self) -> Serving:
        return Serving({"split": self._split}, {"split": {"text": (self.examples() * 2)[:4]}})

    def examples(self) -> list[str]:
        return self.prepared.sentences["train"]

    @functools.cached_property
    def _split(self) -> Any:
        finder = CandidateFinder(self.prepared.candidates)

        def split_chunk(texts: tf.Tensor) -> tuple[Outputs, Status]:
            texts, status_names = validate_strings(texts, MAX_BYTES)
            units, span_ids = finder.find_spans(texts)
            lengths = count_true(units != "")
            best = semi_markov.viterbi(*self.model.build_lattice(span_ids, lengths, True))
            log_prob = semi_markov.log_likelihood(
                *self.model.build_lattice(span_ids, lengths, False)
            )
            words = join_tokens(tf.where(best.starts, " " + tf.strings.strip(units), units))
            return {"words": words, "log_prob": log_prob}, Status(
                status_names, tf.zeros_like(texts)
            )

        dtypes = {"words": tf.string, "log_prob": tf.float32}
        return make_signature(split_chunk, dtypes, text=tf.string)

    def _evaluate_split(self, sentences: list[str]) -> tuple[dict[str, float], list[dict]]:
        outputs = call_signature(self._split, sentences)
        log_likelihood = float(outputs["log_prob"].sum()) / sum(map(len, sentences))
        rows = zip(sentences, outputs["words"], outputs["status"], strict=True)
        return {"log_likelihood": log_likelihood, "sentences": len(sentences)}, [
            {"text": text, "words": words, "status": status} for text, words, status in rows
        ]


def _read_sentences(directory: Path) -> dict[str, list[str]]:
    """The lines of each split. A longer line than `split` accepts is cut into pieces."""
    splits = {
        split: [
            line[start : start + MAX_SENTENCE_LENGTH]
            for _, line in read_lines(paths[0])
            for start in range(0, len(line), MAX_SENTENCE_LENGTH)
        ]
        for split, paths in find_split_files(directory, [".txt"]).items()
    }
    if not any(character.isalpha() for line in splits["train"] for character in line):
        raise UserError(f"the train.txt in {directory} has no letters")
    if not splits.get("dev"):
        splits["train"], splits["dev"] = split_train_dev(splits["train"], str, one_in=50)
    return splits
