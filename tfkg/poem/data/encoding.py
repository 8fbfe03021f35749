"""Turns poems into `Verses`."""

import dataclasses
from collections import Counter

import numpy as np
import tensorflow as tf

from tfkg.poem.data.cleaning import Poem, split_into_parts
from tfkg.poem.data.theme_tokenizer import tokenize_themes
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.poem.data.verses import PLACEHOLDER, UNKNOWN, Verses
from tfkg.poem.prosody import layout
from tfkg.poem.prosody.forms import COMMA, COUPLET_FORMS, FULL_STOP, MAX_POSITIONS, STOPS, Form
from tfkg.poem.prosody.readings import find_orders
from tfkg.poem.prosody.scripts import NUM_CODE_POINTS, to_code_points, to_simplified

MIN_CHARACTER_COUNT, LARGE_CORPUS_SIZE = 5, 10_000
MAX_TITLE_LENGTH = 14
"""A longer title is cut here."""
COUPLET_INTERVAL = 3
"""One eight-line poem in this many also gives its two middle couplets as verses."""

_STOP_CODE_POINTS = to_code_points(STOPS)


def select_characters(poems: list[Poem], known: list[str]) -> list[str]:
    """The vocabulary: `known`, then the other characters of `poems`, commonest first.

    Those seen under `MIN_CHARACTER_COUNT` times share the placeholder, unless that would leave a
    small corpus with too few to rhyme with.
    """
    counts = Counter(to_simplified("".join(poem.text for poem in poems)))
    min_count = MIN_CHARACTER_COUNT if known or len(poems) >= LARGE_CORPUS_SIZE else 1
    frequent = [c for c, count in counts.most_common() if count >= min_count and c not in STOPS]
    return list(dict.fromkeys([PLACEHOLDER, *known, *frequent]))


def remove_stops(text: str) -> np.ndarray:
    """The code points of the characters of `text`."""
    code_points = to_code_points(text)
    return code_points[~np.isin(code_points, _STOP_CODE_POINTS)]


def encode_poems(poems: list[Poem], characters: list[str], theme_words: ThemeWords) -> Verses:
    """`poems`, in either script, in their order. A long poem becomes several verses."""
    texts, titles, genres = [], [], []
    for poem in poems:
        parts = split_into_parts(poem.text) if len(poem.text) > MAX_POSITIONS else [poem.text]
        texts += parts
        titles += [poem.title.replace("\n", " ")[:MAX_TITLE_LENGTH]] * len(parts)
        genre = layout.CI if poem.tune else layout.REGULATED if poem.form else layout.OLD_STYLE
        genres += [genre] * len(parts)
    code_points = to_code_points(to_simplified("".join(texts)))
    is_stop = np.isin(code_points, _STOP_CODE_POINTS)
    ends = np.flatnonzero(is_stop)
    verse_ends = np.cumsum([*map(len, texts)], dtype=int)
    owners = np.searchsorted(verse_ends, np.flatnonzero(~is_stop), "right")
    padded = to_simplified("".join(title.ljust(MAX_TITLE_LENGTH + 1) for title in titles))
    title_points = to_code_points(padded).reshape(-1, MAX_TITLE_LENGTH + 1)[:, :-1]
    in_title = np.zeros(len(owners), bool)
    for column in title_points.T:
        in_title |= column[owners] == code_points[~is_stop]
    ids = np.full(NUM_CODE_POINTS, UNKNOWN, np.int32)
    ids[to_code_points("".join(characters))] = np.arange(len(characters))
    return Verses(
        ids[code_points[~is_stop]],
        in_title,
        (np.diff(ends, prepend=-1) - 1).astype(np.int8),
        (code_points[ends, None] == _STOP_CODE_POINTS).argmax(1).astype(np.int8),
        np.diff(np.searchsorted(ends, verse_ends), prepend=0).astype(np.int32),
        np.array(genres, np.int8),
        tokenize_themes(tf.constant(title_points), tf.constant(theme_words.keys)).numpy(),
    )


def add_couplets(verses: Verses, tones: np.ndarray) -> Verses:
    """`verses`, and then parallel couplets from those of eight lines that keep the tones.

    Args:
        tones: The set of tones of each character id.
    """
    parts = [verses]
    for width, _ in COUPLET_FORMS:
        positions = verses.find_positions(Form(width, 8))[::COUPLET_INTERVAL]
        positions = positions[find_orders(tones[verses.ids[positions]], Form(width, 8)) >= 0]
        positions = positions[:, 2 * width : 6 * width].reshape(-1, 2 * width)
        count = len(positions)
        parts.append(
            Verses(
                verses.ids[positions.ravel()],
                verses.in_title[positions.ravel()],
                np.full(2 * count, width, np.int8),
                np.tile(np.array([COMMA, FULL_STOP], np.int8), count),
                np.full(count, 2, np.int32),
                np.full(count, layout.COUPLET, np.int8),
                verses.title_words[verses.verse_indices[positions[:, 0]]],
            )
        )
    names = (field.name for field in dataclasses.fields(Verses))
    return Verses(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
