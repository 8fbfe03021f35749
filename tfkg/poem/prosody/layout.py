"""Where each character of a poem stands. Training data and form templates share this."""

from typing import Any, NamedTuple

import numpy as np

REGULATED, COUPLET, CI, OLD_STYLE = GENRES = range(4)


class Layout(NamedTuple):
    """Integer arrays or tensors of one shape, with an element for each character."""

    offset: Any
    """The character's index in its poem."""
    line: Any
    column: Any
    width: Any
    """The length of its line. It is 0 at a padding position."""
    above: Any
    """The distance to the same column of the previous line, or 0 if their widths differ."""
    stop: Any
    """The index in `forms.STOPS` of the punctuation mark that ends its line."""
    line_count: Any
    genre: Any


def number_within_groups(sizes: np.ndarray) -> np.ndarray:
    """The concatenation of `range(size)` for each of `sizes`."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def build_layout(
    widths: np.ndarray, stops: np.ndarray, line_counts: np.ndarray, genres: np.ndarray
) -> Layout:
    """The layout of concatenated poems, from arrays by line (the first two) and by poem."""
    lines = number_within_groups(line_counts)
    above = np.where((lines > 0) & (np.roll(widths, 1) == widths), widths, 0)
    poem_by_line = np.repeat(np.arange(len(line_counts)), line_counts)
    lengths = np.bincount(poem_by_line, widths, len(line_counts)).astype(int)
    by_line = (widths, above, stops, line_counts[poem_by_line], genres[poem_by_line])
    return Layout(
        number_within_groups(lengths).astype(np.int32),
        np.repeat(lines.astype(np.int32), widths),
        number_within_groups(widths).astype(np.int32),
        *(np.repeat(values.astype(np.int32), widths) for values in by_line),
    )
