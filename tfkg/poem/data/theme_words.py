"""The table of word vectors through which modern Chinese reaches the network."""

import dataclasses
from typing import Any

import numpy as np

MAX_WORD_LENGTH = 4
FIRST_CODE_POINT, KEY_BASE = 0x4E00, 2**15
"""A word's key is a number in base `KEY_BASE`, whose digits are its code points' offsets from
`FIRST_CODE_POINT`, plus one. Only Unicode's basic block of Chinese characters has digits."""
VECTOR_SCALE = 32.0
"""The stored integers are this multiple of vectors whose components have unit variance."""


@dataclasses.dataclass(frozen=True)
class ThemeWords:
    """Simplified words, sorted by key. Word 0 is the empty word, which pads a theme."""

    keys: np.ndarray
    vectors: np.ndarray
    """A sentence encoder's vector of each word, int8 `[word, component]`."""
    frequencies: np.ndarray
    """Each word's count in modern text."""
    classical_synonyms: np.ndarray
    """The words of the poem corpus that are nearest to each word, `[word, rank]`, or 0."""

    @classmethod
    def make_empty(cls) -> "ThemeWords":  # noqa: UP037  JAX training runs on older Pythons too.
        zeros = np.zeros((1, 1), np.int8)
        return cls(np.zeros(1, np.int64), zeros, np.ones(1, np.int32), zeros.astype(np.int32))

    def find_words(self, keys: np.ndarray) -> np.ndarray:
        """The index of the word with each of `keys`, or 0."""
        indices = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, indices, 0).astype(np.int32)

    def get_code_points(self) -> np.ndarray:
        """Each word's characters, `[word, character]`, padded with 0 on the left."""
        digits = self.keys[:, None] // KEY_BASE ** np.arange(MAX_WORD_LENGTH)[::-1] % KEY_BASE
        return np.where(digits > 0, digits + FIRST_CODE_POINT - 1, 0).astype(np.int32)


def to_key_digits(code_points: Any) -> Any:
    """The digit of each of the int64 `code_points`, an array or a tensor, in the basic block."""
    return code_points - (FIRST_CODE_POINT - 1)


def make_key(word: str) -> int:
    return sum(to_key_digits(ord(c)) * KEY_BASE**power for power, c in enumerate(word[::-1]))
