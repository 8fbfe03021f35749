"""Splits lines into cells.

The `csv` module cannot do this: it limits a cell's size through process-wide state, and it reads
`"Heroes" is a song.` as a malformed quoted cell.
"""

import collections
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfkg.errors import UserError

SEPARATORS = ",\t;|"
CSV_SEPARATORS = ",;"
"""With these, a cell that starts with a quotation mark must close it."""

type CellRow = tuple[int, list[str]]
"""The number of a row's first line, and its stripped cells."""

_QUOTED_CONTENT = r'(?:[^"]++|"")*+'


def split_rows(
    path: Path | None, lines: Iterable[str], separator: str, first_line_number: int = 1
) -> Iterator[CellRow]:
    """The rows that are not blank, from `first_line_number` on.

    An unclosed quotation mark is an error that names `path`, or is text if `path` is None.
    """
    numbered_lines = itertools.islice(enumerate(lines, start=1), first_line_number - 1, None)
    ends_inside_quotes = _compile_open_row_pattern(separator).fullmatch
    pushed_back: collections.deque[tuple[int, str]] = collections.deque()

    def split_quoted_row(line_number: int, line: str) -> list[str]:
        cells = line[1:-1].split(f'"{separator}"')
        if line[0] == '"' == line[-1] and line.count('"') == 2 * len(cells) > 2:
            return list(map(str.strip, cells))  # A fast path for files that quote every cell.
        continuation: list[tuple[int, str]] = []
        while ends_inside_quotes('"' + continuation[-1][1] if continuation else line):
            following = pushed_back.popleft() if pushed_back else next(numbered_lines, None)
            if following is None:
                break
            continuation.append(following)
            # A stray quotation mark in a tab or pipe file must not absorb the next rows.
            if separator not in CSV_SEPARATORS and separator in following[1].partition('"')[0]:
                break
        else:
            text = "\n".join([line, *(rest for _, rest in continuation)])
            cells = split_cells(text, separator)
            if not continuation or _is_fully_quoted(text, separator):
                return _check_quotes(path, line_number, text, separator, cells)
        pushed_back.extendleft(reversed(continuation))
        return _check_quotes(path, line_number, line, separator, split_cells(line, separator))

    for line_number, line in numbered_lines:
        while True:
            if '"' in line and not (separator in CSV_SEPARATORS and line.startswith("# ")):
                cells = split_quoted_row(line_number, line)
            else:
                cells = list(map(str.strip, line.split(separator)))
            if any(cells):
                yield line_number, cells
            if not pushed_back:
                break
            line_number, line = pushed_back.popleft()


def split_cells(text: str, separator: str) -> list[str]:
    """The stripped cells of one row. Only a cell that is quoted as a whole loses its quotes.

    Pipe-separated files are seldom quoted, and names such as `"Heroes"` occur in them. There a
    cell loses its quotes only if it needs them, or if its row's second cell is quoted.
    """
    matches = _compile_cell_pattern(separator).findall(text)
    if separator == "|" and not (len(matches) > 1 and matches[1][0]):
        return [
            (_unquote_cell(quoted) if "|" in quoted or "\n" in quoted else quoted or plain).strip()
            for quoted, plain in matches
        ]
    return [(_unquote_cell(quoted) if quoted else plain).strip() for quoted, plain in matches]


def _unquote_cell(quoted: str) -> str:
    return quoted[1:-1].replace('""', '"')


def _is_fully_quoted(text: str, separator: str) -> bool:
    """Whether every line break of the row `text` is inside a quoted cell."""
    return not any("\n" in plain for _, plain in _compile_cell_pattern(separator).findall(text))


def _check_quotes(
    path: Path | None, line_number: int, text: str, separator: str, cells: list[str]
) -> list[str]:
    if path and separator in CSV_SEPARATORS and any(cell.startswith('"') for cell in cells):
        for _, plain in _compile_cell_pattern(separator).findall(text):
            if plain.lstrip().startswith('"') and plain.count('"') % 2:
                raise UserError(f"{path}:{line_number}: a quotation mark is not closed")
    return cells


@functools.cache
def _compile_cell_pattern(separator: str) -> re.Pattern[str]:
    """Matches each cell, as a quoted group or as a plain one."""
    mark = re.escape(separator)
    return re.compile(rf'(?:\A|{mark})(?: *("{_QUOTED_CONTENT}") *(?={mark}|\Z)|([^{mark}]*))')


@functools.cache
def _compile_open_row_pattern(separator: str) -> re.Pattern[str]:
    """Matches a line whose last cell opens a quotation and does not close it."""
    mark = re.escape(separator)
    cell = rf'(?> *"{_QUOTED_CONTENT}" *(?={mark}|\Z)|(?! *"{_QUOTED_CONTENT}\Z)[^{mark}]*)'
    return re.compile(rf'(?:{cell}{mark})*+ *"{_QUOTED_CONTENT}')
