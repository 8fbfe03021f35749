"""Simplified and traditional script. The model reads and writes simplified characters."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import opencc
import yitizi

BASIC_BLOCK = range(0x4E00, 0xA000)
HAN_RANGES = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF))
HAN = "".join(f"{chr(first)}-{chr(last)}" for first, last in HAN_RANGES)
"""The Chinese characters, as the inside of a regular expression's character class."""
NUM_CODE_POINTS = HAN_RANGES[-1][1] + 1

_get_converter = cache(opencc.OpenCC)


def to_simplified(text: str) -> str:
    """`text` in simplified script without old variants, character for character."""
    return _get_converter("t2s").convert(text).translate(_build_variant_table())


def to_traditional(text: str) -> str:
    return _get_converter("s2t").convert(text)


def to_code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def convert_each(convert: Callable[[str], str], characters: Iterable[str]) -> np.ndarray:
    """The code point that each of `characters` converts to without context."""
    return to_code_points(convert("\n".join(characters)))[::2]


@cache
def build_simplification_table() -> np.ndarray:
    """The simplified code point of every code point below `NUM_CODE_POINTS`."""
    table = np.arange(NUM_CODE_POINTS, dtype=np.int32)
    for first, last in HAN_RANGES:
        table[first : last + 1] = convert_each(to_simplified, map(chr, range(first, last + 1)))
    return table


@cache
def list_modern_characters() -> str:
    """The 6,763 simplified characters of GB 2312, which cover modern text."""
    return "".join(c for c in map(chr, BASIC_BLOCK) if c.encode("gb2312", "ignore"))


@cache
def _build_variant_table() -> dict[int, str]:
    """Maps each character outside GB 2312 to its only variant inside it, by the `yitizi` table."""
    modern, table = set(list_modern_characters()), {}
    for code_point in (c for first, last in HAN_RANGES for c in range(first, last + 1)):
        if chr(code_point) not in modern and (variants := yitizi.get(chr(code_point))):
            simplified = modern.intersection(_get_converter("t2s").convert(" ".join(variants)))
            if len(simplified) == 1:
                table[code_point] = simplified.pop()
    return table
