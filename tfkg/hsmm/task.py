"""Chooses between the two models from what `--data_dir` holds."""

from pathlib import Path
from typing import Any

from tfkg.errors import UserError
from tfkg.hsmm.config import HsmmConfig
from tfkg.hsmm.migration import recover_splits
from tfkg.hsmm.template_task import TemplateData, TemplateTask, prepare_splits
from tfkg.hsmm.word_task import WordData, WordTask
from tfkg.training.task import Migration, Task

MIGRATED_SETTINGS = ("data_dir", "exp_dir", "export_dir", "random_seed")
"""The other settings of format 1 described a different network."""


class HsmmTask(Task[HsmmConfig, TemplateData | WordData]):
    output_files = ("*_outputs.jsonl", "templates.txt")

    @classmethod
    def data_files(cls, config: HsmmConfig) -> list[Path]:
        return _choose_task_class(config).data_files(config)

    @classmethod
    def prepare(cls, config: HsmmConfig) -> TemplateData | WordData:
        return _choose_task_class(config).prepare(config)

    @classmethod
    def create(cls, config: HsmmConfig, prepared: TemplateData | WordData) -> Task[Any, Any]:
        if isinstance(prepared, WordData):
            return WordTask.create(config, prepared)
        return TemplateTask.create(config, prepared)

    @classmethod
    def migrate_format_1(cls, settings: dict[str, Any], prepared: dict[str, Any]) -> Migration:
        splits = recover_splits(settings["data_dir"], prepared)
        kept = {name: settings[name] for name in MIGRATED_SETTINGS}
        return Migration(kept, prepare_splits(splits, HsmmConfig()), retrain=True)


def _choose_task_class(config: HsmmConfig) -> type[TemplateTask | WordTask]:
    for task_class in (TemplateTask, WordTask):
        if task_class.data_files(config):
            return task_class
    raise UserError(
        f"{config.data_dir} holds no train.csv, train.jsonl, trainset.csv, train.txt "
        "or train/ directory of XML"
    )
