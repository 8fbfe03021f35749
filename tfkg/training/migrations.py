"""Upgrades a format-1 run directory in place, without deleting anything.

The old files move to `format1/`, and the new ones are built from there. Replacing `config.json`
is the last step, so a migration that is killed runs again from the same inputs.
"""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from tfkg.errors import UserError
from tfkg.training import storage, variables
from tfkg.training.config import DATA, Config, get_setting_names, restore_config
from tfkg.training.run_directory import FORMAT_VERSION, RunDirectory, hash_files, serialize_settings
from tfkg.training.snapshots import Snapshot, SnapshotDirectory
from tfkg.training.task import Migration, Task

BACKUP_DIRECTORY = "format1"

log = logging.getLogger(__name__)


def migrate_run(run: RunDirectory, task_class: type[Task], config_class: type[Config]) -> None:
    """Brings `run` to `FORMAT_VERSION`. The caller holds the run's lock."""
    description = run.read_description()
    if description.format_version == FORMAT_VERSION:
        return
    backup = RunDirectory(run.path / BACKUP_DIRECTORY, run.model_name)
    _check_backup_directory(run, backup)
    old_prepared = (backup if backup.prepared_file.exists() else run).prepared_file
    migration = task_class.migrate_format_1(
        dict(description.settings), storage.read_archive(old_prepared)
    )
    config = restore_config(config_class, migration.settings)

    log.info("Upgrading %s to format %d; %s keeps its files", run.path, FORMAT_VERSION, backup.path)
    storage.write_text(backup.config_file, run.config_file.read_text("utf-8"))
    for path in run.find_outputs(task_class.output_files):
        is_outdated = migration.retrain or path in (run.prepared_file, run.snapshots.path)
        if is_outdated and not (backup.path / path.name).exists():
            path.rename(backup.path / path.name)
    storage.write_archive(run.prepared_file, migration.prepared)
    if not migration.retrain:
        prepared = storage.read_archive(run.prepared_file, task_class.get_prepared_type())
        convert = _make_converter(task_class.create(config, prepared), migration)
        _convert_snapshots(backup.snapshots, run.snapshots, convert)

    # The embedded sample belongs to the release, so a changed sample is not the user's other data.
    uses_sample = not any(getattr(config, name) for name in get_setting_names(config, DATA))
    digest = hash_files(task_class.data_files(config)) if uses_sample else description.data_digest
    run.write_description(
        dataclasses.replace(
            description,
            format_version=FORMAT_VERSION,
            data_digest=digest,
            settings=serialize_settings(config),
            migrated_from=description.format_version,
            needs_training=migration.retrain,
        )
    )


def _check_backup_directory(run: RunDirectory, backup: RunDirectory) -> None:
    """Accepts a backup directory that is absent, empty, or left by a killed migration of `run`."""
    if backup.config_file.exists():
        is_usable = backup.config_file.read_text("utf-8") == run.config_file.read_text("utf-8")
    else:
        is_usable = all(path.suffix == storage.PARTIAL_SUFFIX for path in backup.path.glob("*"))
    if not is_usable:
        raise UserError(f"upgrading {run.path} needs the name {backup.path}; rename that directory")


def _make_converter(task: Task, migration: Migration) -> Callable[[Snapshot], Snapshot]:
    """Format 1 keyed arrays by their index in `model.weights` and in `optimizer.variables`."""
    model_variables = variables.find_model_variables(task.model)
    optimizer = task.optimizer(task.make_schedule())
    optimizer.build(task.model.trainable_variables)
    optimizer_variables = variables.find_optimizer_variables(optimizer, task.model)

    def list_arrays(arrays: dict[str, Any]) -> list[np.ndarray]:
        return [arrays[str(index)] for index in range(len(arrays))]

    def convert_snapshot(old: Snapshot) -> Snapshot:
        if migration.convert_weights:
            migration.convert_weights(task, list_arrays(old.weights))
            return Snapshot(old.step, variables.read_values(model_variables), {}, old.scores)
        weights = dict(zip(model_variables, list_arrays(old.weights), strict=True))
        variables.assign_values(model_variables, weights)
        state = dict(zip(optimizer_variables, list_arrays(old.optimizer), strict=True))
        return Snapshot(old.step, weights, state, old.scores)

    return convert_snapshot


def _convert_snapshots(
    source: SnapshotDirectory, target: SnapshotDirectory, convert: Callable[[Snapshot], Snapshot]
) -> None:
    for step in source.list_steps():
        try:
            snapshot = source.load_snapshot(step)
        except UserError as error:
            log.warning("%s; skipping it", error)
            continue
        try:
            target.save_snapshot(convert(snapshot))
        except ValueError as error:
            raise source.make_shape_error(step, error) from error
