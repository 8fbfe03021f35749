"""Groups examples of similar size into batches, so that little work goes into padding."""

import functools

import numpy as np

POOL_BATCH_COUNT = 64
"""Examples are sorted within pools of this many batches, so that each epoch groups them anew."""


class BatchPlanner:
    """Gives each step its examples, from the step number alone.

    Args:
        sizes: Each example's dimensions `[example, axis]`, of which the last is time.
        rows: The examples of one epoch. One may be listed several times.
    """

    def __init__(self, sizes: np.ndarray, rows: np.ndarray, batch_size: int, seed: int) -> None:
        self._sizes, self._rows, self._seed = sizes, rows, seed
        self._shape = -(-len(rows) // batch_size), batch_size
        self._plan_epoch = functools.lru_cache(maxsize=2)(self._shuffle_batches)

    def select_rows(self, step: int) -> np.ndarray:
        epoch, index = divmod(step, self._shape[0])
        return self._plan_epoch(epoch)[index]

    def _shuffle_batches(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, epoch])
        rows = np.resize(rng.permutation(self._rows), self._shape).ravel()
        pools = np.arange(len(rows)) // (POOL_BATCH_COUNT * self._shape[1])
        *leading_sizes, lengths = self._sizes[rows].T
        # Lengths ascend and descend in turn, so that a batch across two sizes is still uniform.
        lengths = lengths * (-1) ** sum(leading_sizes)
        order = np.lexsort((lengths, *leading_sizes, pools))
        return rng.permutation(rows[order].reshape(self._shape))
