"""The one table reader: finds the separator and the header, and yields rows with line numbers."""

import collections
import dataclasses
import itertools
import json
import logging
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfkg.errors import UserError
from tfkg.text import files
from tfkg.text.cells import SEPARATORS, CellRow, split_rows
from tfkg.text.headers import (
    Columns,
    find_named_header,
    find_unnamed_header,
    is_comment,
    match_columns,
)

MISSING_VALUES = frozenset(("", "NULL", "\\N", "#N/A"))
"""The cells that hold no value, as databases and spreadsheets export them."""
JSON_LINES_FORMATS = (".jsonl", ".ndjson")
SAMPLE_LINE_COUNT = 200
"""The number of lines from which the separator is inferred."""

type Row = tuple[int, dict[str, Any]]
"""A line number, and the value of each column."""

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class OpenTable:
    separator: str
    header: list[str] | None
    header_line: int
    """The header's line number, or 0."""
    column_indices: dict[str, int]
    """The cell index of each requested column that is present."""
    rows: Iterator[CellRow]
    """The data rows, read on demand. Under a header, no row is longer than the header."""


def read_table(
    path: Path, columns: Columns, optional: Sequence[str] = (), headerless_separators: str = ""
) -> list[Row]:
    """The rows of a JSON Lines file or of a delimited table.

    A cell is a stripped string, or None if it is missing or in `MISSING_VALUES`. A JSON value is a
    string (numbers too, as typed), a bool, None, or a list or dict of these.

    Args:
        optional: The columns that may be absent.
        headerless_separators: If not empty, a table may lack a header and use one of these
            separators. Its cells are then the required columns in order, and the last column is a
            list if the row has surplus cells.
    """
    if files.get_file_format(path) in JSON_LINES_FORMATS:
        lines = files.read_lines(path)
        return [(n, _parse_json_row(f"{path}:{n}", line, columns, optional)) for n, line in lines]
    table = open_table(path, columns, optional, headerless_separators)
    rows = []
    for line_number, cells in table.rows:
        values: list[Any] = [None if cell in MISSING_VALUES else cell for cell in cells]
        if table.header is None and any(values[(last := len(table.column_indices) - 1) + 1 :]):
            values[last] = [value for value in values[last:] if value]
        found = {name: values[i] for name, i in table.column_indices.items() if i < len(values)}
        rows.append((line_number, dict.fromkeys(columns) | found))
    return rows


def open_table(
    path: Path,
    columns: Columns | None = None,
    optional: Sequence[str] = (),
    headerless_separators: str = "",
    log_counts: bool = True,
) -> OpenTable:
    """Opens a delimited table. The arguments are those of `read_table`.

    Without `columns`, the header is the first row that is as wide as most rows.
    `log_counts` selects whether the numbers of skipped lines are logged.
    """
    lines = files.stream_lines(path)
    first_lines = list(itertools.islice(lines, SAMPLE_LINE_COUNT))
    samples = {x: list(split_rows(None, first_lines, x)) for x in SEPARATORS}
    report = log.info if log_counts else log.debug
    required = [name for name in columns or () if name not in optional]
    if columns is None:
        separator, header_line = find_unnamed_header(path, samples)
    else:
        separator, header_line = find_named_header(
            path, samples, columns, required, headerless_separators
        )
    rows = split_rows(path, itertools.chain(first_lines, lines), separator, max(header_line, 1))
    if not header_line:
        indices = {name: index for index, name in enumerate(required)}
        return OpenTable(
            separator, None, 0, indices, _filter_rows(path, rows, report, len(required))
        )
    if title_count := sum(line_number < header_line for line_number, _ in samples[separator]):
        report("%s: skipped %d line(s) above the header", path, title_count)
    header = next(rows)[1]
    indices = match_columns(f"{path}:{header_line}", header, columns or {})
    rows = _filter_rows(path, rows, report, len(header), header, separator)
    return OpenTable(separator, header, header_line, indices, rows)


def _filter_rows(
    path: Path,
    rows: Iterable[CellRow],
    report: Callable[..., None],
    width: int,
    header: list[str] | None = None,
    separator: str = "",
) -> Iterator[CellRow]:
    """Skips and counts comments and repeated headers, and refuses a row wider than `header`."""
    comment_lines, repeated_header_count = [], 0
    for row in rows:
        line_number, cells = row
        if cells[0][:1] == "#" and is_comment(cells, width):
            comment_lines.append(line_number)
        elif cells == header:
            repeated_header_count += 1
        elif header and len(cells) > width:
            if any(cells[width:]):
                raise UserError(
                    f"{path}:{line_number}: {len(cells)} cells under {width} column names; "
                    f"put quotation marks around a cell that holds {separator!r}"
                )
            yield line_number, cells[:width]
        else:
            yield row
    if comment_lines:
        report("%s:%d: skipped %d comment line(s)", path, comment_lines[0], len(comment_lines))
    if repeated_header_count:
        report("%s: skipped %d repeated header(s)", path, repeated_header_count)


def _parse_json_row(
    location: str, line: str, columns: Columns, optional: Sequence[str]
) -> dict[str, Any]:
    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(item := dict(pairs)) < len(pairs):
            name = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(f"{location}: the key '{name}' occurs twice")
        return item

    try:
        item = _normalize_strings(
            json.loads(
                line,
                object_pairs_hook=make_object,
                parse_float=str,
                parse_int=str,
                parse_constant=lambda name: None if name == "NaN" else name,
            )
        )
    except json.JSONDecodeError as error:
        raise UserError(f"{location}: not JSON: {error.msg}") from None
    except UnicodeEncodeError:
        raise UserError(f"{location}: a \\u escape is half of a surrogate pair") from None
    except RecursionError:
        raise UserError(f"{location}: the JSON is nested too deeply") from None
    if not isinstance(item, dict):
        raise UserError(f"{location}: expected a JSON object with {', '.join(columns)}")
    indices, values = match_columns(location, list(item), columns), list(item.values())
    for name in columns:
        if name not in indices and name not in optional:
            raise UserError(f"{location}: this object has no '{name}'")
    return dict.fromkeys(columns) | {name: values[index] for name, index in indices.items()}


def _normalize_strings(value: Any) -> Any:
    """Strips and composes strings at any depth, because JSON escapes bypass `read_text`."""
    match value:
        case str():
            return (
                unicodedata.normalize("NFC", value.encode().decode()).replace("\xa0", " ").strip()
            )
        case list():
            return list(map(_normalize_strings, value))
        case dict():
            return {_normalize_strings(key): _normalize_strings(x) for key, x in value.items()}
    return value
