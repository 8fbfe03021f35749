"""The regulated forms, their tone patterns, and the constants that describe any form."""

from typing import NamedTuple

import numpy as np


class Form(NamedTuple):
    """Characters in a line, and lines in the poem."""

    width: int
    line_count: int

    @property
    def length(self) -> int:
        return self.width * self.line_count

    def __str__(self) -> str:
        return f"{self.width}x{self.line_count}"


REGULATED_FORMS = (Form(5, 4), Form(7, 4), Form(5, 8), Form(7, 8))
COUPLET_FORMS = (Form(5, 2), Form(7, 2))
AUTO_FORM = "auto"
"""The form name that selects a regulated form to fit the opening and the acrostic."""
DEFAULT_FORM, DEFAULT_TEMPERATURE = "7x4", 0.8

MAX_POSITIONS, MAX_LINES, MAX_LINE_WIDTH = 120, 32, 9
"""The limits of any form: characters, lines, and characters in a line."""
MAX_KEYWORDS, MAX_KEYWORD_LENGTH = 4, 7

STOPS = "，。、"
COMMA, FULL_STOP, PAUSE = range(len(STOPS))

LEVEL, OBLIQUE, EITHER = 1, 2, 3
"""A set of tones is two bits, so a character fits a position if their bitwise and is not 0."""
TONE_NAMES = "？平仄中"
"""The name of each set of tones. The empty set means that the tone is unknown."""

NUM_PINGSHUI_GROUPS, NUM_CILIN_GROUPS = 30, 19
NUM_GROUPS = 1 + NUM_PINGSHUI_GROUPS + NUM_CILIN_GROUPS
"""Rhyme group 0 is "none". The level Pingshui groups follow, then the Cilin groups of ci."""
PINGSHUI_GROUPS = slice(1, 1 + NUM_PINGSHUI_GROUPS)
CILIN_GROUPS = slice(1 + NUM_PINGSHUI_GROUPS, NUM_GROUPS)

# Each kind of line has a usual pattern, an accepted variation and a tolerated one. Kind 0 has no
# constraint, and a line of five takes the last five columns.
_LINE_KINDS = (
    ("中中中中中中中", "中中中中中中中", "中中中中中中中"),
    ("中平中仄平平仄", "中平中仄仄平仄", "中平中仄中平仄"),
    ("中仄平平中仄平", "中仄仄平平仄平", "中仄中平平仄平"),
    ("中仄中平平仄仄", "中仄平平仄平仄", "中仄中平中仄仄"),
    ("中平中仄仄平平", "中平中仄仄平平", "中平中仄仄平平"),
)
PATTERNS = np.array(
    [[[TONE_NAMES.index(name) for name in line] for line in kind] for kind in _LINE_KINDS], np.int32
)
"""Sets of tones, `[kind, variation, column]`."""
NUM_KINDS, NUM_VARIATIONS, PATTERN_WIDTH = PATTERNS.shape

ORDERS = np.array(
    [
        [1, 2, 3, 4, 1, 2, 3, 4],
        [4, 2, 3, 4, 1, 2, 3, 4],
        [3, 4, 1, 2, 3, 4, 1, 2],
        [2, 4, 1, 2, 3, 4, 1, 2],
    ],
    np.int32,
)
"""The kind of each line, `[order, line]`. A shorter form takes the first lines."""


def get_order_tones(form: Form) -> np.ndarray:
    """The usual tones of each order, `[order, position]`."""
    return PATTERNS[ORDERS[:, : form.line_count], 0, -form.width :].reshape(len(ORDERS), -1)
