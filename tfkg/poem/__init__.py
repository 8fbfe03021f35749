"""Classical Chinese poems, ci and couplets: written to a theme or keywords, and checked."""

from tfkg.poem.client import Poet, load
from tfkg.poem.config import PoemConfig
from tfkg.training.workflow import Workflow

workflow = Workflow("poem", PoemConfig, "tfkg.poem.task:PoemTask")
train, test, export = workflow.train, workflow.test, workflow.export

__all__ = ["PoemConfig", "Poet", "export", "load", "test", "train", "workflow"]
