"""Draws the theme that a training verse is conditioned on.

A theme is words of the verse's title or of its text. Users write modern Chinese, which the corpus
lacks, so half of the themes are paraphrased: a word is replaced by a modern word that has it among
its classical synonyms, and random modern words are added for the network to learn to ignore.
"""

import numpy as np

from tfkg.poem.data.theme_words import KEY_BASE, ThemeWords, to_key_digits
from tfkg.poem.data.verses import Verses

NUM_SOURCE_WORDS, NUM_DISTRACTORS = 6, 2
NO_THEME_PROBABILITY, TITLE_PROBABILITY = 0.2, 0.6
TITLE_WORD_DROPOUT, REPLACEMENT_PROBABILITY, DISTRACTOR_PROBABILITY = 0.1, 0.7, 0.35


def rank_within_groups(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The rank of each of `scores`, highest first, among those of its group. `groups` is sorted."""
    ranks = np.empty(len(groups), int)
    ranks[np.lexsort((-scores, groups))] = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return ranks


class ThemeSampler:
    """Args:
    code_points: The code point of each character id.
    """

    def __init__(self, words: ThemeWords, code_points: np.ndarray) -> None:
        self.words = words
        self.digits = np.clip(to_key_digits(code_points.astype(np.int64)), 0, KEY_BASE - 1)
        ids = np.zeros(max(code_points.max(), 0xFFFF) + 1, np.int32)
        ids[code_points] = np.arange(len(code_points))
        self.character_ids = ids[words.get_code_points()]
        self.frequency_sums = np.cumsum(words.frequencies, dtype=float)
        # Pairs of a classical word and a modern word, sorted by the classical word.
        classical = words.classical_synonyms.ravel()
        order = np.argsort(classical, kind="stable")
        self.paraphrases = order // words.classical_synonyms.shape[1]
        weights = words.frequencies[self.paraphrases] ** 0.3
        self.weight_sums = np.concatenate([[0], np.cumsum(weights)])
        self.row_splits = np.searchsorted(classical[order], np.arange(len(words.keys) + 1))

    def draw_themes(
        self, verses: Verses, salience: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """The theme encoder's inputs for each verse. `salience` is by character."""
        titles = verses.title_words * (rng.random(verses.title_words.shape) > TITLE_WORD_DROPOUT)
        order = np.argsort((titles == 0) + rng.random(titles.shape), 1)[:, :NUM_SOURCE_WORDS]
        titles = np.take_along_axis(titles, order, 1)
        is_title = titles.any(1) & (rng.random(len(verses)) < TITLE_PROBABILITY)
        words = np.where(is_title[:, None], titles, self._draw_text_words(verses, salience, rng))

        is_modern = rng.random((len(verses), 1)) < 0.5
        is_replaced = is_modern & (rng.random(words.shape) < REPLACEMENT_PROBABILITY)
        words = np.where(is_replaced, self._draw_paraphrases(words, rng), words)
        marks = rng.random((len(verses), NUM_DISTRACTORS)) * self.frequency_sums[-1]
        is_added = is_modern & (rng.random(marks.shape) < DISTRACTOR_PROBABILITY)
        words = np.hstack([words, np.searchsorted(self.frequency_sums, marks) * is_added])
        words *= rng.random((len(verses), 1)) >= NO_THEME_PROBABILITY
        return {
            "theme_vectors": self.words.vectors[words],
            "theme_characters": self.character_ids[words],
            "theme_is_title": is_title.astype(np.float32),
        }

    def _draw_text_words(
        self, verses: Verses, salience: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Salient characters of each verse, each with its neighbour if the two form a word."""
        layout, digits = verses.layout, self.digits[verses.ids]
        pairs = self.words.find_words(digits * KEY_BASE + np.roll(digits, -1))
        pairs *= layout.column + 1 < layout.width
        words = np.where(pairs > 0, pairs, np.roll(pairs, 1))
        is_single = (words == 0) | (rng.random(len(words)) < 0.3)
        words = np.where(is_single, self.words.find_words(digits), words)
        ranks = rank_within_groups(verses.verse_indices, salience + rng.gumbel(size=len(words)))
        counts = rng.integers(1, NUM_SOURCE_WORDS, len(verses))
        is_chosen = ranks < counts[verses.verse_indices]
        chosen = np.zeros((len(verses), NUM_SOURCE_WORDS), np.int32)
        chosen[verses.verse_indices[is_chosen], ranks[is_chosen]] = words[is_chosen]
        return chosen

    def _draw_paraphrases(self, words: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        low, high = (self.weight_sums[self.row_splits[words + i]] for i in (0, 1))
        pairs = np.searchsorted(self.weight_sums, rng.uniform(low, high), "right") - 1
        paraphrases = self.paraphrases[np.minimum(pairs, len(self.paraphrases) - 1)]
        return np.where((words > 0) & (high > low), paraphrases, words)
