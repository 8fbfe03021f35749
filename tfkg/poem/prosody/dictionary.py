"""The readings that dictionaries list: the Guangyun's for characters, Mandarin's for words.

A table of readings is boolean, `[character, tone, rhyme group]`, with the level tone first.
Group 0 is true if the character has that tone in any group.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from tfkg.poem.prosody.forms import CILIN_GROUPS, LEVEL, NUM_GROUPS, OBLIQUE
from tfkg.poem.prosody.scripts import to_simplified

# The Guangyun rhymes that each group merges. A rhyme has the name of its level-tone member.
_PINGSHUI = (
    "東 冬鍾 江 支脂之 微 魚 虞模 齊 佳皆 灰咍 真臻 文殷 元魂痕 寒 刪山 "
    "先仙 蕭宵 肴 豪 歌 麻 陽唐 庚耕清 青 蒸登 尤侯幽 侵 覃談 鹽添嚴 咸銜凡"
).split()
_CILIN = (
    "東冬鍾 江陽唐 支脂之微齊祭灰廢 魚虞模 佳皆咍夬泰 真臻文殷魂痕 元寒刪山先仙 "
    "蕭宵肴豪 歌 麻 庚耕清青蒸登 尤侯幽 侵 覃談鹽添嚴咸銜凡"
).split()
_CILIN_ENTERING = "東冬鍾 江陽唐 真臻庚耕清青蒸登侵 文殷元魂痕寒刪山先仙鹽添 覃談咸銜嚴凡".split()
_CILIN_ROUNDED = {"泰": "灰", "佳": "麻"}
"""The rounded syllables of these rhymes also belong with another rhyme."""
_NUMERALS = [*"一二三四五六七八九十", *(f"十{digit}" for digit in "一二三四五六七八九")]
GROUP_NAMES = [
    "",
    *"东冬江支微鱼虞齐佳灰真文元寒删先萧肴豪歌麻阳庚青蒸尤侵覃盐咸",
    *(f"第{numeral}部" for numeral in _NUMERALS),
]
_OBLIQUE_MARKS = {"\u0304": False, "\u0301": False, "\u030c": True, "\u0300": True}
"""Whether each pinyin tone mark descends from an oblique tone, entering tones aside."""


@cache
def load_guangyun() -> dict[str, set[tuple[int, int]]]:
    """The (tone index, rhyme group) pairs of each simplified character."""
    from tshet_uinh.data import 廣韻 as guangyun  # Its import parses the whole dictionary.

    readings: dict[str, set[tuple[int, int]]] = {}
    for entry in guangyun.iter條目():
        if (syllable := entry.音韻地位) is not None and len(entry.字頭) == 1:
            tone = int(syllable.聲 != "平")
            pairs = readings.setdefault(to_simplified(entry.字頭), set())
            pairs.update((tone, group) for group in (0, *_find_groups(syllable)))
    return readings


def list_readings(characters: Sequence[str]) -> np.ndarray:
    """The Guangyun's table of readings for `characters`."""
    readings = np.zeros((len(characters), 2, NUM_GROUPS), bool)
    for row, character in enumerate(characters):
        for tone, group in load_guangyun().get(character, ()):
            readings[row, tone, group] = True
    return readings


def list_neighbouring_groups() -> np.ndarray:
    """Whether two Pingshui groups overlap one Cilin group, `[group, group]`."""
    overlaps = np.zeros((NUM_GROUPS, len(_CILIN)), int)
    for group, rhymes in enumerate(_PINGSHUI, 1):
        overlaps[group] = [bool(set(rhymes) & set(merged)) for merged in _CILIN]
    return overlaps @ overlaps.T > 0


def list_mandarin_word_tones() -> Iterator[tuple[str, int, int]]:
    """(word, index, tone) for each character of a two-character word whose Mandarin readings
    have both tones, such as ("生长", 1, OBLIQUE)."""
    from pypinyin.constants import PHRASES_DICT, PINYIN_DICT  # Only training needs these.

    for word, syllables in PHRASES_DICT.items():
        for index, character in enumerate(word if len(word) == 2 else ""):
            tone = _get_mandarin_tones(syllables[index][0])
            if tone and _get_mandarin_tones(PINYIN_DICT.get(ord(character), "")) != tone:
                yield word, index, tone


def _get_mandarin_tones(pinyin: str) -> int:
    marks = _OBLIQUE_MARKS.keys() & unicodedata.normalize("NFD", pinyin)
    return sum({OBLIQUE if _OBLIQUE_MARKS[mark] else LEVEL for mark in marks})


def _find_groups(syllable: Any) -> Iterator[int]:
    rhyme, first = syllable.韻, CILIN_GROUPS.start
    if syllable.聲 == "平":
        yield from (group for group, names in enumerate(_PINGSHUI, 1) if rhyme in names)
    if syllable.聲 == "入":
        groups = enumerate(_CILIN_ENTERING, first + len(_CILIN))
    else:
        groups = enumerate(_CILIN, first)
    other = _CILIN_ROUNDED.get(rhyme, rhyme) if syllable.呼 == "合" else rhyme
    yield from (group for group, names in groups if rhyme in names or other in names)
