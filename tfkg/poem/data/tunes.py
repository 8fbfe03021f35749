"""Derives each ci tune's pattern from the corpus's ci to that tune."""

import re
from collections import Counter, defaultdict

import numpy as np

from tfkg.poem.data.cleaning import Poem, split_lines
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.readings import get_tone_sets
from tfkg.poem.prosody.scripts import to_simplified
from tfkg.poem.prosody.templates import MAX_RHYME_SETS, Tune

MIN_EXAMPLE_COUNT = 25
"""A tune needs this many ci with the same line lengths."""
TONE_SHARES = (0.7, 0.85, 0.94)
"""In each variation, a position is fixed if this share of its characters have one tone."""
MIN_RHYME_SHARE, MIN_ECHO_SHARE = 0.55, 0.6
"""The share of ci in which two line endings must rhyme, or two positions hold one character."""


def learn_tunes(poems: list[Poem], characters: list[str], readings: np.ndarray) -> list[Tune]:
    """The tunes of the ci among `poems`, commonest first, each in its commonest layout."""
    texts: dict[str, list[str]] = defaultdict(list)
    aliases: dict[str, list[tuple[str, tuple[int, ...]]]] = defaultdict(list)
    for poem in poems:
        if poem.tune:
            *others, name = re.split("[・·]", to_simplified(poem.tune).replace(" ", ""))
            texts[name].append(to_simplified(poem.text))
            aliases[name] += [(other, tuple(map(len, poem.lines))) for other in others]
    ids, tunes = {character: index for index, character in enumerate(characters)}, []
    for name in sorted(texts, key=lambda name: -len(texts[name])):
        by_widths = defaultdict(list)
        for text in texts[name]:
            by_widths[tuple(map(len, split_lines(text)))].append(text)
        widths, examples = max(by_widths.items(), key=lambda item: len(item[1]))
        fits = sum(widths) <= forms.MAX_POSITIONS and len(widths) <= forms.MAX_LINES
        if fits and len(examples) >= MIN_EXAMPLE_COUNT:
            rows = np.array([[ids.get(c, 0) for c in "".join(split_lines(x))] for x in examples])
            stops = zip(*(re.findall(f"[{forms.STOPS}]", text) for text in examples), strict=True)
            # Another name may stand for a longer or shorter variant, which is not this template.
            uses = Counter(alias for alias, _ in aliases[name] if alias not in texts)
            matches = Counter(alias for alias, other in aliases[name] if other == widths)
            names = [name, *(alias for alias in uses if 2 * matches[alias] > uses[alias])]
            usual_stops = [Counter(marks).most_common(1)[0][0] for marks in stops]
            tunes.append(_describe_tune(names, list(widths), usual_stops, rows, readings))
    return tunes


def _describe_tune(
    names: list[str], widths: list[int], stops: list[str], ids: np.ndarray, readings: np.ndarray
) -> Tune:
    """`ids` is `[example, position]`."""
    ends = np.cumsum(widths) - 1
    groups = readings.any(1)[ids[:, ends]][..., forms.CILIN_GROUPS]  # [example, line, group]
    rhymes = (groups[:, :, None] & groups[:, None]).any(-1).mean(0) >= MIN_RHYME_SHARE
    leaders = rhymes.argmax(1)
    leaders = leaders[leaders]
    shared = [line for line, count in Counter(leaders.tolist()).items() if count > 1]
    shared = shared[:MAX_RHYME_SETS]
    rhyme_sets = [shared.index(line) + 1 if line in shared else 0 for line in leaders]

    tones = get_tone_sets(readings)[ids]
    level, oblique = ((tones == tone).sum(0) for tone in (forms.LEVEL, forms.OBLIQUE))
    share = np.maximum(level, oblique) / np.maximum(level + oblique, 1)
    share[ends[np.nonzero(rhyme_sets)]] = 1
    usual = np.where(level > oblique, forms.LEVEL, forms.OBLIQUE)
    is_echo = np.tril((ids[:, :, None] == ids[:, None]).mean(0) >= MIN_ECHO_SHARE, -1)
    group_counts = [(groups[:, leaders == line].mean(1) > 0.6).sum(0).tolist() for line in shared]
    return {
        "names": names,
        "widths": widths,
        "stops": [
            forms.FULL_STOP if rhyme_set else forms.STOPS.index(stop)
            for stop, rhyme_set in zip(stops, rhyme_sets, strict=True)
        ],
        "rhyme_sets": rhyme_sets,
        "tones": [np.where(share >= x, usual, forms.EITHER).tolist() for x in TONE_SHARES],
        "echoes": np.where(is_echo.any(1), is_echo.argmax(1), -1).tolist(),
        "group_counts": group_counts,
    }
