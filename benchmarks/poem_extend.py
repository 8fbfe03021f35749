"""Extends the format-1 poem weights with themes, couplets and ci, on a CPU.

    python -m benchmarks.poem_pretrain prepare --work_dir WORK --data_dir DATA
    python -m benchmarks.poem_extend themes --work_dir WORK --old_weights OLD.npz --steps 350
    python -m benchmarks.poem_extend network --work_dir WORK --steps 900
    python -m benchmarks.poem_extend continue --work_dir WORK --steps 2400

`themes` trains the theme encoder alone, to predict a verse's characters as a bag. That takes one
softmax for each verse instead of one for each character. `network` then fine-tunes every weight
with the usual trainer, and writes the package's weights. `continue` trains those further.
"""

import argparse
import dataclasses
import logging
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from tqdm import trange

from benchmarks.poem_pretrain import load_data
from tfkg import poem
from tfkg.poem import migration, pretrained
from tfkg.poem.data.lexicon import Lexicon
from tfkg.poem.data.prepared import PreparedPoems
from tfkg.poem.network.softmax import compute_log_frequencies
from tfkg.poem.network.transformer import PlanningTransformer
from tfkg.poem.prosody import layout
from tfkg.poem.task import PoemTask
from tfkg.training import storage, variables
from tfkg.training.muon import Muon
from tfkg.training.schedule import WarmUpThenDecay
from trainers import process

SHAPE = {"embed_dim": 192, "num_layers": 4, "num_key_heads": 4}
THEME_BATCH_SIZE, THEME_LEARNING_RATE = 1024, 0.012
STAGES = {
    "network": ({layout.REGULATED: 0.42, layout.COUPLET: 0.3, layout.CI: 1.0}, 32, 0.05),
    "continue": ({layout.REGULATED: 1.0, layout.COUPLET: 0.2, layout.CI: 1.0}, 48, 0.07),
}
"""The share of each genre's verses that a stage trains on, its batch size and its learning rate."""
NEW_CHARACTER_LOGIT = -7.0
"""A character that the old weights lack starts as their placeholder, with this added."""


def load_old_network(path, lexicon, word_dim):
    items = storage.read_archive(path)
    arrays = [x.astype(np.float32) for name, x in items.items() if name.startswith("weights/")]
    old_ids = {character: index for index, character in enumerate(items["characters"])}
    ids = np.array([old_ids.get(character, 0) for character in lexicon.characters])
    arrays[:3] = [array[ids] for array in arrays[:3]]
    arrays[2][1:] += NEW_CHARACTER_LOGIT * (ids[1:] == 0)
    model = PlanningTransformer(lexicon.counts, *SHAPE.values(), word_dim)
    migration.convert_transformer(model, arrays)
    return model


def train_themes(flags):
    arrays, builder, (verses, _), _ = load_data(flags.work_dir)
    lexicon = storage.read_archive(flags.work_dir / "lexicon.npz", Lexicon)
    keras.utils.set_random_seed(0)
    model = load_old_network(flags.old_weights, lexicon, arrays["theme_words/vectors"].shape[1])
    head, bias = model.head, compute_log_frequencies(lexicon.counts)
    weights = [head.word_kernel, head.source_biases, head.pooling_kernel, head.theme_kernel]
    optimizer = Muon(WarmUpThenDecay(THEME_LEARNING_RATE, flags.steps), 0.03, 0.35)
    optimizer.build(weights)
    table = model.gather_output_embeddings(tf.range(len(bias)))

    @tf.function(jit_compile=True)
    def update_weights(inputs, counts):
        with tf.GradientTape() as tape:
            theme = head.split_theme(head.encode_theme(*inputs, tf.stop_gradient(model.embeddings)))
            logits = tf.matmul(theme.direction, table, transpose_b=True) + bias
            gain = tf.reduce_sum(counts * (tf.nn.log_softmax(logits) - bias)) / tf.reduce_sum(
                counts
            )
            loss = -gain
        optimizer.apply(tape.gradient(loss, weights), weights)
        return gain

    rng = np.random.default_rng(0)
    is_titled = (verses.genres == layout.REGULATED) | (verses.genres == layout.OLD_STYLE)
    # A user's theme is most like a short title, in which every word matters.
    odds = is_titled / np.maximum((verses.title_words > 0).sum(1), 3)
    order = rng.choice(len(verses), (flags.steps, THEME_BATCH_SIZE * 4 // 3), p=odds / odds.sum())
    for step in (bar := trange(flags.steps, mininterval=20)):
        part = verses.select_verses(order[step])
        themes = builder.theme_sampler.draw_themes(part, builder.salience[part.ids], rng)
        counts = np.zeros((len(part), len(bias)), np.float32)
        np.add.at(counts, (part.verse_indices, part.ids), 1 / part.lengths[part.verse_indices])
        has_theme = themes["theme_vectors"].any((1, 2))
        rows = np.argsort(~has_theme, kind="stable")[:THEME_BATCH_SIZE]
        gain = update_weights([x[rows] for x in themes.values()], counts[rows])
        bar.set_postfix(nats_gained=float(gain), refresh=False)
    values = variables.read_values(variables.find_model_variables(model))
    pretrained.write_weights(SHAPE, lexicon, values, flags.work_dir / "themed.npz")


def train_network(flags):
    _, builder, (verses, _), (dev, _) = load_data(flags.work_dir)
    genre_shares, batch_size, learning_rate = STAGES[flags.command]
    run_directory = flags.work_dir / flags.command
    initial = flags.work_dir / "themed.npz" if flags.command == "network" else pretrained.WEIGHTS
    shares = np.array([genre_shares.get(genre, 0) for genre in layout.GENRES])[verses.genres]
    verses = verses.select_verses(
        np.flatnonzero(np.random.default_rng(0).random(len(verses)) < shares)
    )
    verses = dataclasses.replace(verses, ids=verses.ids.astype(np.int32))
    with mock.patch.object(pretrained, "WEIGHTS", initial):
        lexicon, weights = pretrained.read_weights(poem.PoemConfig(**SHAPE))
    prepared = PreparedPoems(lexicon, builder.theme_sampler.words, verses, dev, weights)
    with mock.patch.object(PoemTask, "prepare", return_value=prepared):
        poem.train(
            exp_dir=run_directory,
            export_dir=flags.work_dir / "export",
            max_iter=flags.steps,
            snapshot_interval=max(flags.steps // 10, 1),
            batch_size=batch_size,
            learning_rate=learning_rate,
            patience=0,
            **SHAPE,
        )
    pretrained.pack_weights(run_directory)


if __name__ == "__main__":
    commands = {"themes": train_themes} | dict.fromkeys(STAGES, train_network)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--work_dir", required=True, type=Path)
    parser.add_argument("--old_weights", type=Path, help="For themes: format 1's weights.npz")
    parser.add_argument("--steps", type=int, required=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    process.retain_freed_memory()
    arguments = parser.parse_args()
    commands[arguments.command](arguments)
