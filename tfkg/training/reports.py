"""Writes TSV reports that are safe to open in a spreadsheet or to print on a terminal."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfkg.ops.escaping import escape_control_characters
from tfkg.training import storage

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?([eE][+-]?\d+)?")


def write_report(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes one line per row. A cell that a spreadsheet would evaluate gets the prefix `'`."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_format_cell, row) for row in rows)
    storage.write_text(path, buffer.getvalue())


def _format_cell(value: object) -> str:
    text = escape_control_characters(str(value))
    is_formula = _FORMULA_START.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
