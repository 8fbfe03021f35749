"""Question answering over a knowledge graph or a database, with a module network.

from tfkg import qa

trained = qa.train(data_dir="my_graph")
qa.load(trained.export_path).ask("who directed Heat").answers
"""

from tfkg.qa.client import Answer, Answerer
from tfkg.qa.config import PretrainingConfig, QAConfig
from tfkg.training.workflow import Workflow

workflow = Workflow("qa", QAConfig, "tfkg.qa.task:QATask")
pretraining_workflow = Workflow(
    "qa_parser", PretrainingConfig, "tfkg.qa.pretraining:PretrainingTask"
)
train, test, export = workflow.train, workflow.test, workflow.export
load = Answerer

__all__ = ["Answer", "Answerer", "QAConfig", "export", "load", "test", "train", "workflow"]
