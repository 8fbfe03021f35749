"""Finds the poems in a text file, where one poem may take one row or several."""

import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tfkg.errors import UserError
from tfkg.poem.data.cleaning import Poem, clean_text, parse_lines, split_lines
from tfkg.poem.prosody.dictionary import list_readings
from tfkg.poem.prosody.forms import PINGSHUI_GROUPS
from tfkg.poem.prosody.scripts import to_simplified
from tfkg.text.files import read_lines

CHANCE_RHYME_SHARE = 0.05
"""Up to this share of adjacent unrelated quatrains read as one eight-line poem by chance."""

_NUMBER = re.compile(r"\s*\d+[.、)）\s]+")
_HEADING_END = re.compile(r"[\s：:》]+")
_PUNCTUATION = re.compile("[，。？！,.?!]")

log = logging.getLogger(__name__)


class Row(NamedTuple):
    number: int
    heading: str
    body: str
    lines: list[str]
    """The row's lines of verse; empty if it is a title or an irregular poem."""


def read_text_poems(path: Path) -> Iterator[Poem]:
    """The file's poems, not cleaned yet. A blank row or a heading starts a new block of rows."""
    rows = [parse_row(number, text) for number, text in read_lines(path)]
    punctuated = [bool(_PUNCTUATION.search(row.body)) for row in rows]
    if sum(punctuated) > len(rows) / 4:  # Then a bare row of five or seven characters is a title.
        rows = [
            row if has_marks or len(row.lines) > 1 else row._replace(lines=[])
            for row, has_marks in zip(rows, punctuated, strict=True)
        ]
    blocks: list[list[Row]] = []
    titles: list[str] = []
    title, is_spaced = "", all(b.number > a.number + 1 for a, b in itertools.pairwise(rows))
    for previous, row in itertools.pairwise([Row(0, "", "", []), *rows]):
        if not row.lines and len(row.body) >= 10 and len(parse_lines(row.body)) > 1:
            yield Poem(row.body)
        elif not row.lines:
            title = title or row.body
        elif (
            (is_spaced or row.number == previous.number + 1)
            and not row.heading
            and [*map(len, row.lines)] == [*map(len, previous.lines)]
        ):
            blocks[-1].append(row)
        else:
            blocks.append([row])
            titles.append(row.heading or title)
            title = ""
    for block, title in zip(blocks, titles, strict=True):
        bodies = _group_rows(path, block)
        yield from (Poem(body, title if len(bodies) == 1 else "") for body in bodies)


def parse_row(number: int, text: str) -> Row:
    """Separates a row's verse from a number, a title and an author before it."""
    if match := _NUMBER.match(text):
        text = text[match.end() :]
    first_mark = _PUNCTUATION.search(text)
    ends = _HEADING_END.finditer(text, 0, first_mark.start() if first_mark else len(text))
    for start in (0, *(end.end() for end in itertools.islice(ends, 8))):
        cleaned, cause = clean_text(text[start:])
        lines = split_lines(cleaned) if not cause else [x for x, _ in parse_lines(text[start:])]
        if len(lines) == 1 and len(lines[0]) in (10, 14):
            lines = [lines[0][: len(lines[0]) // 2], lines[0][len(lines[0]) // 2 :]]
        is_fragment = len(lines) == 2 or (len(lines) == 1 and not start)
        if (is_fragment or len(lines) in (4, 8)) and set(map(len, lines)) in ({5}, {7}):
            return Row(
                number, text[:start].strip() or (match[0] if match else ""), text[start:], lines
            )
    return Row(number, "", text, [])


def _group_rows(path: Path, block: list[Row]) -> list[str]:
    """The poems in consecutive rows that have the same number of lines of one width."""
    line_count, bodies = len(block[0].lines), ["，".join(row.lines) for row in block]
    if line_count < 4:
        if line_count * len(block) > 8:
            raise UserError(
                f"{path}:{block[0].number}: cannot tell where the poems in these {len(block)} rows "
                "end; put one poem on each row, or a blank row or a title between poems"
            )
        return ["，".join(bodies)]
    seconds: list[int] = []
    for index in range(1, len(block) if line_count == 4 else 0):
        if index - 1 not in seconds[-1:] and _is_octave(
            block[index - 1].lines + block[index].lines
        ):
            seconds.append(index)
    if len(seconds) <= CHANCE_RHYME_SHARE * len(block):
        return bodies
    log.info(
        "%s:%d: read %d pairs of rows as eight-line poems", path, block[0].number, len(seconds)
    )
    for index in seconds:
        bodies[index - 1 : index + 1] = f"{bodies[index - 1]}，{bodies[index]}", ""
    return [body for body in bodies if body]


def _is_octave(lines: list[str]) -> bool:
    """Whether the even lines keep one rhyme, which the fifth line does not restart."""
    endings = to_simplified("".join(line[-1] for line in lines))
    readings = list_readings(endings)
    rhymes = readings[1::2, 0, PINGSHUI_GROUPS]
    is_shared = rhymes[rhymes.any(1)].all(0).any() and rhymes.any(1).sum() >= 3
    return bool(is_shared and len(set(endings[1::2])) == 4 and readings[4, 1, 0])
