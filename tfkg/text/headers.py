"""Infers a table's separator and header from its first rows."""

import collections
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfkg.errors import UserError
from tfkg.ops.folding import make_name_key
from tfkg.text.cells import CellRow

MAX_HEADER_ROW = 20
"""The header must be among this many first rows."""

type Columns = Mapping[str, Sequence[str | Sequence[str]]]
"""Each column's name and its synonyms. In a header, the exact name wins over a synonym, and a
synonym wins over those in a nested sequence."""
type Samples = Mapping[str, list[CellRow]]
"""The first rows of a file, as each candidate separator splits them."""

_COMMENT_START = re.compile(r"#+\s")
_make_cached_key = functools.lru_cache(maxsize=1024)(make_name_key)


def is_comment(cells: list[str], width: int) -> bool:
    """Whether a row starts with `#` and a space, or starts with `#` and has too few cells."""
    return cells[0].startswith("#") and bool(len(cells) < width or _COMMENT_START.match(cells[0]))


def match_columns(location: str, header: Sequence[str], columns: Columns) -> dict[str, int]:
    """The index in `header` of each column that is present. Refuses an ambiguous one."""
    candidates = _find_candidates(header, columns)
    for name, indices in candidates.items():
        if len(indices) > 1:
            first, second, *_ = (header[index] for index in indices)
            raise UserError(f"{location}: both '{first}' and '{second}' could be the {name} column")
    return {name: indices[0] for name, indices in candidates.items()}


def count_known_names(cells: Sequence[str], columns: Columns) -> int:
    """The number of `columns` that `cells` would name if they were a header."""
    return len(_find_candidates(cells, columns))


def find_named_header(
    path: Path, samples: Samples, columns: Columns, required: list[str], headerless_separators: str
) -> tuple[str, int]:
    """The separator, and the line of the first row that names the `required` columns or else 0.

    If the table may lack a header, a row below a data row is data, even if it could be a header.
    """
    matches = [
        (line_number, separator, cells)
        for separator, rows in samples.items()
        for line_number, cells in rows[:MAX_HEADER_ROW]
        if _find_candidates(cells, columns).keys() >= set(required)
    ]
    width = len(required)
    for header_line, separator, header in sorted(matches):
        data_lines = [
            line_number
            for line_number, cells in samples[separator]
            if line_number < header_line and separator in headerless_separators
            if _count_filled(cells) >= max(width, _count_filled(header))
            and not is_comment(cells, width)
        ]
        if not data_lines:
            return separator, header_line
        if set(map(make_name_key, header)) >= set(required):
            raise UserError(
                f"{path}:{data_lines[0]}: this line is above the header on line {header_line}; "
                "move it below the header, or start it with '# '"
            )
    if not headerless_separators:
        raise UserError(f"{path}:1: found no header with the columns {', '.join(required)}")

    def count_fitting_rows(separator: str) -> tuple[int, int]:
        counts = [_count_filled(cells) for _, cells in samples[separator]]
        return sum(count >= width for count in counts), counts.count(width)

    return max(headerless_separators, key=count_fitting_rows), 0


def find_unnamed_header(path: Path, samples: Samples) -> tuple[str, int]:
    """The separator that gives most rows one width, and the line of the first row of that width."""

    def find_common_width(separator: str) -> tuple[int, int]:
        widths = collections.Counter(len(cells) for _, cells in samples[separator])
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))

    separator = max(samples, key=find_common_width)
    rows, (row_count, width) = samples[separator], find_common_width(separator)
    if not rows:
        raise UserError(f"{path} is empty")
    if row_count <= len(rows) / 2 and len(rows[0][1]) == 1:  # One column, with stray separators.
        return min(samples, key=find_common_width), rows[0][0]
    for line_number, cells in rows[:MAX_HEADER_ROW]:
        # A title fills few cells. Under a header that is too narrow, the first row is an error.
        filled_count = _count_filled(cells)
        if filled_count == width or (filled_count > width / 2 and not is_comment(cells, width)):
            return separator, line_number
    return separator, rows[0][0]


def _count_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _find_candidates(header: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """The indices of each column's best matches, ignoring letter case, spaces and punctuation."""
    keys = [_make_cached_key(name[:100]) for name in header]
    candidates = {}
    for column, synonyms in columns.items():
        plain = [synonym for synonym in synonyms if isinstance(synonym, str)]
        for names in ([column], plain, *(x for x in synonyms if not isinstance(x, str))):
            expected = set(map(_make_cached_key, names))
            if indices := [index for index, key in enumerate(keys) if key in expected]:
                candidates[column] = indices
                break
    return candidates
