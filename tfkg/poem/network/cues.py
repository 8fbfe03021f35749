"""What the network is given about each position besides characters, in training and decoding."""

import itertools
from typing import Any

from keras import ops

from tfkg.poem.prosody import forms
from tfkg.poem.prosody.layout import GENRES, REGULATED

type Tensor = Any
type Tensors = dict[str, Tensor]

LOOKAHEAD = forms.MAX_KEYWORD_LENGTH - 1
"""How many positions ahead, within its line, a position sees planned characters."""
_LINE_SLOTS, _LINES_LEFT = 24, 8
CUE_SIZES = {
    "line": _LINE_SLOTS * len(GENRES),
    "column": (forms.MAX_LINE_WIDTH + 1) * forms.MAX_LINE_WIDTH,
    "kind": forms.NUM_KINDS * forms.PATTERN_WIDTH,
    "rhyme": 3 * forms.NUM_GROUPS,
    "planned_ahead": 2**LOOKAHEAD,
    "tones_ahead": 3**3,
    "lines_left": _LINES_LEFT * len(forms.STOPS),
}
CUE_OFFSETS = dict(
    zip(CUE_SIZES, itertools.accumulate(CUE_SIZES.values(), initial=0), strict=False)
)
NUM_CUES = sum(CUE_SIZES.values())


def shift_positions(values: Tensor, distance: int) -> Tensor:
    """`values` `[row, position, ...]` as they are `distance` positions later; 0 beyond the row."""
    padding = [(0, 0)] * len(values.shape)
    padding[1] = (max(-distance, 0), max(distance, 0))
    padded = ops.pad(values, padding)
    return padded[:, distance:] if distance >= 0 else padded[:, :distance]


def encode_cues(inputs: Tensors) -> Tensor:
    """The multi-hot cues `[row, position, cue]` of a `Layout`'s fields and of a plan.

    The plan is `planned` (whether the character is fixed), `kinds` (the line's tone pattern),
    `tones` (the required tone) and `rhymes` (the group of the next rhyme). 0 means not given.
    """
    line, width, stop, genre = (inputs[name] for name in ("line", "width", "stop", "genre"))
    to_end = ops.maximum(width - 1 - inputs["column"], 0)

    def encode_ahead(values: Tensor, distances: range, base: int) -> Tensor:
        return sum(
            ops.where(to_end >= distance, shift_positions(values, distance), 0) * base**index
            for index, distance in enumerate(distances)
        )

    is_octave = (genre == REGULATED) & (inputs["line_count"] == 8)
    lines_left = ops.clip(inputs["line_count"] - 1 - line, 0, _LINES_LEFT - 1)
    cues = {
        "line": genre * _LINE_SLOTS
        + ops.minimum(line, _LINE_SLOTS - 1)
        + ops.where(is_octave, 8, 0),
        "column": width * forms.MAX_LINE_WIDTH + inputs["column"],
        "kind": inputs["kinds"] * forms.PATTERN_WIDTH + ops.minimum(to_end, LOOKAHEAD),
        "rhyme": 3 * inputs["rhymes"] + ops.where(to_end > 0, 0, 1 + stop % 2),
        "planned_ahead": encode_ahead(
            ops.cast(inputs["planned"], "int32"), range(1, LOOKAHEAD + 1), 2
        ),
        "tones_ahead": encode_ahead(inputs["tones"], range(3), 3),
        "lines_left": lines_left * len(forms.STOPS) + stop,
    }
    return ops.concatenate([ops.one_hot(cues[name], size) for name, size in CUE_SIZES.items()], -1)
