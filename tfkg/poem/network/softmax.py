"""Cross-entropy over the whole vocabulary, or over a sample that stands for it."""

from collections.abc import Callable

import numpy as np
from keras import ops

from tfkg.poem.network.cues import Tensor


def compute_log_frequencies(counts: np.ndarray) -> np.ndarray:
    """The output bias with which an untrained network gives each character its frequency."""
    return np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)


def project_features(inputs: Tensor, kernel: Tensor) -> Tensor:
    """One matrix product over the last axis, which is faster on a CPU than a broadcast one."""
    kernel = ops.convert_to_tensor(kernel)
    return inputs @ kernel if len(inputs.shape) == 2 else ops.tensordot(inputs, kernel, 1)


class CandidateSampler:
    """Draws the characters that stand for the whole vocabulary in a step's softmax.

    Character c is drawn with probability p[c], which is 1 for common ones, and its exponential
    counts 1 / p[c] times, so the estimate of the normaliser is unbiased. `size` 0 draws all.
    """

    def __init__(self, counts: np.ndarray, size: int) -> None:
        self.size = size if 0 < size < len(counts) else len(counts)
        weights = (counts + 1.0) ** 0.85
        ordered = np.sort(weights)[::-1]
        scales = (self.size - np.arange(len(counts))) / ordered[::-1].cumsum()[::-1]
        scale = scales[np.argmax(scales * ordered <= 1 + 1e-9)]
        self.probabilities = np.minimum(1, weights * scale)

    def draw_candidates(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Distinct ids by systematic sampling, and the correction to add to their logits."""
        marks = np.arange(self.size) + rng.uniform(1e-6, 1 - 1e-6)
        ids = np.searchsorted(self.probabilities.cumsum(), marks).astype(np.int32)
        return ids, -np.log(self.probabilities[ids]).astype(np.float32)


def compute_cross_entropy(
    states: Tensor,
    targets: Tensor,
    gather_embeddings: Callable[[Tensor], Tensor],
    bias: Tensor,
    candidates: Tensor,
    corrections: Tensor,
    repeat_logits: Tensor | None = None,
) -> Tensor:
    """log(1 + sum of exp(logit[c] + correction[c] - logit[target])) over the other candidates c.

    With every id as a candidate and no corrections, this is the exact cross-entropy.

    Args:
        states: `[row, position, dim]`.
        targets: `[row, position]`.
        gather_embeddings: From ids to their output embeddings. `bias` is `[character]`.
        candidates: Distinct ids, with `corrections`, from `CandidateSampler`.
        repeat_logits: `[row, position, other position]`, added to the logit of the other
            position's target.
    """
    bias = ops.convert_to_tensor(bias)
    expected = ops.sum(states * gather_embeddings(targets), -1) + ops.take(bias, targets, 0)
    logits = project_features(states, ops.transpose(gather_embeddings(candidates)))
    logits += ops.take(bias, candidates, 0) + corrections
    is_target = targets[..., None] == candidates
    if repeat_logits is not None:
        logits += repeat_logits @ ops.cast(is_target, "float32")
        is_same = targets[..., None] == targets[:, None]
        expected += ops.sum(ops.where(is_same, repeat_logits, 0.0), -1)
    odds = ops.exp(ops.minimum(logits - expected[..., None], 60.0))
    return ops.log1p(ops.sum(ops.where(is_target, 0.0, odds), -1))
