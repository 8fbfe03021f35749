"""Runs the Transformer one position at a time, with cached attention."""

import tensorflow as tf

from tfkg.poem.config import NUM_HEADS
from tfkg.poem.network.theme_head import squared_relu
from tfkg.poem.network.transformer import NORM_EPSILON, DecoderBlock, PlanningTransformer
from tfkg.training.task import Tensors

type Cache = tuple[tf.Tensor, tf.Tensor]
"""Keys and values, each `[row, key head, position, head dim]`."""
type Affine = tuple[tf.Tensor, tf.Tensor]


class CachedBlock:
    """One position through a `DecoderBlock`'s weights.

    Query, key and value come from one product, which also applies the norm's scale and shift.
    """

    def __init__(self, block: DecoderBlock, dim: int, num_key_heads: int) -> None:
        *projections, output_kernel, output_bias = map(
            tf.convert_to_tensor, block.attention.weights
        )
        self.head_dim, self.num_key_heads = dim // NUM_HEADS, num_key_heads
        projections[:2] = (x * self.head_dim**-0.5 for x in projections[:2])
        kernel = tf.concat([tf.reshape(x, [dim, -1]) for x in projections[::2]], 1)
        bias = tf.concat([tf.reshape(x, [-1]) for x in projections[1::2]], 0)
        self.attend = _fold_norm(block.attention_norm.weights, kernel, bias)
        self.merge = tf.reshape(output_kernel, [dim, dim]), output_bias
        self.expand = _fold_norm(block.hidden_norm.weights, *block.expand.weights)
        self.contract = tuple(map(tf.convert_to_tensor, block.contract.weights))

    def __call__(self, x: tf.Tensor, cache: Cache) -> tuple[tf.Tensor, Cache]:
        group_size = NUM_HEADS // self.num_key_heads
        sizes = [self.head_dim * count for count in (NUM_HEADS, *[self.num_key_heads] * 2)]
        parts = tf.split(_apply_affine(_standardize_rows(x), *self.attend), sizes, 1)
        query, key, value = (
            tf.reshape(part, [-1, self.num_key_heads, count, self.head_dim])
            for part, count in zip(parts, (group_size, 1, 1), strict=True)
        )
        keys, values = tf.concat([cache[0], key], 2), tf.concat([cache[1], value], 2)
        attention = tf.nn.softmax(tf.matmul(query, keys, transpose_b=True))
        x += _apply_affine(tf.reshape(attention @ values, [-1, x.shape[-1]]), *self.merge)
        hidden = squared_relu(_apply_affine(_standardize_rows(x), *self.expand))
        return x + _apply_affine(hidden, *self.contract), (keys, values)


class Decoder:
    """The network's logits, one position at a time. It is built inside the graph, for one form.

    Args:
        inputs: The network's inputs, `[poem, position]`, with ids only where they are planned.
        themes: From `ThemeHead.encode_theme`, `[poem, ...]`.
        choice_ids: The character ids whose logits are computed.
        draft_count: The decoder has this many adjacent rows for each poem.
        guidance: How many times the theme's effect on the logits is applied, `[poem]`.
    """

    def __init__(
        self,
        model: PlanningTransformer,
        inputs: Tensors,
        themes: tf.Tensor,
        choice_ids: tf.Tensor,
        draft_count: int,
        guidance: tf.Tensor,
    ) -> None:
        self.model, self.guidance = model, tf.repeat(guidance, draft_count)[:, None]
        self.embeddings = tf.convert_to_tensor(model.embeddings)
        self.columns, self.above = inputs["column"][0], inputs["above"][0]
        poem_count, length = tf.unstack(tf.shape(inputs["planned"]))
        embedded = tf.gather(self.embeddings, inputs["characters"])
        plan = model.embed_plan(inputs, embedded, tf.ones([poem_count, 1, length], tf.bool))
        self.plan = tf.repeat(tf.transpose(plan, [1, 0, 2]), draft_count, 1)
        self.planned = tf.repeat(inputs["planned"], draft_count, 0)
        self.theme = model.head.split_theme(tf.repeat(themes, draft_count, 0))
        self.blocks = [CachedBlock(block, model.dim, model.num_key_heads) for block in model.blocks]
        self.norm = [tf.convert_to_tensor(weight) for weight in model.norm.weights]
        self.table = tf.transpose(model.gather_output_embeddings(choice_ids))
        self.bias = tf.gather(tf.convert_to_tensor(model.bias), choice_ids)
        empty = tf.zeros([poem_count * draft_count, model.num_key_heads, 0, model.dim // NUM_HEADS])
        self.empty_caches = [(empty, empty)] * len(self.blocks)

    def run_step(
        self, position: tf.Tensor, ids: tf.Tensor, caches: list[Cache]
    ) -> tuple[tf.Tensor, tf.Tensor, list[Cache]]:
        """Predicts `position` from the `ids` `[row, position]` before it.

        Returns:
            The logits `[row, choice]`; what to add to the logit of the character at each position,
            `[row, position]`; and the extended caches.
        """
        earlier = position - tf.stack([1, 2, self.above[position]])
        embedded = tf.gather(self.embeddings, tf.gather(ids, tf.maximum(earlier, 0), axis=1))
        embedded *= tf.cast((earlier >= 0) & (earlier < position), tf.float32)[:, None]
        x = self.plan[position] + self.model.embed_history(*tf.unstack(embedded, 3, axis=1))
        extended = []
        for block, cache in zip(self.blocks, caches, strict=True):
            x, cache = block(x, cache)
            extended.append(cache)
        x = _standardize_rows(x) * self.norm[0] + self.norm[1]
        state = self.model.head.compute_states(x, self.theme, self.guidance)
        distances = position - tf.range(tf.size(self.columns))
        repeats = self.model.compute_repeat_logits(
            state, distances, self.columns[position], self.planned
        )
        return _apply_affine(state, self.table, self.bias), repeats, extended


def _fold_norm(norm: list, kernel: tf.Tensor, bias: tf.Tensor) -> Affine:
    """The affine map that equals a layer norm's scale and shift followed by `kernel` and `bias`."""
    scale, shift, kernel, bias = map(tf.convert_to_tensor, (*norm, kernel, bias))
    return scale[:, None] * kernel, (shift[None] @ kernel)[0] + bias


def _apply_affine(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    return tf.nn.bias_add(x @ kernel, bias)


def _standardize_rows(x: tf.Tensor) -> tf.Tensor:
    x -= tf.reduce_mean(x, -1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + NORM_EPSILON)
