"""Reads one CSV file into columns, as a spreadsheet or a database exported it."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

from tfkg.errors import UserError
from tfkg.ops.folding import fold_text
from tfkg.text import tables
from tfkg.text.database import Table

SAMPLE_ROW_COUNT = 1000
"""The number of rows that show whether the first row is a header."""
MIN_SUMMED_ROWS = 2

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DECIMAL_COMMA_NUMBER = re.compile(r"-?([0-9]+|[0-9]{1,3}([. ][0-9]{3})+(?=,))(,[0-9]+)?")

type Columns = dict[str, Sequence[str]]

log = logging.getLogger(__name__)


def read_csv_table(path: Path) -> Table:
    """The table named after the file, without keys. A missing value is ""."""
    table = tables.open_table(path)
    header, location = table.header or [], f"{path}:{table.header_line}"
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    line_numbers, rows = [], []
    for line_number, cells in table.rows:
        if len(cells) < width or any(cells[width:]):
            raise UserError(
                f"{path}:{line_number}: {len(cells)} cell(s) under {width} column names"
            )
        line_numbers.append(line_number)
        rows.append(cells)
    if _is_data_row(header, rows[:SAMPLE_ROW_COUNT]):
        raise UserError(f"{location}: expected a header, found data: {', '.join(header[:3])}")

    columns: Columns = {}
    folded_names = set()
    for index, name in enumerate(header[:width]):
        cells = ["" if row[index] in tables.MISSING_VALUES else row[index] for row in rows]
        if name or any(cells):
            name = " ".join(name.split()) or f"column {index + 1}"
            if fold_text(name) in folded_names:
                raise UserError(f"{location}: two columns are named '{name}'")
            folded_names.add(fold_text(name))
            columns[name] = cells
    if _has_units_row(columns):
        log.warning("%s:%d: skipped a row of units", path, line_numbers[0])
        columns = {name: cells[1:] for name, cells in columns.items()}
    for name in columns if table.separator == ";" else ():
        if _has_decimal_commas(columns[name]):
            log.info("%s: reading the commas in '%s' as decimal points", path, name)
            columns[name] = [re.sub("[. ]", "", x).replace(",", ".") for x in columns[name]]
    if _has_totals_row(columns):
        log.warning("%s:%d: skipped a row of totals", path, line_numbers[-1])
        columns = {name: cells[:-1] for name, cells in columns.items()}
    if missing_count := sum(cells.count("") for cells in columns.values()):
        log.info("%s: %d missing value(s) give no fact", path, missing_count)
    return Table(Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem, columns)


def _is_data_row(header: list[str], rows: list[list[str]]) -> bool:
    """Whether `header` starts with a number, or a third of its cells recur in their columns."""
    columns = zip(header, *rows, strict=False)
    recurring_count = sum(bool(name) and name in cells for name, *cells in columns)
    return bool(_NUMBER.fullmatch(header[0])) or recurring_count >= len(header) / 3


def _has_decimal_commas(cells: Sequence[str]) -> bool:
    values = set(cells) - {""}
    return all(map(_DECIMAL_COMMA_NUMBER.fullmatch, values)) and any("," in x for x in values)


def _are_numbers(cells: Sequence[str]) -> bool:
    return any(cells) and all(
        _NUMBER.fullmatch(cell) or _DECIMAL_COMMA_NUMBER.fullmatch(cell) for cell in cells if cell
    )


def _has_units_row(columns: Columns) -> bool:
    """Whether the first row has no first cell and no number, but has text above numbers."""
    first_column = next(iter(columns.values()))
    if len(first_column) < 2 or first_column[0] or not all(first_column[1:]):
        return False
    filled = [cells for cells in columns.values() if cells[0]]
    return bool(filled) and all(_are_numbers(x[1:]) and not _are_numbers(x[:1]) for x in filled)


def _has_totals_row(columns: Columns) -> bool:
    """Whether the last row holds a column's sum, and breaks a pattern of all other rows: it lacks
    a value that they have, or has text under their numbers."""

    def is_sum(cells: Sequence[str]) -> bool:
        if not cells[-1] or not all(_NUMBER.fullmatch(cell) for cell in cells if cell):
            return False
        *numbers, total = (float(cell) for cell in cells if cell)
        return sum(map(bool, numbers)) >= MIN_SUMMED_ROWS and math.isclose(sum(numbers), total)

    def breaks_pattern(cells: Sequence[str]) -> bool:
        if not cells[-1]:
            return all(cells[:-1])
        return not _are_numbers(cells[-1:]) and _are_numbers(cells[:-1])

    first_column, *other_columns = columns.values()
    return (
        len(first_column) > MIN_SUMMED_ROWS
        and any(map(is_sum, other_columns))
        and any(map(breaks_pattern, columns.values()))
    )
