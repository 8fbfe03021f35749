"""A directory of numbered export versions, as TF Serving reads it."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from tfkg.errors import UserError

EXTRA_DIRECTORY = "assets.extra"
DESCRIPTION_FILE = "tfkg.json"


class ExportDescription(NamedTuple):
    """The content of `assets.extra/tfkg.json`."""

    format_version: int
    model: str


def read_export_description(version_directory: Path) -> ExportDescription | None:
    """The description of an export, or None if tfkg did not write `version_directory`."""
    try:
        items = json.loads((version_directory / EXTRA_DIRECTORY / DESCRIPTION_FILE).read_bytes())
        return ExportDescription(int(items["format_version"]), items["model"])
    except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
        return None


def list_versions(export_dir: Path) -> dict[int, Path]:
    """The versions that tfkg wrote in `export_dir`, by number."""
    paths = _list_numbered_paths(export_dir)
    return {int(path.name): path for path in paths if read_export_description(path)}


def check_export_directory(export_dir: Path, model_name: str) -> None:
    """Refuses an `export_dir` that is not writable, or in which a server would find a version
    that is not this model's. Creates nothing."""
    advice = "pass another --export_dir"
    if (export_dir / "saved_model.pb").exists():
        raise UserError(f"{export_dir} is one version, not a directory of versions; {advice}")
    for path in _list_numbered_paths(export_dir):
        if not (description := read_export_description(path)):
            raise UserError(f"{path} is not a tfkg export, but is named like a version; {advice}")
        if description.model != model_name:
            raise UserError(f"{path} is a {description.model} export, not {model_name}; {advice}")
    absolute = export_dir.absolute()
    existing = next(p for p in (absolute, *absolute.parents) if p.exists(follow_symlinks=False))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UserError(f"cannot write in {export_dir}: {error.strerror}; {advice}") from error


def _list_numbered_paths(export_dir: Path) -> list[Path]:
    return sorted(p for p in export_dir.glob("*") if p.name.isascii() and p.name.isdecimal())
