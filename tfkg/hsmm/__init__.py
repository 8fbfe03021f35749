"""Sentences from records and graph facts, by a neural hidden semi-Markov model's templates."""

from typing import Any

from tfkg.hsmm.client import Generation, Segmented, Split, Writer, load
from tfkg.hsmm.config import HsmmConfig
from tfkg.training.workflow import Workflow

workflow = Workflow("hsmm", HsmmConfig, "tfkg.hsmm.task:HsmmTask")
train, test, export = workflow.train, workflow.test, workflow.export

__all__ = [
    "Generation",
    "HsmmConfig",
    "Segmented",
    "Split",
    "Writer",
    "export",
    "load",
    "test",
    "train",
    "workflow",
]


def __getattr__(name: str) -> Any:
    """`HiddenSemiMarkovModel` is imported on first use, as TensorFlow Probability takes seconds."""
    if name != "HiddenSemiMarkovModel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tfkg.hsmm.distribution import HiddenSemiMarkovModel

    return HiddenSemiMarkovModel
