"""Distils a multilingual sentence encoder into the package's table of theme words.

    python -m benchmarks.poem_distill --data_dir DATA/poems

It needs `jieba` for its dictionary of modern words. The encoder is too large to export, so the
table keeps its vector for each common modern word and each common word of the poems.
"""

import argparse
import dataclasses
import importlib.util
import itertools
import json
import re
from collections import Counter
from pathlib import Path

import huggingface_hub
import keras_hub
import numpy as np
import tensorflow as tf
import tokenizers
from tqdm import tqdm

from tfkg.poem.data.theme_words import MAX_WORD_LENGTH, VECTOR_SCALE, ThemeWords, make_key
from tfkg.poem.prosody.scripts import to_simplified

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
OUTPUT = Path(__file__).parents[1] / "tfkg/poem/assets/theme_words.npz"
NUM_MODERN_WORDS, NUM_CLASSICAL_WORDS, NUM_COMPONENTS, NUM_SYNONYMS = 34_000, 7_000, 128, 4
MIN_SYNONYM_COUNT = 60
"""A word with fewer uses in the poems is no classical synonym."""
SHARED_CHARACTER_BONUS = 0.2
"""Added to the cosine similarity of two words that have a character in common."""
BASIC_RUN = re.compile("[\u4e00-\u9fff]+")


def read_modern_words():
    """The frequency of each word in jieba's dictionary."""
    path = Path(importlib.util.find_spec("jieba").origin).with_name("dict.txt")
    entries = (line.split() for line in path.read_text("utf-8").splitlines())
    return Counter(
        {
            word: int(count)
            for word, count, _ in entries
            if len(word) <= MAX_WORD_LENGTH and BASIC_RUN.fullmatch(word)
        }
    )


def count_classical_words(data_dir):
    """Counts of single characters and of adjacent pairs. A title counts three times."""
    counts = Counter()
    for path in sorted(Path(data_dir, "train").glob("poet*.json")):
        entries = json.loads(path.read_text("utf-8"))
        text = " ".join(" ".join([*e["paragraphs"], *[e["title"]] * 3]) for e in entries)
        text = " ".join(BASIC_RUN.findall(to_simplified(text)))
        counts.update(text)
        counts.update(map("".join, itertools.pairwise(text)))
    return Counter({word: count for word, count in counts.items() if " " not in word})


def select_words(modern, classical, tokenizer):
    pieces = {piece.lstrip("▁") for piece, _ in json.loads(tokenizer.to_str())["model"]["vocab"]}
    pairs = [word for word, _ in classical.most_common() if len(word) == 2 and word in modern]
    words = {word for word, _ in modern.most_common(NUM_MODERN_WORDS)} | (pieces & set(modern))
    words |= {word for word, count in classical.items() if len(word) == 1 and count >= 20}
    words |= set(pairs[:NUM_CLASSICAL_WORDS])
    return sorted((word for word in words if to_simplified(word) == word), key=make_key)


def encode_words(words, tokenizer, directory):
    """The encoder's mean-pooled vector of each word. A batch has one length and no padding."""
    backbone = keras_hub.models.BertBackbone.from_preset(directory)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)])
    def encode_ids(ids):
        inputs = {"token_ids": ids, "segment_ids": 0 * ids, "padding_mask": tf.ones_like(ids)}
        return tf.reduce_mean(backbone(inputs)["sequence_output"], 1)

    compiled = tokenizer.compile()
    ids = [list(compiled.encode(word).ids) for word in words]
    lengths, vectors = np.array([*map(len, ids)]), np.zeros((len(words), backbone.hidden_dim))
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in tqdm(np.array_split(rows, 1 + len(rows) // 256), mininterval=20):
            vectors[batch] = encode_ids(tf.constant([ids[row] for row in batch]))
    return vectors.astype(np.float32)


def reduce_vectors(vectors):
    """Unit vectors of the principal components, each divided by the root of its deviation."""
    vectors = vectors - vectors.mean(0)
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    vectors = vectors @ axes[:, -NUM_COMPONENTS:] / variances[-NUM_COMPONENTS:] ** 0.25
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def find_classical_synonyms(words, vectors, classical):
    """Indices of each word's nearest classical words, with a penalty on hubs."""
    counts = np.array([classical[word] for word in words])
    targets = np.flatnonzero(counts >= MIN_SYNONYM_COUNT)
    hubness = np.sort(vectors[targets] @ vectors[::8].T)[:, -10:].mean(1)
    prior = 0.02 * np.log(counts[targets]) - 0.5 * hubness
    holders = {}
    for column, target in enumerate(targets):
        for character in words[target]:
            holders.setdefault(character, []).append(column)
    synonyms = []
    for rows in np.array_split(np.arange(len(words)), 50):
        for row, scores in zip(rows, vectors[rows] @ vectors[targets].T + prior, strict=True):
            scores[[i for c in words[row] for i in holders.get(c, ())]] += SHARED_CHARACTER_BONUS
            synonyms.append(targets[np.argpartition(-scores, NUM_SYNONYMS)[:NUM_SYNONYMS]])
    return np.array(synonyms)


def main(flags):
    directory = huggingface_hub.snapshot_download(
        ENCODER, revision=REVISION, allow_patterns=["*.json", "model.safetensors"]
    )
    tokenizer = tokenizers.Tokenizer.from_file(f"{directory}/tokenizer.json")
    modern, classical = read_modern_words(), count_classical_words(flags.data_dir)
    words = select_words(modern, classical, tokenizer)
    vectors = reduce_vectors(encode_words(words, tokenizer, directory))
    scaled = np.clip(np.round(vectors * VECTOR_SCALE * NUM_COMPONENTS**0.5), -127, 127)
    columns = (
        np.array([*map(make_key, words)], np.int64),
        scaled.astype(np.int8),
        np.array([modern[word] for word in words], np.int32),
        find_classical_synonyms(words, vectors, classical).astype(np.int32) + 1,
    )
    table = ThemeWords(*(np.concatenate([0 * column[:1], column]) for column in columns))
    np.savez_compressed(flags.output, **dataclasses.asdict(table))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--output", default=OUTPUT)
    main(parser.parse_args())
