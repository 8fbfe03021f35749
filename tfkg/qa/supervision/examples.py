"""Training examples as arrays, and batches of them. NumPy only."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfkg.qa.program.actions import FIRST_RELATION, FIRST_VALUE, Keyword
from tfkg.qa.program.features import FIT_COUNT, NAME_PIECES, Features, Fit, Targets

MISSING_FACT_RATE = 0.15
"""The fraction of a batch's questions whose named entity loses the fact that they ask for."""
OWNER_DROPOUT = 0.15
"""The fraction whose relations lose the names of their subjects' types."""


@dataclasses.dataclass(frozen=True)
class Examples:
    """Questions about one graph, each with one or more layouts that answer it."""

    features: Features
    targets: Targets
    weights: np.ndarray
    """The relative probability of drawing each question."""


def mix_examples(*parts: tuple[Sequence[Examples], float]) -> list[Examples]:
    """Joins pairs of examples and the share of the total weight that those get."""
    mixed = []
    for example_sets, share in parts:
        total = float(sum(each.weights.sum() for each in example_sets))
        mixed += [dataclasses.replace(x, weights=x.weights * (share / total)) for x in example_sets]
    return mixed


class BatchSampler:
    """`refusal_rate` of the questions lose a relation that they need, and must be refused."""

    def __init__(self, example_sets: Sequence[Examples], refusal_rate: float) -> None:
        self._sets, self._refusal_rate = list(example_sets), refusal_rate
        weights = np.concatenate([each.weights for each in self._sets]).astype(np.float64)
        self._cumulative_weights = np.cumsum(weights) / weights.sum()
        self._starts = np.cumsum([0, *(len(each.weights) for each in self._sets)])
        sizes = np.concatenate([_measure_sizes(each) for each in self._sets])
        # Questions of like size share a batch, which spares most of the padding.
        self._size_keys = sizes @ [1, 1, 2, 1]
        self._sizes = sizes

    def sample_batch(
        self, batch_size: int, rng: np.random.Generator, pool_factor: int = 1
    ) -> tuple[Features, Targets]:
        """Draws `pool_factor` batches, and returns a random one after sorting them by size."""
        draws = rng.random(batch_size * pool_factor)
        pool = self._cumulative_weights.searchsorted(draws).clip(max=self._starts[-1] - 1)
        pool = pool[np.argsort(self._size_keys[pool], kind="stable")]
        indices = pool.reshape(pool_factor, batch_size)[rng.integers(pool_factor)]
        features, targets = self._gather_examples(indices)
        features.item_pieces[rng.random(batch_size) < OWNER_DROPOUT, :, NAME_PIECES:] = 0
        for row in np.flatnonzero(rng.random(batch_size) < MISSING_FACT_RATE).tolist():
            _remove_own_fact(features, targets, row, rng)
        for row in np.flatnonzero(rng.random(batch_size) < self._refusal_rate).tolist():
            _remove_needed_item(features, targets, row, rng)
        return features, targets

    def _gather_examples(self, indices: np.ndarray) -> tuple[Features, Targets]:
        word_count, value_count, item_count, step_count = self._sizes[indices].max(0)
        set_ids = self._starts.searchsorted(indices, "right") - 1
        layout_count = max(self._sets[each].targets.actions.shape[1] for each in set(set_ids))
        shapes = [
            *[[word_count]] * 2,
            *[[value_count]] * 3,
            [value_count, 2 * item_count],
            *[[item_count]] * 3,
            *[[layout_count, step_count]] * 3,
            [layout_count, step_count, FIRST_RELATION + 2 * item_count],
        ]
        first = (*self._sets[0].features, *self._sets[0].targets)
        arrays = [
            np.zeros([len(indices), *shape, *source.shape[1 + len(shape) :]], np.int32)
            for shape, source in zip(shapes, first, strict=True)
        ]
        for set_id in set(set_ids):
            examples, rows = self._sets[set_id], np.flatnonzero(set_ids == set_id)
            for array, source in zip(arrays, (*examples.features, *examples.targets), strict=True):
                common = tuple(
                    map(slice, map(min, array.shape[1:], source.shape[1:], strict=False))
                )
                target: Any = array
                target[rows, *common] = source[indices[rows] - self._starts[set_id], *common]
        return Features(*arrays[: len(Features._fields)]), Targets(*arrays[len(Features._fields) :])


def _measure_sizes(examples: Examples) -> np.ndarray:
    """The number of words, values, items and steps of each question, `[question, 4]`."""
    features, fits = examples.features, examples.targets.fits
    sizes = [
        np.count_nonzero(features.word_flags, 1),
        np.count_nonzero(features.value_flags, 1),
        np.full(len(fits), features.item_flags.shape[1]),
        np.count_nonzero(fits[..., Keyword.REFUSE], 2).max(1),
    ]
    return np.maximum(np.stack(sizes, 1), 1)


def _remove_own_fact(
    features: Features, targets: Targets, row: int, rng: np.random.Generator
) -> None:
    """Makes the entity that the row starts from lack the first hop, and have another relation
    that such entities have. Only the words then tell the two apart."""
    source, hop = [*targets.actions[row, 0], 0][:2]
    if not FIRST_VALUE <= source < FIRST_RELATION <= hop:
        return
    fits = targets.fits[row]
    first_fits = fits[0, 1, FIRST_RELATION:]
    others = np.flatnonzero((first_fits >= Fit.OWN_MINOR) & (first_fits <= Fit.OWN_MISSING))
    if hop - FIRST_RELATION not in others or len(others) == 1:
        return
    other = FIRST_RELATION + rng.choice(others[others != hop - FIRST_RELATION])
    follows_source = targets.contexts[row] == source
    for action, level, fit in ((hop, 0, Fit.OWN_MISSING), (other, 2, Fit.OWN_MAJOR)):
        features.value_relations[row, source - FIRST_VALUE, action - FIRST_RELATION] = level
        old_fits = fits[..., action]
        is_changed = follows_source & (old_fits % FIT_COUNT >= Fit.OWN_MINOR)
        old_fits += np.where(is_changed, fit - old_fits % FIT_COUNT, 0)


def _remove_needed_item(
    features: Features, targets: Targets, row: int, rng: np.random.Generator
) -> None:
    """Hides an item that all the row's layouts use. The first then ends in `REFUSE` there.

    Where a layout starts from all subjects of a relation, another relation may do as well, so
    that use does not count.
    """
    actions, fits = targets.actions[row], targets.fits[row]
    items = np.where(actions >= FIRST_RELATION, (actions - FIRST_RELATION) // 2, -1)
    needed = np.unique(items[0, 1:][items[0, 1:] >= 0])
    for other in items[fits[:, 0, Keyword.REFUSE] > 0]:
        needed = np.intersect1d(needed, other)
    if not len(needed):
        return
    item = rng.choice(needed)
    step = np.argmax(items[0] == item)
    actions[0, step], actions[0, step + 1 :] = Keyword.REFUSE, 0
    fits[0, step + 1 :], fits[1:] = 0, 0
    fits[..., FIRST_RELATION + 2 * item : FIRST_RELATION + 2 * item + 2] = 0
    features.item_flags[row, item] = 0
    features.value_relations[row, :, 2 * item : 2 * item + 2] = 0
