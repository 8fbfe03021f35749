"""What a corpus teaches about characters, words and tunes, apart from the network's weights."""

import dataclasses
import functools

import numpy as np

from tfkg.poem.data import usage
from tfkg.poem.data.cleaning import Poem
from tfkg.poem.data.spelling import learn_spellings
from tfkg.poem.data.tunes import learn_tunes
from tfkg.poem.data.verses import Verses
from tfkg.poem.prosody import dictionary, scripts
from tfkg.poem.prosody.forms import EITHER, PATTERN_WIDTH
from tfkg.poem.prosody.readings import CHECKING_SHARE, WRITING_SHARE, get_tone_sets, select_readings
from tfkg.poem.prosody.templates import Tune

MAX_WRITABLE_CHARACTERS = 4096
"""The decoder chooses among this many of a corpus's commonest characters."""


@dataclasses.dataclass(frozen=True)
class Lexicon:
    characters: list[str]
    """By id. The first is the placeholder."""
    column_counts: np.ndarray
    """How often each stands at each distance from a line's end, `[character, distance]`."""
    tone_counts: np.ndarray
    rhyme_counts: np.ndarray
    word_tones: np.ndarray
    """These three are as `usage.py` gives them."""
    is_writable: np.ndarray
    spellings: np.ndarray
    context_spellings: np.ndarray
    """Traditional script, as `learn_spellings` gives it."""
    tunes: list[Tune]

    @functools.cached_property
    def counts(self) -> np.ndarray:
        return self.column_counts.sum(1)

    @functools.cached_property
    def code_points(self) -> np.ndarray:
        return scripts.to_code_points("".join(self.characters))

    @functools.cached_property
    def readings(self) -> np.ndarray:
        """The readings that the decoder uses, `[character, tone, group]`."""
        return self.select_readings(WRITING_SHARE)

    def select_readings(self, min_share: float) -> np.ndarray:
        listed = dictionary.list_readings(self.characters)
        readings = select_readings(listed, self.tone_counts, self.rhyme_counts, min_share)
        readings[0] = False
        return readings


def learn_lexicon(
    poems: list[Poem], verses: Verses, characters: list[str], base: Lexicon | None = None
) -> Lexicon:
    """The lexicon of `poems`, which `verses` encodes with `characters`.

    With `base`, whose characters come first, the counts are added to its own. Its spellings,
    word tones and tunes stay, and new tunes are appended.
    """
    size, layout = len(characters), verses.layout
    distances = np.minimum(layout.width - 1 - layout.column, PATTERN_WIDTH - 1)
    column_counts = np.bincount(
        verses.ids * PATTERN_WIDTH + distances, minlength=size * PATTERN_WIDTH
    ).reshape(size, -1)
    listed = dictionary.list_readings(characters)
    evidence = usage.find_tone_evidence(verses, listed)
    tone_counts = usage.count_tones(verses, evidence, size)
    rhyme_counts = usage.count_all_rhymes(verses, evidence, listed)
    is_writable = select_writable(column_counts.sum(1))
    spellings, context_spellings = learn_spellings(poems, verses, characters)
    if base:
        known = len(base.characters)
        column_counts[:known] += base.column_counts
        tone_counts[:known] += base.tone_counts
        rhyme_counts[:known] += base.rhyme_counts
        is_writable[:known] |= base.is_writable
        spellings[:known], context_spellings = base.spellings, base.context_spellings
        word_tones = base.word_tones
    else:
        accepted = select_readings(listed, tone_counts, rhyme_counts, CHECKING_SHARE)
        has_both_tones = get_tone_sets(accepted) == EITHER
        word_tones = usage.learn_word_tones(verses, evidence, characters, has_both_tones)
    readings = select_readings(listed, tone_counts, rhyme_counts, WRITING_SHARE)
    tunes = list(base.tunes) if base else []
    names = {name for tune in tunes for name in tune["names"]}
    tunes += [t for t in learn_tunes(poems, characters, readings) if t["names"][0] not in names]
    return Lexicon(
        characters,
        column_counts,
        tone_counts,
        rhyme_counts,
        word_tones,
        is_writable,
        spellings,
        context_spellings,
        tunes,
    )


def select_writable(counts: np.ndarray) -> np.ndarray:
    """Whether each character is used and is among the `MAX_WRITABLE_CHARACTERS` commonest."""
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return (counts > 0) & (ranks < MAX_WRITABLE_CHARACTERS)
