"""Learns from co-occurrence counts which words indicate which symbols."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import scipy.sparse

MIN_SYMBOL_COUNT = 3
LOW_PRECISION, HIGH_PRECISION = 0.6, 0.85
MIN_STRONG_RECALL = 0.4
MIN_SHARED_RATE = 0.2
"""A word belongs to a second symbol too if this share of that symbol's other texts have it."""


class Associations:
    """Co-occurrences of `words` and `symbols`, from the sets of each that every text has.

    A word's precision for a symbol is `(P(symbol | word) - P(symbol)) / (1 - P(symbol))`,
    smoothed: 0 if they are independent, and near 1 if the word implies the symbol.
    """

    def __init__(
        self,
        word_sets: Sequence[set[str]],
        symbol_sets: Sequence[set[str]],
        words: list[str],
        symbols: list[str],
    ) -> None:
        self._words, self._symbols = words, symbols
        self._has_word = _build_indicator_matrix(word_sets, words).tocsc()
        self._has_symbol = _build_indicator_matrix(symbol_sets, symbols)
        self._symbol_columns = self._has_symbol.tocsc()
        self._symbol_counts = self._has_symbol.sum(0)
        self._common = np.flatnonzero(self._symbol_counts >= MIN_SYMBOL_COUNT)
        self._counts = (self._has_word.T @ self._symbol_columns[:, self._common]).toarray()
        word_counts = self._has_word.sum(0)[:, None]
        priors = self._symbol_counts[self._common] / (len(word_sets) + 0.1)
        self._precisions = _compute_precision(self._counts, word_counts, priors)
        self._correlations = (self._counts - word_counts * priors) / np.sqrt(priors * (1 - priors))

    def find_indicated_symbols(self) -> dict[str, str]:
        """`Lexicon.indicated_symbols`."""
        return self._name_pairs(self._select_best(LOW_PRECISION))

    def find_cue_symbols(self) -> dict[str, str]:
        """`Lexicon.cue_symbols`: the words that state a field, and do not merely accompany one.

        A field takes its indicators in descending frequency. Each must be precise in the texts
        that have none of the earlier ones, unless it is both precise and usual for its symbol.
        """
        is_covered: dict[str, np.ndarray] = defaultdict(
            lambda: np.zeros(self._has_word.shape[0], bool)
        )
        cues = {}
        best = self._select_best(LOW_PRECISION)
        for word in sorted(
            best,
            key=lambda word: (
                -self._correlations[word, best[word]] * self._precisions[word, best[word]]
            ),
        ):
            column = best[word]
            symbol = self._common[column]
            field, bracket, _ = self._symbols[symbol].partition("[")
            if not bracket or not any(map(str.isalnum, self._words[word])):
                continue
            has_word, has_symbol = self._get_masks(word, symbol)
            is_new = ~is_covered[field]
            prior = (has_symbol & is_new).sum() / (is_new.sum() + 0.1)
            hit_count, count = (has_word & has_symbol & is_new).sum(), (has_word & is_new).sum()
            is_strong = self._precisions[word, column] >= HIGH_PRECISION
            is_strong &= self._counts[word, column] >= MIN_STRONG_RECALL * has_symbol.sum()
            if is_strong or _compute_precision(hit_count, count, prior) >= LOW_PRECISION + 0.1:
                cues[word] = column
                is_covered[field] |= has_word
        return self._name_pairs(cues)

    def find_required_symbols(self) -> dict[str, str]:
        """`Lexicon.required_symbols`."""
        best = self._select_best(HIGH_PRECISION)
        pair_counts = (self._has_symbol.T @ self._has_symbol).tocsr()

        def is_shared(word: int, symbol: int) -> bool:
            has_word, has_symbol = self._get_masks(word, symbol)
            counts = self._has_symbol[np.flatnonzero(has_word & ~has_symbol)].sum(0)
            totals = self._symbol_counts - pair_counts[[symbol]].toarray()[0]
            return bool(((counts >= 2) & (counts >= MIN_SHARED_RATE * totals)).any())

        return self._name_pairs(
            {w: c for w, c in best.items() if not is_shared(w, self._common[c])}
        )

    def _select_best(self, min_precision: float) -> dict[int, int]:
        """For each word, the most correlated of the common symbols with `min_precision`."""
        scores = np.where(self._precisions >= min_precision, self._correlations, 0)
        return {word: int(row.argmax()) for word, row in enumerate(scores) if row.any()}

    def _get_masks(self, word: int, symbol: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether each text has `word`, and whether it has `symbol`."""
        has_word, has_symbol = self._has_word[:, [word]], self._symbol_columns[:, [symbol]]
        return has_word.toarray()[:, 0] > 0, has_symbol.toarray()[:, 0] > 0

    def _name_pairs(self, columns: dict[int, int]) -> dict[str, str]:
        return {self._words[w]: self._symbols[self._common[c]] for w, c in columns.items()}


def _compute_precision(hit_count: np.ndarray, count: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return (hit_count - count * prior) / ((count + 2) * (1 - prior) + 0.05)


def _build_indicator_matrix(sets: Sequence[set[str]], keys: list[str]) -> scipy.sparse.csr_array:
    ids = {key: index for index, key in enumerate(keys)}
    rows = [[ids[key] for key in members if key in ids] for members in sets]
    columns = np.array([column for row in rows for column in row], np.int64)
    row_splits = np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csr_array(
        (np.ones(len(columns)), columns, row_splits), shape=(len(sets), len(keys))
    )
