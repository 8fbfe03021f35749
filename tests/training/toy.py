"""A fourth model, small enough to train many times. `python -m tests.training.toy` runs it.

It learns the sum of three numbers. `--fault` injects one failure at `--fault_step`.
"""

import dataclasses
import os
import resource
import signal
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfkg.text.vocabulary import Vocabulary
from tfkg.training import reports, summaries
from tfkg.training.config import FREE, Config, setting
from tfkg.training.run_directory import RunDirectory
from tfkg.training.served import Served
from tfkg.training.task import Migration, Serving, Task
from tfkg.training.workflow import Workflow
from trainers import command_line

EXPORT_STEP = -1
"""The `fault_step` that means the export."""


@dataclasses.dataclass(frozen=True)
class ToyConfig(Config):
    max_grad_norm: float = setting(3.0, "Clips the first steps and not the last")
    width: int = setting(8, "Hidden units", minimum=1)
    fault: str = setting("", "SIG..., nan, full_disk:<bytes> or kill_in_write:<bytes>", FREE)
    fault_step: int = setting(0, "The step at which the fault occurs", FREE)
    fault_worker_index: int = setting(0, "The worker in which the fault occurs", FREE)
    best_step: int = setting(1000, "The step with the highest dev score", FREE)


@dataclasses.dataclass(frozen=True)
class ToyData:
    inputs: np.ndarray
    words: list[str]


class ToyTask(Task[ToyConfig, ToyData]):
    output_files = ("*_report.tsv",)

    def __init__(self, config, prepared):
        super().__init__(config, prepared)
        layers = [keras.layers.Dense(config.width, "tanh"), keras.layers.Dense(1)]
        self.model = keras.Sequential([keras.Input([3]), *layers])
        self.vocabulary = Vocabulary(prepared.words)
        self.step = 0
        if config.fault.startswith("kill_in_write"):
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    @classmethod
    def data_files(cls, config):
        return [Path(config.data_dir, "rows.txt")] if config.data_dir else []

    @classmethod
    def prepare(cls, config):
        return ToyData(np.random.default_rng(0).random([100, 3], np.float32), ["a", "b"])

    @classmethod
    def migrate_format_1(cls, settings, prepared):
        return Migration(settings | {"fault": ""}, ToyData(prepared["x"], prepared["words"]))

    def default_steps(self):
        return 40

    def batch(self, step, rng):
        self.step = step  # A batch is drawn during the previous step.
        x = self.prepared.inputs[self.select_rows(step, 100)]
        y = x.sum(axis=1) + np.float32(rng.normal(0, 0.1, len(x)))
        return {"x": x, "y": y * np.nan if self.inject_fault(step + 1) == "nan" else y}

    def inject_fault(self, step):
        worker_index = int(os.environ.get("TOY_WORKER_INDEX", 0))
        if (step, worker_index) != (self.config.fault_step, self.config.fault_worker_index):
            return None
        name, _, size = self.config.fault.partition(":")
        if name.startswith("SIG"):
            signal.raise_signal(signal.Signals[name])
        if size:  # Writes past `size` bytes now fail, as on a full disk.
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), int(size)))
        return name

    def loss(self, batch):
        return {"loss": (self.model(batch["x"])[:, 0] - batch["y"]) ** 2}

    def optimizer(self, schedule):
        return keras.optimizers.SGD(schedule, 0.9)  # Adam would hide a wrongly scaled gradient.

    def validate(self):
        return {"score": -abs(self.step - self.config.best_step), "step": self.step}

    def summarize(self, step):
        summaries.write_table("table", ["word"], [["a"]], step)
        heat_map = summaries.draw_heat_map(np.eye(2), ["a", "b"], ["c", "d"])
        summaries.write_image("image", heat_map, step)

    def test(self, output_directory):
        reports.write_report(output_directory / "dev_report.tsv", ["word"], [["a"]])
        return {"dev": {"output": self.model(np.zeros([1, 3])).numpy()[0, 0]}}

    def examples(self):
        return ["b"]

    def serving(self):
        self.inject_fault(EXPORT_STEP)

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "word")])
        def serve_words(word):
            ids = self.vocabulary.lookup_ids(word)
            return {"id": ids, "output": self.model(tf.zeros([tf.size(ids), 3]))[:, 0]}

        return Serving({"serving_default": serve_words}, {"serving_default": {"word": ["a", "b"]}})


@dataclasses.dataclass(frozen=True)
class Result:
    word: str
    id: int

    def __str__(self):
        return f"{self.word}\n  id {self.id}"


def load_predictor(export_dir, options):
    served = Served(export_dir, "toy")
    return lambda words: list(
        map(Result, words, served("serving_default", word=words)["id"].tolist(), strict=True)
    )


def make_directory_flags(root):
    return {"exp_dir": root / "run", "export_dir": root / "exports"}


def list_snapshot_steps(flags):
    return RunDirectory(flags["exp_dir"], "toy").snapshots.list_steps()


def load_final_weights(flags):
    weights = RunDirectory(flags["exp_dir"], "").snapshots.load_newest().weights
    return np.concatenate([array.ravel() for array in weights.values()])


def compute_exported_output(path):
    return Served(path)("serving_default", word=["a"])["output"][0]


def read_files(directory):
    """The content of each file under `directory`, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


WORKFLOW = Workflow("toy", ToyConfig, "tests.training.toy:ToyTask")

if __name__ == "__main__":
    command_line.main(WORKFLOW, command_line.PredictOptions, load_predictor)
