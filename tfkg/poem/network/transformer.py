"""The Transformer decoder, which sees the characters that are planned ahead of it."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from tfkg.poem.config import NUM_HEADS
from tfkg.poem.network.cues import (
    LOOKAHEAD,
    NUM_CUES,
    Tensor,
    Tensors,
    encode_cues,
    shift_positions,
)
from tfkg.poem.network.softmax import (
    compute_cross_entropy,
    compute_log_frequencies,
    project_features,
)
from tfkg.poem.network.theme_head import ThemeHead, squared_relu

NUM_RELATIONS, NORM_EPSILON = 4, 1e-5


class DecoderBlock(keras.layers.Layer):
    """A pre-norm block that starts as the identity.

    KerasHub's `TransformerDecoder` cannot share keys between heads, which makes the decoder's
    cache `NUM_HEADS / num_key_heads` times smaller.
    """

    def __init__(self, dim: int, num_key_heads: int, name: str) -> None:
        super().__init__(name=name)
        layers, shape = keras.layers, (None, None, dim)
        self.attention_norm = layers.LayerNormalization(epsilon=NORM_EPSILON, name="attention_norm")
        self.attention = layers.GroupQueryAttention(
            dim // NUM_HEADS, NUM_HEADS, num_key_heads, name="attention"
        )
        self.hidden_norm = layers.LayerNormalization(epsilon=NORM_EPSILON, name="hidden_norm")
        self.expand = layers.Dense(2 * dim, squared_relu, name="expand")
        self.contract = layers.Dense(dim, kernel_initializer="zeros", name="contract")
        with keras.name_scope(name):
            self.attention.build(shape, shape)
            for layer in (self.attention_norm, self.hidden_norm, self.expand):
                layer.build(shape)
            self.contract.build((None, None, 2 * dim))
        output_kernel = self.attention.weights[-2]
        output_kernel.assign(ops.zeros(output_kernel.shape))
        self.built = True

    def transform_sequence(
        self, x: Tensor, visible: Tensor, drop: Callable[[Tensor], Tensor]
    ) -> Tensor:
        normalized = self.attention_norm(x)
        x += drop(self.attention(normalized, normalized, attention_mask=visible))
        return x + drop(self.contract(self.expand(self.hidden_norm(x))))


class PlanningTransformer(keras.Model):
    """Predicts each character from those before it, from the plan and from the theme.

    The input at a position sums the previous character, a projection of four neighbours (two
    back, the one above, the planned next, and the rest of the line's plan), the keywords' sum,
    and the position's cues. A learned gate raises or lowers the logit of each character that the
    poem already holds. Inputs are as `BatchBuilder` makes them.

    Args:
        counts: How often each character occurs. The output bias starts as their log frequencies.
        word_dim: The size of a theme word's vector.
    """

    def __init__(
        self, counts: np.ndarray, dim: int, num_layers: int, num_key_heads: int, word_dim: int
    ) -> None:
        super().__init__(name="transformer")
        self.dim, self.num_key_heads = dim, num_key_heads

        def add_matrix(name: str, rows: int, stddev: float, mean: float = 0.0) -> keras.Variable:
            initializer = keras.initializers.RandomNormal(mean, stddev)
            return self.add_weight((rows, dim), initializer, name=name)

        self.embeddings = add_matrix("embeddings", len(counts), 0.3)
        self.output_offsets = add_matrix("output_offsets", len(counts), 0.0)
        self.bias = self.add_weight((len(counts),), "zeros", name="bias")
        self.bias.assign(compute_log_frequencies(counts))
        self.cue_embeddings = add_matrix("cue_embeddings", NUM_CUES, 0.15)
        self.distance_gates = add_matrix("distance_gates", LOOKAHEAD - 1, 0.5, mean=0.5)
        self.repeat_gates = add_matrix("repeat_gates", NUM_RELATIONS, 0.0)
        self.neighbour_kernel = add_matrix("neighbour_kernel", 4 * dim, 0.3 * dim**-0.5)
        self.keyword_kernel = add_matrix("keyword_kernel", dim, 0.1 * dim**-0.5)
        self.blocks = [DecoderBlock(dim, num_key_heads, f"block_{i}") for i in range(num_layers)]
        self.norm = keras.layers.LayerNormalization(epsilon=NORM_EPSILON, name="norm")
        self.norm.build((None, None, dim))
        self.head = ThemeHead(dim, word_dim)
        self.built = True

    def call(self, batch: Tensors, dropout_rate: float = 0.0) -> Tensor:
        """Each character's negative log-probability, `[row, position]`; 0 if it is not predicted.

        Besides `BatchBuilder`'s arrays, `batch` has the softmax's `candidates` and `corrections`
        and, if `dropout_rate` is set, a `dropout_seed`.
        """
        seed_offsets = iter(range(2 * len(self.blocks) + 2))

        def apply_dropout(x: Tensor) -> Tensor:
            if not dropout_rate:
                return x
            seed = batch["dropout_seed"] + next(seed_offsets)
            return keras.random.dropout(x, dropout_rate, seed=seed)

        targets, slots, planned = batch["characters"], batch["slots"], batch["planned"]
        embeddings = ops.convert_to_tensor(self.embeddings)
        embedded = ops.take(embeddings, targets, 0)
        positions = ops.arange(ops.shape(targets)[1], dtype="int32")
        distances = (positions[:, None] - positions)[None]
        same_verse = slots[..., None] == slots[:, None]
        last, second_last = (
            ops.where(batch["offset"][..., None] >= n, shift_positions(embedded, -n), 0.0)
            for n in (1, 2)
        )
        is_above = (distances == batch["above"][..., None]) & (distances > 0)
        x = self.embed_history(last, second_last, ops.cast(is_above, "float32") @ embedded)
        x = apply_dropout(x + self.embed_plan(batch, embedded, same_verse))
        for block in self.blocks:
            x = block.transform_sequence(x, same_verse & (distances >= 0), apply_dropout)

        themes = ops.zeros((1, 1, 5 * self.dim))
        if "theme_vectors" in batch:
            themes = self.head.encode_theme(
                batch["theme_vectors"],
                batch["theme_characters"],
                batch["theme_is_title"],
                embeddings,
            )
            themes = ops.one_hot(slots, ops.shape(themes)[1]) @ themes
        states = self.head.compute_states(
            apply_dropout(self.norm(x)), self.head.split_theme(themes)
        )
        repeats = self.compute_repeat_logits(
            states, distances, batch["column"][..., None], planned[:, None]
        )
        losses = compute_cross_entropy(
            states,
            targets,
            self.gather_output_embeddings,
            self.bias,
            batch["candidates"],
            batch["corrections"],
            ops.where(same_verse, repeats, 0.0),
        )
        return ops.where(planned | (slots < 0), 0.0, losses)

    def embed_plan(self, inputs: Tensors, embedded: Tensor, same_verse: Tensor) -> Tensor:
        """The part of the input that is known before writing, `[row, position, dim]`.

        It reads `embedded` only where `inputs["planned"]` is true.
        """
        marks = ops.cast(inputs["planned"], "float32")[..., None]
        plan, to_end = embedded * marks, (inputs["width"] - 1 - inputs["column"])[..., None]
        following, *later = (
            ops.where(to_end >= distance, shift_positions(plan, distance), 0.0)
            for distance in range(1, LOOKAHEAD + 1)
        )
        gates = ops.convert_to_tensor(self.distance_gates)
        rest = sum(x * gates[index] for index, x in enumerate(later))
        same_verse = ops.cast(same_verse, "float32")
        keywords = (same_verse @ plan) * ops.rsqrt(ops.maximum(same_verse @ marks, 1.0))
        return (
            project_features(
                ops.concatenate([following, rest], -1), self.neighbour_kernel[2 * self.dim :]
            )
            + project_features(keywords, self.keyword_kernel)
            + project_features(encode_cues(inputs), self.cue_embeddings)
        )

    def embed_history(self, last: Tensor, second_last: Tensor, above: Tensor) -> Tensor:
        """The part of the input that comes from the embeddings of written characters."""
        kernel = self.neighbour_kernel[: 2 * self.dim]
        return last + project_features(ops.concatenate([second_last, above], -1), kernel)

    def gather_output_embeddings(self, ids: Tensor) -> Tensor:
        tables = map(ops.convert_to_tensor, (self.embeddings, self.output_offsets))
        return sum(ops.take(table, ids, 0) for table in tables) * (2 * self.dim**-0.5)

    def compute_repeat_logits(
        self, states: Tensor, distances: Tensor, columns: Tensor, planned: Tensor
    ) -> Tensor:
        """What is added to the logit of the character at each other position.

        Args:
            states: `[..., dim]`. The other arguments broadcast to `[..., other position]`.
            distances: The state's position minus the other position.
            columns: The state's column.
            planned: Whether the other position is planned.

        Returns:
            `[..., other position]`; 0 for characters that are not known yet.
        """
        gates = 0.1 * project_features(states, ops.transpose(self.repeat_gates)) - 0.5
        same_line = distances <= columns
        relations = (
            distances > 0,
            (distances == 1) & same_line,
            (distances > 1) & same_line,
            (distances < 0) & planned,
        )
        return sum(ops.where(holds, gates[..., i, None], 0.0) for i, holds in enumerate(relations))
