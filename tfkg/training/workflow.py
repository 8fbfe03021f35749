"""`train`, `test` and `export`, as the command line and the Python API both run them."""

import contextlib
import dataclasses
import logging
import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfkg.errors import UserError, convert_os_errors
from tfkg.ops.suggestions import format_suggestion
from tfkg.training import runtime, storage
from tfkg.training.config import DATA, MODEL, Config, get_setting_names, restore_config
from tfkg.training.export_directory import check_export_directory
from tfkg.training.run_directory import (
    FORMAT_VERSION,
    RunDescription,
    RunDirectory,
    hash_files,
    serialize_settings,
)

if TYPE_CHECKING:
    from tfkg.training.task import Table, Task

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Trained:
    metrics: Table
    export_path: Path
    examples: list[str]
    """Inputs to try on the export."""


@dataclasses.dataclass(frozen=True)
class Workflow:
    """One model's commands. Each takes the flags' names as keyword arguments."""

    name: str
    config_class: type[Config]
    task_path: str
    """`module:class`, imported on first use so that `--help` does not wait for TensorFlow."""
    large_buffers: bool = True
    """Whether a step is a few large ops, for which the command line tunes the C allocator. Many
    small ops would contend for its single arena."""

    @convert_os_errors()
    def train(self, **settings: Any) -> Trained | None:
        """Trains or resumes, then tests and exports. Only the chief worker returns a result."""
        config = self.make_config(**settings)
        run, task_class = RunDirectory(config.exp_dir, self.name), self._import_task_class()
        from tfkg.training import devices

        devices.get_strategy()  # Joins the cluster, which must precede any TensorFlow op.
        with devices.convert_worker_errors(), contextlib.ExitStack() as locks:
            config = devices.compute_on_chief(
                lambda: self._start_run(run, settings, locks), self.config_class
            )
            prepared = devices.compute_on_chief(
                lambda: self._read_prepared(run), task_class.get_prepared_type()
            )
            if not (task := self._fit_task(run, config, prepared)):
                return None
            return Trained(self._test_task(task, run), self._export_task(task), task.examples())

    @convert_os_errors()
    def test(self, **settings: Any) -> Table:
        """Scores a snapshot, and writes `metrics.json` in the run directory."""
        task = self.load_task(**settings)
        return self._test_task(task, RunDirectory(task.config.exp_dir, self.name))

    @convert_os_errors()
    def export(self, **settings: Any) -> Path:
        """Writes a snapshot as the next version in `export_dir`, and returns its directory."""
        check_export_directory(Path(self.make_config(**settings).export_dir), self.name)
        return self._export_task(self.load_task(**settings))

    def make_config(self, **settings: Any) -> Config:
        """The config with `settings`, and defaults for the rest."""
        names = get_setting_names(self.config_class)
        if name := min(settings.keys() - set(names), default=None):
            raise UserError(f"unknown setting '{name}'{format_suggestion(name, names)}")
        values: dict[str, Any] = {
            k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()
        }
        defaults = {"exp_dir": f"runs/{self.name}", "export_dir": f"saved_models/{self.name}"}
        values |= {name: values.get(name) or default for name, default in defaults.items()}
        return self.config_class(**values)

    @convert_os_errors()
    def load_task(self, **settings: Any) -> Task[Any, Any]:
        """A run's task with a snapshot's weights. `settings` override the run's own."""
        config = self.make_config(**settings)
        run = RunDirectory(config.exp_dir, self.name)
        requires_run = run.exists() or settings.get("exp_dir") or config.snapshot_name
        if not requires_run and (task := self._import_task_class().pretrained(config)):
            log.info("%s holds no run: using the weights that come with tfkg", run.path)
            return task
        description = run.read_description()
        if description.format_version < FORMAT_VERSION or description.needs_training:
            with run.acquire_lock():
                description = self._migrate_run(run)
                if description.needs_training:
                    log.info("Retraining %s from the data that it stored", run.path)
                    stored = description.settings | {"exp_dir": config.exp_dir}
                    stored_config = restore_config(self.config_class, stored)
                    self._fit_task(run, stored_config, self._read_prepared(run))

        stored = dataclasses.asdict(restore_config(self.config_class, description.settings))
        config = self.make_config(**stored | {"export_dir": "", "exp_dir": ""} | settings)
        run.check_same_run(config)
        if any(settings.get(name) for name in get_setting_names(config, DATA)):
            # Data that the user names must exist; the task may fall back to what the run stored.
            for path in self._import_task_class().data_files(config):
                path.stat()
        task = self._import_task_class().create(config, self._read_prepared(run))
        self._restore_weights(task, run)
        return task

    def _import_task_class(self) -> type[Task[Any, Any]]:
        runtime.import_tensorflow()
        return pkgutil.resolve_name(self.task_path)

    def _read_prepared(self, run: RunDirectory) -> Any:
        return storage.read_archive(
            run.prepared_file, self._import_task_class().get_prepared_type()
        )

    def _migrate_run(self, run: RunDirectory) -> RunDescription:
        task_class = self._import_task_class()
        from tfkg.training.migrations import migrate_run

        migrate_run(run, task_class, self.config_class)
        return run.read_description()

    def _start_run(
        self, run: RunDirectory, settings: dict[str, Any], locks: contextlib.ExitStack
    ) -> Config:
        """Locks `run` until `locks` closes, and creates the run or checks that it is the same."""
        config, task_class = self.make_config(**settings), self._import_task_class()
        check_export_directory(Path(config.export_dir), self.name)
        data_digest = hash_files(task_class.data_files(config))
        if run.exists():
            run.read_description()  # Refuses a foreign config before the lock file is created.
        else:
            run.check_no_foreign_outputs(task_class.output_files)
        locks.enter_context(run.acquire_lock())
        if run.exists():
            description = self._migrate_run(run)
            if description.migrated_from:  # Defaults may have changed since the run began.
                names = set(get_setting_names(config, MODEL)) & description.settings.keys()
                config = self.make_config(**{k: description.settings[k] for k in names} | settings)
            run.check_same_run(config, data_digest)
        else:
            prepared = task_class.prepare(config)
            run.claim_outputs(task_class.output_files)
            storage.write_archive(run.prepared_file, prepared)
            description = RunDescription(FORMAT_VERSION, self.name, data_digest, {})
        run.write_description(dataclasses.replace(description, settings=serialize_settings(config)))
        return config

    def _fit_task(self, run: RunDirectory, config: Config, prepared: Any) -> Task[Any, Any] | None:
        """Trains. Returns the task with the selected snapshot, or None if not on the chief."""
        from tfkg.training import devices, loop, summaries

        task_class = self._import_task_class()
        with devices.open_variable_scope():
            task = task_class.create(config, prepared)
        if not devices.is_chief():
            loop.fit_model(task, run.snapshots)
            return None
        with summaries.open_writer(run.log_directory):
            loop.fit_model(task, run.snapshots)
            if (description := run.read_description()).needs_training:
                run.write_description(dataclasses.replace(description, needs_training=False))
            if devices.is_mirrored():  # An export holds plain variables.
                task = task_class.create(config, prepared)
            step = self._restore_weights(task, run)
            summaries.write_hyperparameters(config)
            task.summarize(step)
        return task

    def _restore_weights(self, task: Task[Any, Any], run: RunDirectory) -> int:
        from tfkg.training import variables

        snapshot = run.snapshots.load_named(task.config.snapshot_name)
        try:
            variables.assign_values(variables.find_model_variables(task.model), snapshot.weights)
        except ValueError as error:
            raise run.snapshots.make_shape_error(snapshot.step, error) from error
        log.info("Using snapshot %s of %s", snapshot.name, run.path)
        return snapshot.step

    def _test_task(self, task: Task[Any, Any], run: RunDirectory) -> Table:
        if not run.exists():
            run.claim_outputs(task.output_files)
        metrics = task.test(run.path)
        storage.write_json(run.metrics_file, metrics)
        return metrics

    def _export_task(self, task: Task[Any, Any]) -> Path:
        from tfkg.training.export import write_export

        path = write_export(task.serving(), Path(task.config.export_dir), self.name)
        log.info("Exported %s", path)
        return path
