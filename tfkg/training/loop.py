"""The training loop."""

import contextlib
import logging
import math
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfkg.errors import UserError
from tfkg.training import devices, variables
from tfkg.training.snapshots import Snapshot, SnapshotDirectory, rank_steps
from tfkg.training.task import Batch, Task
from tfkg.training.update import make_update_function

log = logging.getLogger(__name__)


def fit_model(task: Task[Any, Any], snapshots: SnapshotDirectory) -> None:
    """Trains from the newest snapshot, until the last step or until dev stops improving."""
    config, schedule = task.config, task.make_schedule()
    step_count = schedule.step_count
    interval = config.snapshot_interval or math.ceil(step_count / 10)
    state = _TrainingState(task, snapshots, schedule)
    if not state.restore_snapshot() and (task.validates_initial_weights or not step_count):
        state.save_snapshot(validate=task.validates_initial_weights)
    if state.step >= step_count:
        return
    update = make_update_function(task, state.optimizer)

    progress_bar = tqdm(
        desc="Training",
        initial=state.step,
        total=step_count,
        unit="step",
        disable=not devices.is_chief(),
        mininterval=0.2 if sys.stderr.isatty() else 10,
        smoothing=0.05,
    )
    postfix: dict[str, float] = {}
    with progress_bar, _defer_signals() as interrupted, ThreadPoolExecutor(1) as prefetcher:
        batch = _draw_batch(task, state.step)
        while state.step < step_count and not _should_stop_early(state.scores, config.patience):
            is_interrupted, step = interrupted.is_set(), state.step + 1
            next_batch = prefetcher.submit(_draw_batch, task, step)
            metrics, should_stop = update(batch, is_interrupted)
            state.step, batch = step, next_batch.result()
            progress_bar.update()
            if not math.isfinite(metrics["loss"]):
                raise _make_divergence_error(step)
            if step % config.log_interval == 0:
                _write_scalars("train", metrics, step)
                postfix["loss"] = metrics["loss"]

            is_snapshot_due = step % interval == 0 or step == step_count
            if is_snapshot_due or should_stop:
                dev_metrics = state.save_snapshot(validate=is_snapshot_due)
                postfix |= {f"dev_{name}": dev_metrics[name] for name in list(dev_metrics)[:2]}
            progress_bar.set_postfix(postfix, refresh=False)
            if should_stop:
                raise KeyboardInterrupt(f"Saved step {step}; the same command resumes from it")
    if interrupted.is_set() and devices.is_chief():
        raise KeyboardInterrupt(f"Saved step {state.step}; the same command tests and exports")
    if state.step < step_count:
        log.info("Stopped early at step %d: the dev score has stopped rising", state.step)


class _TrainingState:
    """The step, weights, optimizer and dev scores, which are equal on every worker."""

    def __init__(self, task: Task[Any, Any], snapshots: SnapshotDirectory, schedule: Any) -> None:
        self._task, self._snapshots = task, snapshots
        self.step = 0
        self.scores: dict[int, float] = {}
        self._weights = variables.find_model_variables(task.model)
        self._optimizer_variables = {}
        if schedule.step_count:
            with devices.open_variable_scope():
                self.optimizer = task.optimizer(schedule)
                self.optimizer.build(task.model.trainable_variables)
            self._optimizer_variables = variables.find_optimizer_variables(
                self.optimizer, task.model
            )

    def restore_snapshot(self) -> bool:
        """Loads the newest snapshot and returns true, or else copies the chief's weights."""

        def load_items() -> dict[str, Any]:
            newest = self._snapshots.load_newest()
            snapshot = newest or self._make_snapshot()
            return snapshot.to_items() | {"step": snapshot.step, "is_stored": bool(newest)}

        items = devices.compute_on_chief(load_items)
        snapshot = Snapshot.from_items(items["step"], items)
        self.step, self.scores = snapshot.step, snapshot.scores
        try:
            variables.assign_values(self._weights, snapshot.weights)
            if self._optimizer_variables and snapshot.optimizer:
                variables.assign_values(self._optimizer_variables, snapshot.optimizer)
            elif self._optimizer_variables:
                self._optimizer_variables["iteration"].assign(self.step)
        except ValueError as error:
            raise self._snapshots.make_shape_error(self.step, error) from error
        if self.step:
            log.info("Resuming from snapshot %s", snapshot.name)
        return items["is_stored"]

    def save_snapshot(self, validate: bool) -> dict[str, float]:
        """Writes a snapshot of the current step, and returns its dev metrics."""
        if not all(np.isfinite(weight.numpy()).all() for weight in self._weights.values()):
            raise _make_divergence_error(self.step)
        metrics = devices.compute_on_chief(self._score_dev) if validate else {}
        if "score" in metrics:
            score = metrics.pop("score")
            self.scores[self.step] = -math.inf if math.isnan(score) else score
        if devices.is_chief():
            self._snapshots.save_snapshot(self._make_snapshot())
        _write_scalars("dev", metrics, self.step)
        tf.summary.flush()
        return metrics

    def _score_dev(self) -> dict[str, float]:
        return {name: float(value) for name, value in self._task.validate().items()}

    def _make_snapshot(self) -> Snapshot:
        weights, state = map(variables.read_values, (self._weights, self._optimizer_variables))
        return Snapshot(self.step, weights, state, self.scores)


def _draw_batch(task: Task[Any, Any], step: int) -> Batch:
    return task.batch(step, np.random.default_rng([task.config.random_seed, step]))


def _should_stop_early(scores: dict[int, float], patience: int) -> bool:
    """Whether `patience` validations have followed the best one."""
    if not patience or not scores:
        return False
    best_step = rank_steps(scores)[0]
    return sum(step > best_step for step in scores) >= patience


def _write_scalars(split: str, metrics: dict[str, float], step: int) -> None:
    for name, value in metrics.items():
        tf.summary.scalar(f"{split}/{name}", value, step)


def _make_divergence_error(step: int) -> UserError:
    return UserError(
        f"training reached NaN or infinity at step {step}; earlier snapshots are kept. "
        "Try a lower --learning_rate in a new --exp_dir"
    )


@contextlib.contextmanager
def _defer_signals() -> Iterator[threading.Event]:
    """Makes the first SIGINT or SIGTERM set the yielded event. A second signal acts at once."""
    event = threading.Event()

    def restore_handlers() -> None:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)

    def handle_signal(*_: Any) -> None:
        event.set()
        restore_handlers()

    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    previous_handlers = {number: signal.signal(number, handle_signal) for number in signal_numbers}
    try:
        yield event
    finally:
        restore_handlers()
