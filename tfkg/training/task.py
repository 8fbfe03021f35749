"""What a model gives the shared loop and exporter."""

import abc
import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfkg.training.config import Config
from tfkg.training.schedule import WarmUpThenDecay

type Prepared = dict[str, Any]
type Batch = dict[str, np.ndarray]
type Tensors = dict[str, tf.Tensor]
type Table = dict[str, dict[str, float]]
"""Metrics by row name, then by column name."""


@dataclasses.dataclass(frozen=True)
class Serving:
    """The contents of an export. The variables that the signatures use are saved with them."""

    signatures: Mapping[str, Any]
    """`tf.function`s with input signatures, which return dicts of tensors."""
    warmup: Mapping[str, Mapping[str, Sequence[Any]]]
    """For each signature, two or more rows of each input."""
    files: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Texts to write in `assets.extra`, by file name."""
    tables: Sequence[Any] = ()
    """Lookup tables that the signatures use."""


@dataclasses.dataclass(frozen=True)
class Migration[PreparedT]:
    """The format-2 equivalent of a format-1 run."""

    settings: dict[str, Any]
    """An omitted setting gets its current default. An unknown one is ignored."""
    prepared: PreparedT
    retrain: bool = False
    """Whether to train again from `prepared` instead of converting the snapshots."""
    convert_weights: Callable[[Any, list[np.ndarray]], None] | None = None
    """Given the new task and one old snapshot's weights in Keras's order, sets the weights of
    `task.model`. By default the orders must be equal, and the optimizer's state is kept too."""


class Task[ConfigT: Config = Any, PreparedT = Prepared](abc.ABC):
    """A model with its data. `__init__` builds `self.model` and all its weights.

    `PreparedT` is a dataclass whose fields are arrays, JSON values, or containers and dataclasses
    of these. Its annotations must resolve at run time, because they determine how it is loaded.
    """

    model: keras.Model
    use_xla = True
    """Whether to compile `loss` and its gradient. Each new batch shape compiles again.
    Without XLA, `loss` is traced once and no dimension of its batch is static."""
    validates_initial_weights = False
    """Whether step 0 is validated and saved, so that it is exported unless a later step is at
    least as good."""
    output_files: ClassVar[tuple[str, ...]] = ()
    """Glob patterns of the files that the task writes in the run directory."""

    def __init__(self, config: ConfigT, prepared: PreparedT) -> None:
        self.config = config
        self.prepared = prepared

    @classmethod
    @abc.abstractmethod
    def data_files(cls, config: ConfigT) -> list[Path]:
        """The files that `prepare` reads. Their content identifies the run."""

    @classmethod
    @abc.abstractmethod
    def prepare(cls, config: ConfigT) -> PreparedT:
        """Reads the data into all that training and export need. The run directory stores it."""

    @classmethod
    def pretrained(cls, config: ConfigT) -> Task[Any, Any] | None:
        """The task with the weights that the package ships, for use without a run directory."""
        return None

    @classmethod
    def migrate_format_1(cls, settings: dict[str, Any], prepared: dict[str, Any]) -> Migration:
        """Converts what a format-1 run stored. Its data files may no longer exist."""
        return Migration(settings, prepared)

    @abc.abstractmethod
    def default_steps(self) -> int:
        """The step count when `max_iter` is not given. With 0, the initial weights are used."""

    @abc.abstractmethod
    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        """`batch_size` rows.

        All of a step's randomness is drawn here, from `rng`, so that a resumed or distributed run
        takes the same steps as a plain one. Replicas split every array by rows, so values that
        the rows share must be tiled. This runs on another thread during the previous step, so it
        must not read the weights.
        """

    @abc.abstractmethod
    def loss(self, batch: Tensors) -> Tensors:
        """`loss` and any other training metrics, each `[batch]`."""

    def optimizer(self, schedule: Any) -> keras.optimizers.Optimizer:
        return keras.optimizers.AdamW(schedule, weight_decay=self.config.weight_decay, beta_2=0.98)

    @abc.abstractmethod
    def validate(self) -> dict[str, float]:
        """Quick dev metrics. The snapshot with the highest `score` is the best.

        Without dev data, return `{}`; the newest snapshot is then the best. Only the chief calls
        this. It may set weights that `loss` does not use, such as a calibration, and the snapshot
        stores them.
        """

    @abc.abstractmethod
    def summarize(self, step: int) -> None:
        """Writes samples and images to the default TensorBoard writer."""

    @abc.abstractmethod
    def test(self, output_directory: Path, /) -> Table:
        """Scores the served model. May write `output_files` in `output_directory`."""

    @abc.abstractmethod
    def serving(self) -> Serving: ...

    @abc.abstractmethod
    def examples(self) -> list[str]:
        """Inputs whose predictions are shown after training."""

    @classmethod
    def create(cls, config: ConfigT, prepared: PreparedT) -> Task[Any, Any]:
        """The task, with initial weights that depend only on `config.random_seed`.

        A model with several tasks overrides this to choose the class from `prepared`, whose type
        is then a union of dataclasses.
        """
        keras.utils.set_random_seed(config.random_seed % 2**32)
        return cls(config, prepared)

    @classmethod
    def get_prepared_type(cls) -> Any:
        """The `PreparedT` with which this class or an ancestor subclasses `Task`."""
        for ancestor in cls.__mro__:
            for base in types.get_original_bases(ancestor):
                if typing.get_origin(base) is Task:
                    return typing.get_args(base)[1]
        return dict

    def make_schedule(self) -> WarmUpThenDecay:
        step_count = self.config.max_iter or self.default_steps()
        return WarmUpThenDecay(self.config.learning_rate, step_count)

    def select_rows(self, step: int, example_count: int) -> np.ndarray:
        """The indices of the step's examples. The examples are shuffled for each epoch."""
        size, seed = self.config.batch_size, self.config.random_seed
        epochs, positions = np.divmod(np.arange(step * size, (step + 1) * size), example_count)
        return np.concatenate(
            [
                _make_permutation(seed, epoch, example_count)[positions[epochs == epoch]]
                for epoch in np.unique(epochs)
            ]
        )


@functools.lru_cache(maxsize=16)
def _make_permutation(seed: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, size]).permutation(size)
