"""Trains poem weights for the package from scratch on a GPU, under Keras's JAX backend.

    python -m benchmarks.poem_pretrain prepare --work_dir WORK --data_dir DATA
    KERAS_BACKEND=jax python -m benchmarks.poem_pretrain train --work_dir WORK
    python -m benchmarks.poem_pretrain pack --work_dir WORK

`train` reads only WORK/arrays.npz and imports no TensorFlow, so it can run on another machine. It
uses the network, batches and optimizer of `python -m trainers.poem`, and adds dropout. The learning
rate follows the clock, so that a run ends on time. After `pack`, the defaults in
`tfkg/poem/config.py` must be set to `SHAPE`.
"""

import argparse
import collections
import dataclasses
import functools
import itertools
import logging
import multiprocessing
import os
import time
from pathlib import Path

import numpy as np

from tfkg.poem.data.batches import VERSES_PER_ROW, BatchBuilder, pack_rows
from tfkg.poem.data.theme_sampler import ThemeSampler
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.poem.data.verses import Verses

SHAPE = {"embed_dim": 256, "num_layers": 4, "num_key_heads": 1}
WARM_UP_FRACTION, DECAY_FRACTION, MATRIX_RATE, EVALUATION_COUNT = 0.02, 0.75, 0.35, 8


def prepare_arrays(flags):
    from tfkg.poem import pretrained
    from tfkg.poem.data.prepared import prepare_poems
    from tfkg.poem.data.sources import read_splits
    from tfkg.training import storage

    prepared = prepare_poems(*read_splits(flags.data_dir), pretrained.read_theme_words())
    lexicon = prepared.lexicon
    storage.write_archive(flags.work_dir / "lexicon.npz", lexicon)
    names = ("counts", "readings", "rhyme_counts", "code_points")
    arrays = {name: getattr(lexicon, name) for name in names}
    for part in ("train", "dev", "theme_words"):
        arrays |= {f"{part}/{k}": v for k, v in dataclasses.asdict(getattr(prepared, part)).items()}
    arrays["train/ids"] = arrays["train/ids"].astype(np.int16)
    np.savez_compressed(flags.work_dir / "arrays.npz", **arrays)


@functools.cache
def load_data(work_dir):
    """The arrays, the batch builder, and each split's verses and packed rows."""
    arrays = dict(np.load(work_dir / "arrays.npz"))

    def read_part(name, cls):
        return cls(*(arrays[f"{name}/{field.name}"] for field in dataclasses.fields(cls)))

    sampler = ThemeSampler(read_part("theme_words", ThemeWords), arrays["code_points"])
    builder = BatchBuilder(arrays["counts"], arrays["readings"], arrays["rhyme_counts"], sampler)
    splits = [read_part(name, Verses) for name in ("train", "dev")]
    return arrays, builder, *((x, pack_rows(x.lengths, VERSES_PER_ROW, 0)) for x in splits)


def build_batch(flags, step):
    _, builder, (verses, rows), _ = load_data(flags.work_dir)
    epoch, index = divmod(step, len(rows) // flags.batch_size)
    order = np.random.default_rng([1, epoch]).permutation(len(rows))
    selected = rows[order[index * flags.batch_size : (index + 1) * flags.batch_size]]
    batch = builder.build_with_plan(verses, selected, np.random.default_rng([0, step]))
    return {name: x.astype(np.int16) if x.dtype == np.int32 else x for name, x in batch.items()}


def train_weights(flags):
    arrays, builder, (_, train_rows), dev = load_data(flags.work_dir)
    pool = multiprocessing.get_context("fork").Pool(max(1, min(14, os.cpu_count() - 2)))
    pending = collections.deque(pool.apply_async(build_batch, (flags, i)) for i in range(32))

    import jax  # After the fork, because JAX starts threads.
    import keras

    from tfkg.poem.network.transformer import PlanningTransformer
    from tfkg.training.muon import Muon
    from tfkg.training.variables import find_model_variables

    keras.config.disable_flash_attention()
    keras.utils.set_random_seed(0)
    counts = arrays["counts"]
    model = PlanningTransformer(counts, *SHAPE.values(), arrays["theme_words/vectors"].shape[1])
    optimizer = Muon(1.0, flags.weight_decay, MATRIX_RATE)
    optimizer.build(model.trainable_variables)
    constants = [variable.value for variable in model.non_trainable_variables]

    def compute_loss(weights, batch, dropout_rate):
        batch = {k: x.astype("int32") if x.dtype == "int16" else x for k, x in batch.items()}
        batch |= {"candidates": jax.numpy.arange(len(counts)), "corrections": 0.0}
        losses, _ = model.stateless_call(weights, constants, batch, dropout_rate=dropout_rate)
        return losses.sum() / (losses != 0).sum()

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def update_weights(weights, state, batch, rate):
        loss, gradients = jax.value_and_grad(compute_loss)(weights, batch, flags.dropout)
        norm = sum((gradient**2).sum() for gradient in gradients) ** 0.5
        gradients = [gradient / jax.numpy.maximum(norm, 1.0) for gradient in gradients]
        state = [state[0], rate, *state[2:]]  # The step count and the learning rate come first.
        return loss, *optimizer.stateless_apply(state, gradients, weights)

    evaluate = jax.jit(functools.partial(compute_loss, dropout_rate=0.0))
    dev_batch = builder.build_plain(dev[0], dev[1][: flags.dev_rows])
    weights = [variable.value for variable in model.trainable_variables]
    state = [variable.value for variable in optimizer.variables]
    progress, start_time, evaluation_count = 0.0, 0.0, 0
    for step in itertools.count():
        batch = pending.popleft().get() | {"dropout_seed": np.uint32([64 * step, 0])}
        pending.append(pool.apply_async(build_batch, (flags, step + 32)))
        scale = min(1, 1e-3 + progress / WARM_UP_FRACTION, (1 - progress) / DECAY_FRACTION)
        loss, weights, state = update_weights(
            weights, state, batch, np.float32(flags.learning_rate * scale)
        )
        start_time = start_time or time.monotonic()
        progress = (time.monotonic() - start_time) / flags.seconds
        if progress * EVALUATION_COUNT >= evaluation_count + 1:
            evaluation_count += 1
            passes = step * flags.batch_size / len(train_rows)
            perplexity = np.exp(evaluate(weights, dev_batch))
            print(f"step {step}, {passes:.1f} passes: loss {loss:.3f}, dev {perplexity:.1f}")
        if progress >= 1:
            break
    pool.terminate()
    for variable, value in zip(model.trainable_variables, weights, strict=True):
        variable.assign(value)
    values = {k: np.asarray(x, np.float16) for k, x in find_model_variables(model).items()}
    np.savez_compressed(flags.work_dir / "weights.npz", **values)


def pack_weights(flags):
    from tfkg.poem import pretrained
    from tfkg.poem.data.lexicon import Lexicon
    from tfkg.training import storage

    lexicon = storage.read_archive(flags.work_dir / "lexicon.npz", Lexicon)
    pretrained.write_weights(SHAPE, lexicon, dict(np.load(flags.work_dir / "weights.npz")))


if __name__ == "__main__":
    commands = {"prepare": prepare_arrays, "train": train_weights, "pack": pack_weights}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--work_dir", required=True, type=Path)
    parser.add_argument("--data_dir", help="For prepare: train/ and dev/ of poem and ci files")
    parser.add_argument("--seconds", type=float, default=300, help="Training time")
    parser.add_argument("--batch_size", type=int, default=256, help="Rows of 120 characters")
    parser.add_argument("--dev_rows", type=int, default=1000)
    parser.add_argument("--learning_rate", type=float, default=0.012)
    parser.add_argument("--weight_decay", type=float, default=0.03)
    parser.add_argument("--dropout", type=float, default=0.04)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    arguments = parser.parse_args()
    commands[arguments.command](arguments)
