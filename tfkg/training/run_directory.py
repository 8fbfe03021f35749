"""A run directory: `config.json`, `prepared.npz`, `snapshots/` and TensorBoard's `logs/`."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from tfkg.errors import UserError
from tfkg.training import storage
from tfkg.training.config import DATA, MODEL, Config, get_setting_names
from tfkg.training.snapshots import SnapshotDirectory

FORMAT_VERSION = 2
OWNER_FILE = ".tfkg-owner"
"""Names the model that wrote this directory's outputs, while there is no `config.json`."""


@dataclasses.dataclass(frozen=True)
class RunDescription:
    """The content of `config.json`."""

    format_version: int
    model: str
    data_digest: str
    settings: dict[str, Any]
    migrated_from: int | None = None
    """The format in which the run was created, if that was an earlier one."""
    needs_training: bool = False
    """Whether a migration could not convert the weights, and retraining has not finished."""


def hash_files(paths: Sequence[Path]) -> str:
    """A SHA-256 digest of the files' contents, in order."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
    return digest.hexdigest()


def serialize_settings(config: Config) -> dict[str, Any]:
    """The settings to store. Data paths are absolute, so the run opens from any directory."""
    settings = dataclasses.asdict(config) | {"snapshot_name": ""}
    for name in get_setting_names(config, DATA):
        settings[name] = settings[name] and str(Path(settings[name]).absolute())
    return settings


class RunDirectory:
    def __init__(self, path: str | Path, model_name: str) -> None:
        self.path = Path(path)
        self.model_name = model_name
        self.config_file = self.path / "config.json"
        self.prepared_file = self.path / "prepared.npz"
        self.metrics_file = self.path / "metrics.json"
        self.log_directory = self.path / "logs"
        self.snapshots = SnapshotDirectory(self.path / "snapshots")

    def exists(self) -> bool:
        return self.config_file.exists() or bool(self.snapshots.list_steps())

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Excludes other trainers. The operating system releases the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / storage.LOCK_FILE, timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(f"another run is using {self.path}; pass another --exp_dir") from None
        try:
            for partial_file in self.snapshots.path.glob(f".*{storage.PARTIAL_SUFFIX}"):
                partial_file.unlink()
            yield
        finally:
            lock.release()

    def find_outputs(self, output_patterns: Sequence[str]) -> list[Path]:
        """The existing paths that a run writes. `output_patterns` adds a model's own files."""
        paths = (self.prepared_file, self.snapshots.path, self.log_directory, self.metrics_file)
        patterns = (*(path.name for path in paths), *output_patterns)
        return sorted({path for pattern in patterns for path in self.path.glob(pattern)})

    def check_no_foreign_outputs(self, output_patterns: Sequence[str]) -> None:
        """Refuses a directory without a run in which tfkg would overwrite a user's file."""
        owner_file = self.path / OWNER_FILE
        if owner_file.exists() and owner_file.read_text("utf-8") == self.model_name:
            return
        if paths := self.find_outputs(output_patterns):
            raise UserError(
                f"{self.path} holds no {self.model_name} run, but has "
                f"{', '.join(path.name for path in paths)}, which a run would write; "
                "pass another --exp_dir"
            )

    def claim_outputs(self, output_patterns: Sequence[str]) -> None:
        """Records that the outputs which appear from now on are this model's."""
        self.check_no_foreign_outputs(output_patterns)
        storage.write_text(self.path / OWNER_FILE, self.model_name)

    def read_description(self) -> RunDescription:
        if not self.exists():
            raise UserError(f"{self.path} holds no run; train first, or pass --exp_dir")
        try:
            items = json.loads(self.config_file.read_text("utf-8"))
            if items["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has format {items['format_version']}; upgrade tfkg to open it"
                )
            description = RunDescription(**items)
        except FileNotFoundError, ValueError, KeyError, TypeError:
            raise UserError(f"{self.config_file} is missing, damaged or not tfkg's") from None
        if description.model != self.model_name:
            raise UserError(f"{self.path} holds a {description.model} run; pass another --exp_dir")
        return description

    def write_description(self, description: RunDescription) -> None:
        storage.write_json(self.config_file, dataclasses.asdict(description))
        (self.path / OWNER_FILE).unlink(missing_ok=True)

    def check_same_run(self, config: Config, data_digest: str | None = None) -> None:
        """Refuses other data, or another value of a setting whose role is `MODEL`."""
        description = self.read_description()
        advice = "pass another --exp_dir, or delete that directory"
        if data_digest not in (None, description.data_digest):
            raise UserError(f"{self.path} was trained on other data; {advice}")
        for name in get_setting_names(config, MODEL):
            old, new = description.settings.get(name), getattr(config, name)
            if old is not None and old != new:
                raise UserError(f"{self.path} was trained with --{name}={old}, not {new}; {advice}")
