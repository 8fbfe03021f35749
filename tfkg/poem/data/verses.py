"""Poems of any form as flat arrays of character ids."""

import dataclasses
import functools
from typing import Self

import numpy as np

from tfkg.poem.prosody.forms import Form
from tfkg.poem.prosody.layout import REGULATED, Layout, build_layout, number_within_groups

PLACEHOLDER, UNKNOWN = "□", 0
"""The vocabulary's first entry and its id, which all characters outside the vocabulary share."""


@dataclasses.dataclass(frozen=True)
class Verses:
    """A verse is a poem, a couplet, or a part of a poem that is too long for one batch row."""

    ids: np.ndarray
    """By character."""
    in_title: np.ndarray
    """By character: whether the poem's title has it too."""
    widths: np.ndarray
    """By line."""
    stops: np.ndarray
    """By line: an index into `forms.STOPS`."""
    line_counts: np.ndarray
    """By verse."""
    genres: np.ndarray
    """By verse: one of `layout.GENRES`."""
    title_words: np.ndarray
    """`[verse, word]`: indices into `ThemeWords`, padded with 0."""

    def __len__(self) -> int:
        return len(self.genres)

    @functools.cached_property
    def first_lines(self) -> np.ndarray:
        return np.cumsum(self.line_counts) - self.line_counts

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.add.reduceat(self.widths.astype(int), self.first_lines)

    @functools.cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @functools.cached_property
    def verse_indices(self) -> np.ndarray:
        """The verse of each character."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @functools.cached_property
    def layout(self) -> Layout:
        return build_layout(self.widths, self.stops, self.line_counts, self.genres)

    def select_verses(self, indices: np.ndarray) -> Self:
        """The verses at `indices`."""
        lengths, line_counts = self.lengths[indices], self.line_counts[indices]
        characters = np.repeat(self.starts[indices], lengths) + number_within_groups(lengths)
        lines = np.repeat(self.first_lines[indices], line_counts)
        lines += number_within_groups(line_counts)
        return type(self)(
            self.ids[characters],
            self.in_title[characters],
            self.widths[lines],
            self.stops[lines],
            line_counts,
            self.genres[indices],
            self.title_words[indices],
        )

    def find_positions(self, form: Form, genre: int = REGULATED) -> np.ndarray:
        """Indices into `ids` of the verses of `form` and `genre`, `[verse, position]`."""
        has_form = (self.lengths == form.length) & (self.line_counts == form.line_count)
        return self.starts[has_form & (self.genres == genre), None] + np.arange(form.length)
