"""Encodes a theme, and conditions every output state on it.

Only this last layer sees the theme. One pass through the Transformer therefore gives both the
conditional and the unconditional state, and classifier-free guidance (Ho and Salimans 2022)
between them costs no second pass.
"""

from typing import NamedTuple

import keras
from keras import ops

from tfkg.poem.data.theme_words import VECTOR_SCALE
from tfkg.poem.network.cues import Tensor
from tfkg.poem.network.softmax import project_features


class Theme(NamedTuple):
    """What a theme does to the head. All are 0 where there is no theme."""

    shift: Tensor
    """Added to the hidden units before their activation."""
    gain: Tensor
    """Scales the hidden units by `1 + gain`."""
    direction: Tensor
    """Added to the output state, through a gate that the context sets."""


def squared_relu(inputs: Tensor) -> Tensor:
    return ops.square(ops.relu(inputs))


class ThemeHead(keras.layers.Layer):
    def __init__(self, dim: int, word_dim: int) -> None:
        super().__init__(name="head")
        self.dim, self.word_dim = dim, word_dim

        def add_kernel(name: str, rows: int, columns: int, scale: float = 1.0) -> keras.Variable:
            initializer = keras.initializers.RandomNormal(0, scale * rows**-0.5)
            return self.add_weight((rows, columns), initializer, name=f"{name}_kernel")

        self.word_kernel = add_kernel("word", word_dim + dim, 3 * dim)
        self.source_biases = self.add_weight((2, 3 * dim), "zeros", name="source_biases")
        self.pooling_kernel = add_kernel("pooling", 3 * dim, 2 * dim)
        self.theme_kernel = add_kernel("theme", 2 * dim, 5 * dim, 0.0)
        self.output_kernel = add_kernel("output", dim, dim)
        self.gate_kernel = add_kernel("gate", dim, dim, 0.0)
        self.expand_kernel = add_kernel("expand", dim, 2 * dim)
        self.contract_kernel = add_kernel("contract", 2 * dim, dim, 0.0)
        self.built = True

    def encode_theme(
        self, vectors: Tensor, characters: Tensor, is_title: Tensor, embeddings: Tensor
    ) -> Tensor:
        """The concatenated fields of each `Theme`, `[..., 5 * dim]`.

        Args:
            vectors: The rows of `ThemeWords.vectors`, `[..., word, component]`; 0 for padding.
            characters: Each word's character ids, `[..., word, character]`, padded with 0.
            is_title: `[...]`, 1 if the words are a title and 0 if they are from the text.
            embeddings: The network's character embeddings.
        """
        vectors = ops.cast(vectors, "float32") / VECTOR_SCALE
        is_word = ops.cast(ops.any(vectors != 0, -1, keepdims=True), "float32")
        is_known = ops.cast(characters > 0, "float32")[..., None]
        spelling = ops.sum(ops.take(embeddings, characters, 0) * is_known, -2)
        features = ops.concatenate([vectors, _normalize_rows(spelling)], -1)
        bias = project_features(ops.stack([1 - is_title, is_title], -1), self.source_biases)
        words = (
            ops.relu(project_features(features, self.word_kernel) + bias[..., None, :]) * is_word
        )
        pooled = _normalize_rows(project_features(ops.sum(words, -2), self.pooling_kernel))
        return project_features(pooled, self.theme_kernel)

    def split_theme(self, encoded: Tensor) -> Theme:
        return Theme(*ops.split(encoded, [2 * self.dim, 4 * self.dim], -1))

    def compute_states(self, states: Tensor, theme: Theme, guidance: Tensor = None) -> Tensor:
        """The output states, moved `guidance` times as far as `theme` moves them, or once."""
        expanded = project_features(states, self.expand_kernel)
        hidden = squared_relu(expanded + theme.shift) * (1 + theme.gain)
        direct = theme.direction * (1 + project_features(states, self.gate_kernel))
        if guidance is not None:
            hidden = guidance * hidden + (1 - guidance) * squared_relu(expanded)
            direct *= guidance
        return (
            project_features(states, self.output_kernel)
            + project_features(hidden, self.contract_kernel)
            + direct
        )


def _normalize_rows(values: Tensor) -> Tensor:
    """Unit root mean square along the last axis; a zero vector stays zero."""
    return values * ops.rsqrt(ops.mean(ops.square(values), -1, keepdims=True) + 1e-4)
