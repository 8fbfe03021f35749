"""The candidate words of unspaced text: n-grams of letters that recur in the training text."""

import dataclasses
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfkg.hsmm.data.examples import decode_rows
from tfkg.hsmm.data.tokens import normalize_tokens, replace_patterns, split_tokens
from tfkg.text.vocabulary import Vocabulary

MAX_CANDIDATES = 100_000
MAX_WORD_INFORMATION = 20
"""In nats. It sets the default length limit: 3 Han characters, or 7 Latin letters."""
CHUNK_SIZE = 512

_NUMBER = r"\d+(?:[.,]\d+)*"
_CHARACTER = r"[^ ]\pM*"


@dataclasses.dataclass(frozen=True)
class Candidates:
    """A *unit* is a character, a number, or a run of Latin letters within another script."""

    words: list[str]
    """Index 0 is any unknown unit. Then come the units, then the longer words."""
    counts: np.ndarray
    unit_count: int
    max_length: int
    unit_entropy: float
    splits_latin: bool


def split_units(texts: tf.Tensor, splits_latin: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """The units `[batch, time]` as written, and in the form that the candidates have."""
    runs = _NUMBER if splits_latin else rf"{_NUMBER}|\p{{Latin}}+"
    units = split_tokens(texts, f"{runs}|{_CHARACTER}")
    keys = replace_patterns(units, (_NUMBER, "0"))
    keys = keys if splits_latin else replace_patterns(keys, (r"\p{Latin}+", "_"))
    return units, tf.strings.lower(keys, "utf-8")


class CandidateFinder:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._vocabulary = Vocabulary(candidates.words)

    def find_spans(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The units `[batch, time]`, and each span's id or -1, `[batch, start, length]`."""
        units, keys = split_units(texts, self._candidates.splits_latin)
        max_length, time = self._candidates.max_length, tf.shape(keys)[1]
        # A later unit keeps its space, so no candidate spans a space or the end of the text.
        following = tf.pad(tf.where(keys == "", " ", keys), [[0, 0], [0, max_length]])
        spans = itertools.accumulate(
            (following[:, offset : offset + time] for offset in range(1, max_length)),
            initial=normalize_tokens(keys),
        )
        ids = self._vocabulary.lookup_ids(tf.stack(list(spans), 2))
        return units, tf.where(tf.range(max_length) == 0, tf.maximum(ids, 0), ids)


def count_candidates(sentences: Sequence[str], max_length: int) -> Candidates:
    """Counts the n-grams of `sentences`. A `max_length` of 0 follows from the units' entropy."""
    letters = re.sub(r"[\W\d_]", "", "".join(sentences[:2000]))
    splits_latin = 2 * len(re.findall("[A-Za-z]", letters)) > len(letters)
    rows = [
        [key for key in row if key]
        for chunk in itertools.batched(sorted(sentences, key=len), CHUNK_SIZE, strict=False)
        for row in decode_rows(split_units(tf.constant(chunk), splits_latin)[1])
    ]
    unit_counts = Counter(key.strip() for row in rows for key in row)
    total = unit_counts.total()
    entropy = -sum(count / total * math.log(count / total) for count in unit_counts.values())
    max_length = max_length or min(max(round(MAX_WORD_INFORMATION / max(entropy, 1)), 2), 12)

    word_counts = Counter[str]()
    for row in rows:
        for start, first in enumerate(row):
            letters_only = itertools.takewhile(
                lambda key: key[0].isalpha(), row[start + 1 : start + max_length]
            )
            if first.strip()[0].isalpha():
                word_counts.update(
                    itertools.islice(
                        itertools.accumulate(letters_only, initial=first.strip()), 1, None
                    )
                )
    longer = [(word, n) for word, n in word_counts.most_common(MAX_CANDIDATES) if n > 1]
    words, counts = zip(("<unknown>", 1), *unit_counts.most_common(), *longer, strict=True)
    return Candidates(
        list(words),
        np.array(counts, np.float32),
        len(unit_counts) + 1,
        max_length,
        entropy,
        splits_latin,
    )
