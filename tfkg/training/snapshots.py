"""Snapshots of the training state, and the directory that holds them."""

import dataclasses
import logging
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfkg.errors import UserError
from tfkg.training import storage

MAX_RECENT_SNAPSHOTS = 20
"""The number of newest snapshots that are kept, in addition to the best one."""

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Snapshot:
    """The training state after `step` steps."""

    step: int
    weights: dict[str, np.ndarray]
    """By variable path."""
    optimizer: dict[str, np.ndarray]
    """By variable path. If empty, training continues with a new optimizer."""
    scores: dict[int, float]
    """The dev score of each step that has been validated."""

    @property
    def name(self) -> str:
        return f"{self.step:08d}"

    def to_items(self) -> dict[str, Any]:
        """The entries of the snapshot's archive."""
        items: dict[str, Any] = {"scores": self.scores}
        items |= {f"weights/{path}": array for path, array in self.weights.items()}
        return items | {f"optimizer/{path}": array for path, array in self.optimizer.items()}

    @classmethod
    def from_items(cls, step: int, items: dict[str, Any]) -> Self:
        weights, optimizer = (
            {key.removeprefix(prefix): items[key] for key in items if key.startswith(prefix)}
            for prefix in ("weights/", "optimizer/")
        )
        return cls(step, weights, optimizer, {int(k): v for k, v in items["scores"].items()})


def rank_steps(scores: dict[int, float]) -> list[int]:
    """Steps by descending dev score. The later step wins a tie."""
    return sorted(scores, key=lambda step: (scores[step], step), reverse=True)


class SnapshotDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def list_steps(self) -> list[int]:
        """The steps of the snapshot files, in ascending order."""
        names = (path.stem for path in self.path.glob("*.npz"))
        return sorted(int(name) for name in names if name.isdecimal() and len(name) >= 8)

    def save_snapshot(self, snapshot: Snapshot) -> None:
        """Writes `snapshot`, and deletes those that are neither recent nor the best."""
        storage.write_archive(self._get_file(snapshot.step), snapshot.to_items())
        steps = [step for step in self.list_steps() if step <= snapshot.step]
        for step in set(steps[:-MAX_RECENT_SNAPSHOTS]) - set(rank_steps(snapshot.scores)[:1]):
            self._get_file(step).unlink()

    def load_snapshot(self, step: int) -> Snapshot:
        return Snapshot.from_items(step, storage.read_archive(self._get_file(step)))

    def load_newest(self) -> Snapshot | None:
        return self._load_first_valid(self.list_steps()[::-1])

    def load_named(self, name: str = "") -> Snapshot:
        """The snapshot called `name`, or the one with the best dev score if `name` is ""."""
        steps, run_path = self.list_steps(), self.path.parent
        if name:
            if not name.isdecimal() or int(name) not in steps:
                names = ", ".join(f"{step:08d}" for step in steps) or "none"
                raise UserError(f"{run_path} has no snapshot {name}; it has {names}")
            return self.load_snapshot(int(name))
        newest = self.load_newest()
        if newest is None:
            raise UserError(f"{run_path} has no valid snapshot; train first")
        return (
            self._load_first_valid([s for s in rank_steps(newest.scores) if s in steps]) or newest
        )

    def make_shape_error(self, step: int, cause: ValueError) -> UserError:
        return UserError(f"{self._get_file(step)} does not match the model: {cause}")

    def _load_first_valid(self, steps: list[int]) -> Snapshot | None:
        for step in steps:
            try:
                return self.load_snapshot(step)
            except UserError as error:
                log.warning("%s; skipping it", error)
        return None

    def _get_file(self, step: int) -> Path:
        return self.path / f"{step:08d}.npz"
