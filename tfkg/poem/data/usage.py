"""Counts the tones and rhymes with which a corpus uses each character and each word."""

import numpy as np

from tfkg.poem.data.verses import UNKNOWN, Verses
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.dictionary import list_mandarin_word_tones
from tfkg.poem.prosody.layout import CI
from tfkg.poem.prosody.readings import count_rhymes, find_required_tones, get_tone_sets
from tfkg.poem.prosody.scripts import to_code_points

MIN_WORD_COUNT, MIN_WORD_SHARE = 8, 0.95
"""A word fixes a character's tone if it has this many uses, and this share have one tone."""
BINDING_RATIO, MANDARIN_PRIOR_COUNT = 30, 60
"""The checker requires a word's tone only if its uses outnumber the contrary ones, plus one, by
this ratio. A Mandarin reading counts as this many uses."""


def find_tone_evidence(verses: Verses, listed: np.ndarray) -> np.ndarray:
    """By character, the tone that its poem's pattern requires; 0 if that says nothing."""
    required, tones = np.zeros(len(verses.ids), np.int8), get_tone_sets(listed)
    for form in forms.REGULATED_FORMS:
        positions = verses.find_positions(form)
        required[positions] = find_required_tones(tones[verses.ids[positions]], form) % forms.EITHER
    return required


def count_tones(verses: Verses, evidence: np.ndarray, size: int) -> np.ndarray:
    """`[character, tone]` for a vocabulary of `size`, with the level tone first."""
    tones = (forms.LEVEL, forms.OBLIQUE)
    return np.stack([np.bincount(verses.ids[evidence == t], minlength=size) for t in tones], 1)


def count_all_rhymes(verses: Verses, evidence: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """`[character, group]`: Pingshui groups from regulated poems, and Cilin groups from ci."""
    counts, groups = np.zeros((len(listed), forms.NUM_GROUPS), np.int32), listed.any(1)
    for form in forms.REGULATED_FORMS:
        positions = verses.find_positions(form)[:, 2 * form.width - 1 :: 2 * form.width]
        endings = verses.ids[positions[evidence[positions[:, 0]] > 0]]
        for column in range(endings.shape[1]):
            counts[:, forms.PINGSHUI_GROUPS] += count_rhymes(
                endings[:, column], np.delete(endings, column, 1), groups[:, forms.PINGSHUI_GROUPS]
            )
    is_rhymed = (verses.stops == forms.FULL_STOP) & np.repeat(
        verses.genres == CI, verses.line_counts
    )
    endings = verses.ids[np.cumsum(verses.widths)[is_rhymed] - 1]
    neighbours = np.stack([np.roll(endings, 1), np.roll(endings, -1)], 1)
    counts[:, forms.CILIN_GROUPS] = count_rhymes(endings, neighbours, groups[:, forms.CILIN_GROUPS])
    return counts


def learn_word_tones(
    verses: Verses, evidence: np.ndarray, characters: list[str], has_both_tones: np.ndarray
) -> np.ndarray:
    """The two-character words that fix the tone of a character that `has_both_tones`.

    Returns:
        Rows of (first code point, second code point, index of the character, its usual tone, its
        accepted tones). The corpus decides where it is clear, and Mandarin elsewhere.
    """
    ids, size, code_points = verses.ids, len(characters), to_code_points("".join(characters))
    is_inside_line = np.ones(len(ids), bool)
    is_inside_line[np.cumsum(verses.widths) - 1] = False
    firsts = np.flatnonzero(is_inside_line & (ids != UNKNOWN) & (np.roll(ids, -1) != UNKNOWN))
    counts: dict[tuple[int, int, int], list[int]] = {}
    for index in (0, 1):
        starts = firsts[has_both_tones[ids[firsts + index]] & (evidence[firsts + index] > 0)]
        keys = (ids[starts].astype(int) * size + ids[starts + 1]) * 2 + evidence[starts + index] - 1
        keys, key_counts = np.unique(keys, return_counts=True)
        columns = (code_points[keys // 2 // size], code_points[keys // 2 % size], keys % 2)
        for first, second, tone, count in np.stack([*columns, key_counts], 1).tolist():
            counts.setdefault((first, second, index), [0, 0])[tone] = count
    candidates = {c for c, has_both in zip(characters, has_both_tones, strict=True) if has_both}
    mandarin = {
        (ord(word[0]), ord(word[1]), index): tone
        for word, index, tone in list_mandarin_word_tones()
        if word[index] in candidates
    }
    rows = []
    for key in sorted(counts.keys() | mandarin.keys()):
        uses = counts.get(key, [0, 0])
        if max(uses) >= max(MIN_WORD_COUNT, MIN_WORD_SHARE * sum(uses)):
            tone = forms.LEVEL if uses[0] > uses[1] else forms.OBLIQUE
        elif not (tone := mandarin.get(key, 0)):
            continue
        agreeing, contrary = uses[tone - 1], uses[2 - tone]
        prior = MANDARIN_PRIOR_COUNT * (mandarin.get(key) == tone)
        is_binding = agreeing + prior >= BINDING_RATIO * (contrary + 1)
        rows.append((*key, tone, tone if is_binding else forms.EITHER))
    return np.array(rows, np.int32).reshape(-1, 5)
