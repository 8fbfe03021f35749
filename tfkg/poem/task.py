"""The poem model on the shared loop."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfkg.errors import UserError
from tfkg.poem import metrics, migration, pretrained
from tfkg.poem.config import PLANNED, PoemConfig
from tfkg.poem.data import sources
from tfkg.poem.data.batches import VERSES_PER_ROW, BatchBuilder, pack_rows
from tfkg.poem.data.prepared import PreparedPoems, encode_dev, prepare_poems
from tfkg.poem.data.theme_sampler import ThemeSampler
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.poem.data.verses import UNKNOWN, Verses
from tfkg.poem.decoding.rejection import compute_policy_loss, write_by_rejection
from tfkg.poem.decoding.sampling import get_noise_size
from tfkg.poem.decoding.tables import Tables
from tfkg.poem.decoding.writing import write_planned
from tfkg.poem.network.lstm import KeywordLSTM
from tfkg.poem.network.softmax import CandidateSampler
from tfkg.poem.network.transformer import PlanningTransformer
from tfkg.poem.prosody.forms import DEFAULT_FORM, DEFAULT_TEMPERATURE
from tfkg.poem.serving import make_serving
from tfkg.training import summaries, variables
from tfkg.training.muon import Muon
from tfkg.training.served import decode_strings
from tfkg.training.task import Batch, Migration, Serving, Table, Task, Tensors

EXACT_SOFTMAX_FROM, REINFORCE_FROM = 0.95, 0.75
"""Shares of the run."""
MIN_XLA_STEPS = 300
"""A shorter run would spend more on compiling than XLA saves."""
EVALUATION_BATCH_SIZE, MAX_VALIDATION_POEMS = 16, 500


class PoemTask(Task[PoemConfig, PreparedPoems]):
    def __init__(self, config: PoemConfig, prepared: PreparedPoems) -> None:
        super().__init__(config, prepared)
        self.lexicon, self.is_planned = prepared.lexicon, config.route == PLANNED
        counts, dim = self.lexicon.counts, config.embed_dim
        self.sampled_softmax = CandidateSampler(counts, config.softmax_samples)
        self.exact_softmax = CandidateSampler(counts, 0)
        self._servings: dict[int, Serving] = {}
        self.rows = self._pack_rows(prepared.train)
        self.step_count = config.max_iter or self.default_steps()
        self.use_xla = self.step_count >= MIN_XLA_STEPS
        if self.is_planned:
            word_dim = prepared.theme_words.vectors.shape[1]
            shape = (dim, config.num_layers, config.num_key_heads, word_dim)
            self.model = PlanningTransformer(counts, *shape)
        else:
            self.model = KeywordLSTM(counts, dim, config.route != "rejection")
        model_variables = variables.find_model_variables(self.model)
        for path, array in prepared.initial_weights.items():
            variable = model_variables[path]
            # Characters that the initial weights lack start as the placeholder.
            new_rows = np.repeat(array[UNKNOWN : UNKNOWN + 1], variable.shape[0] - len(array), 0)
            variable.assign(np.concatenate([array, new_rows], dtype=np.float32))

    @classmethod
    def data_files(cls, config: PoemConfig) -> list[Path]:
        train, dev = sources.find_split_files(config.data_dir)
        return train + dev

    @classmethod
    def prepare(cls, config: PoemConfig) -> PreparedPoems:
        base, weights = pretrained.read_weights(config) if config.is_fine_tuning else (None, {})
        train, dev = sources.read_splits(config.data_dir)
        theme_words = pretrained.read_theme_words()
        if config.route != PLANNED:
            train, theme_words = [poem for poem in train if poem.form], ThemeWords.make_empty()
            if not train:
                raise UserError(f"--route={config.route} needs poems of a regulated form")
        prepared = prepare_poems(train, dev, theme_words, base, config.route == PLANNED)
        return dataclasses.replace(prepared, initial_weights=weights)

    @classmethod
    def pretrained(cls, config: PoemConfig) -> Self | None:
        if not config.is_fine_tuning:
            return None
        lexicon, weights = pretrained.read_weights(config)
        empty = encode_dev([], lexicon)
        return cls(
            config, PreparedPoems(lexicon, pretrained.read_theme_words(), empty, empty, weights)
        )

    @classmethod
    def migrate_format_1(cls, settings: dict[str, Any], prepared: dict[str, Any]) -> Migration:
        return migration.migrate_format_1(settings, prepared)

    def default_steps(self) -> int:
        three_passes = 3 * math.ceil(len(self.rows) / self.config.batch_size)
        return three_passes if self.config.is_fine_tuning else max(200, three_passes)

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        rows, builder = self.rows[self.select_rows(step, len(self.rows))], self._batch_builder
        build = builder.build_with_plan if self.is_planned else builder.build_with_keyword
        batch = build(self.prepared.train, rows, rng)
        if self.config.route == "reinforce" and step >= REINFORCE_FROM * self.step_count:
            shape = (len(rows), 2, batch["line"].shape[1], get_noise_size(len(self.lexicon.counts)))
            batch["noise"] = rng.gumbel(size=shape).astype(np.float32)
        is_exact = step >= EXACT_SOFTMAX_FROM * self.step_count
        softmax = (self.exact_softmax if is_exact else self.sampled_softmax).draw_candidates(rng)
        # Every row carries the same candidates, so that each replica's share has them.
        candidates, corrections = (np.tile(x, (len(rows), 1)) for x in softmax)
        return batch | {"candidates": candidates, "corrections": corrections}

    @tf.autograph.experimental.do_not_convert
    def loss(self, batch: Tensors) -> Tensors:
        batch = batch | {name: batch[name][0] for name in ("candidates", "corrections")}
        if self.is_planned:  # Without XLA no size is static, and the theme's layers need these.
            batch["theme_vectors"].set_shape([None, *[None] * 2, self.model.head.word_dim])
        losses, curves = self.model(batch), {}
        if self.config.route == "weighted_loss":
            losses *= tf.where(batch["planned"], float(self.config.keyword_weight), 1.0)
        total = tf.reduce_sum(losses, 1)
        if "noise" in batch:
            policy_loss, curves["reward"] = compute_policy_loss(self.model, batch)
            total += policy_loss
        return {"loss": total / tf.reduce_sum(tf.cast(batch["width"] > 0, tf.float32), 1)} | curves

    def optimizer(self, schedule: Any) -> keras.optimizers.Optimizer:
        scale = 0.1 if self.config.is_fine_tuning else 1.0
        return Muon(schedule, self.config.weight_decay, matrix_rate=0.35, scale=scale)

    def validate(self) -> dict[str, float]:
        if not (size := len(self.prepared.dev)):
            return {}
        sample = np.arange(0, size, math.ceil(size / MAX_VALIDATION_POEMS))
        perplexity = self.measure_perplexity(self.prepared.dev.select_verses(sample))
        table = self._measure_keyword_rates(8)
        rates = {f"keyword_rate_{name}": row["keyword_rate"] for name, row in table.items()}
        for name in ("rhyme_rate", "tone_rate"):
            rates[name] = float(np.mean([row[name] for row in table.values()]))
        return {"perplexity": perplexity, **rates, "score": -math.log(perplexity)}

    def summarize(self, step: int) -> None:
        classes = metrics.select_keywords_by_frequency(self.lexicon, 4)
        keywords = [*self.examples(), *(word for words in classes.values() for word in words)]
        rows = zip(
            keywords, self._write_poems(keywords, self.config.max_samples)["poem"], strict=True
        )
        summaries.write_table("poems", ("Keywords", "Poem"), rows, step)

    def test(self, output_directory: Path, /) -> Table:
        """Scores the dev poems as the data files hold them now, or as stored if they are gone."""
        dev, data_dir = self.prepared.dev, self.config.data_dir
        if Path(data_dir).exists() if data_dir else not len(dev):
            dev = encode_dev(sources.read_dev(data_dir), self.lexicon)
        table = {f"{name} keywords": x for name, x in self._measure_keyword_rates(40).items()}
        return ({"dev": {"perplexity": self.measure_perplexity(dev)}} if len(dev) else {}) | table

    def serving(self) -> Serving:
        return self._get_serving(self.config.max_samples)

    def examples(self) -> list[str]:
        return ["明月", "春风 江南", "涞", "强子", "歸雁"]

    def measure_perplexity(self, verses: Verses) -> float:
        """Per character, with the layout given and no plan or theme."""
        rows, total = self._pack_rows(verses), 0.0
        for start in range(0, len(rows), EVALUATION_BATCH_SIZE):
            part = rows[start : start + EVALUATION_BATCH_SIZE]
            total += float(self._sum_exact_losses(self._batch_builder.build_plain(verses, part)))
        return math.exp(total / len(verses.ids))

    def _pack_rows(self, verses: Verses) -> np.ndarray:
        verses_per_row = VERSES_PER_ROW if self.is_planned else 1
        return pack_rows(verses.lengths, verses_per_row, self.config.random_seed)

    @functools.cached_property
    def _batch_builder(self) -> BatchBuilder:
        lexicon = self.lexicon
        sampler = ThemeSampler(self.prepared.theme_words, lexicon.code_points)
        return BatchBuilder(lexicon.counts, lexicon.readings, lexicon.rhyme_counts, sampler)

    @functools.cached_property
    def _sum_exact_losses(self) -> Any:
        candidates, corrections = self.exact_softmax.draw_candidates(np.random.default_rng(0))
        softmax = {"candidates": candidates, "corrections": corrections}
        return tf.function(
            lambda batch: tf.reduce_sum(self.model(batch | softmax)),
            autograph=False,
            reduce_retracing=True,
        )

    def _write_poems(self, keywords: list[str], max_samples: int = 1) -> dict[str, Any]:
        """The serving graph's outputs for each of `keywords`, each with its own seed."""
        size = len(keywords)
        outputs = self._get_serving(max_samples).signatures["controlled"](
            keywords, [DEFAULT_FORM] * size, [""] * size, range(size), [DEFAULT_TEMPERATURE] * size
        )
        return {name: decode_strings(tensor.numpy()) for name, tensor in outputs.items()}

    def _measure_keyword_rates(self, count: int) -> Table:
        """What the first sample achieves, by the keyword's frequency."""
        classes = metrics.select_keywords_by_frequency(self.lexicon, count)
        return {name: metrics.measure_rates(x, self._write_poems(x)) for name, x in classes.items()}

    def _get_serving(self, max_samples: int) -> Serving:
        """Each graph is traced once. The planned route's does not depend on `max_samples`."""
        key = 0 if self.is_planned else max_samples
        if key not in self._servings:
            tables = Tables(self.lexicon, self.prepared.theme_words)
            self._servings[key] = make_serving(
                tables,
                functools.partial(write_by_rejection, self.model, key, tables)
                if key
                else functools.partial(write_planned, self.model, tables),
            )
        return self._servings[key]
