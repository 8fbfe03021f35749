"""Learns how to write simplified characters in traditional script.

One simplified character can stand for several traditional ones (白发 is 白髮, and 花发 is 花發).
Converters choose by modern words, so the choice is learned from how the poems themselves spell.
"""

from typing import Any

import numpy as np

from tfkg.poem.data.cleaning import Poem
from tfkg.poem.data.encoding import remove_stops
from tfkg.poem.data.verses import UNKNOWN, Verses
from tfkg.poem.prosody import scripts

LINE_EDGE = 0x1FFFF
"""The neighbour beyond either end of a line. Character ids are below it."""


def make_context_key(ids: Any, neighbours: Any, side: int) -> Any:
    """One number for int64 `ids` with their left (0) or right (1) `neighbours`."""
    return (ids * (LINE_EDGE + 1) + neighbours) * 2 + side


def learn_spellings(
    poems: list[Poem], verses: Verses, characters: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Counts the spellings of `poems`, which `verses` encodes.

    Returns:
        Each character's usual traditional code point; and rows of (context key, code point,
        confidence in thousandths), sorted by key, for characters that have several.
    """
    converted = scripts.to_simplified("\n".join(poem.text for poem in poems)).split("\n")
    is_traditional = [poem.text != text for poem, text in zip(poems, converted, strict=True)]
    lengths = [len(poem.text) - len(poem.lines) for poem in poems]
    written = remove_stops("".join(poem.text for poem in poems))
    ids, layout = verses.ids.astype(np.int64), verses.layout
    left = np.where(layout.column > 0, np.roll(ids, 1), LINE_EDGE)
    right = np.where(layout.column + 1 < layout.width, np.roll(ids, -1), LINE_EDGE)
    is_evidence = np.repeat(is_traditional, lengths)
    ids, left, right, written = (x[is_evidence] for x in (ids, left, right, written))

    usual = scripts.convert_each(scripts.to_traditional, characters).copy()
    if not len(ids):
        return usual, np.zeros((0, 3), np.int64)
    written = np.where(_is_in_big5(written), written, usual[ids])
    found, spellings, best, total = _find_commonest(ids, written)
    usual[found] = spellings
    varies = np.isin(ids, found[(best < 0.99 * total) & (found != UNKNOWN)])
    keys = [make_context_key(ids[varies], x[varies], side) for side, x in enumerate((left, right))]
    found, spellings, best, total = _find_commonest(
        np.concatenate(keys), np.tile(written[varies], 2)
    )
    return usual, np.stack([found, spellings, 1000 * best // (total + 1)], 1)[best > 1]


def _is_in_big5(code_points: np.ndarray) -> np.ndarray:
    """Big5 is the usual traditional character set, and lacks old variants."""
    table = np.zeros(scripts.NUM_CODE_POINTS, bool)
    for code_point in np.flatnonzero(np.bincount(code_points)):
        table[code_point] = bool(chr(code_point).encode("big5", "ignore"))
    return table[code_points]


def _find_commonest(keys: np.ndarray, spellings: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct keys in order, with each one's commonest spelling, its count, and the total."""
    pairs, counts = np.unique(keys * scripts.NUM_CODE_POINTS + spellings, return_counts=True)
    order = np.lexsort((-counts, pairs // scripts.NUM_CODE_POINTS))
    keys, spellings = np.divmod(pairs[order], scripts.NUM_CODE_POINTS)
    found, firsts = np.unique(keys, return_index=True)
    return found, spellings[firsts], counts[order][firsts], np.add.reduceat(counts[order], firsts)
