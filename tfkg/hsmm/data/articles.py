"""Chooses between `a` and `an` by the next word's first sound, from a pronouncing dictionary."""

import contextlib
import functools
import itertools
import re
import sqlite3
from collections.abc import Iterator, Sequence

import gruut_lang_en
import numpy as np
import tensorflow as tf

from tfkg.hsmm.data.tokens import match_pattern, replace_patterns
from tfkg.ops.stored_array import StoredArray
from tfkg.ops.strings import fold_strings
from tfkg.text.vocabulary import Vocabulary

MAX_PREFIX_LENGTH = 12
MAX_ACRONYM_LENGTH = 6
MIN_AGREEMENT = 0.85

_IPA_VOWEL = "[ˈˌ]?[aeiouæɑɔəɚɛɪʊʌ]"
_VOWEL_NUMBER = r"8.*|1[18](?:\d\d|(?:,?\d{3})*)(?:[^\d,].*)?"
"""The numerals that are read from eight, eighty, eleven or eighteen."""


class ArticleChooser:
    def __init__(self, prefixes: dict[str, bool]) -> None:
        self._prefixes = Vocabulary(list(prefixes))
        self._takes_an = StoredArray(np.array([False, *prefixes.values()]))

    def starts_with_vowel(self, phrases: tf.Tensor) -> tf.Tensor:
        """Whether each of `phrases` `[phrase]` takes `an`."""
        words = replace_patterns(phrases, (r"^[^\pL\pN]*(\pL+|[\d,.]*\d).*", r"\1"))
        folded = fold_strings(words)
        # An acronym is read letter by letter, unless it is or looks like a word.
        is_spelled = match_pattern(words, r"\p{Lu}+s?|\pL|\pL\p{Lu}{2,}")
        is_spelled &= ~match_pattern(words, r"\p{Lu}s|[A-Z][AEIOU][A-Z]{2,}|\p{Lu}{7,}")
        is_spelled |= match_pattern(words, r"\p{Ll}\p{Lu}.*")
        is_spelled &= self._prefixes.lookup_ids("^" + folded) < 0
        keys = tf.where(is_spelled, tf.strings.substr(folded, 0, 1), folded) + "$"
        lengths = tf.range(MAX_PREFIX_LENGTH, 0, -1)
        keys = tf.tile(keys[:, None], [1, MAX_PREFIX_LENGTH])
        lengths = tf.broadcast_to(lengths, tf.shape(keys))
        ids = self._prefixes.lookup_ids(tf.strings.substr(keys, 0 * lengths, lengths)) + 1
        longest = tf.gather(ids, tf.argmax(tf.sign(ids), 1), batch_dims=1)
        return self._takes_an.gather(longest) | match_pattern(words, _VOWEL_NUMBER)


def learn_article_prefixes(texts: Sequence[str]) -> dict[str, bool]:
    """`Lexicon.article_prefixes`: the dictionary's if `texts` agree with it, and else empty."""
    uses = [use for text in texts[:5000] for use in re.findall(r"(?<!\S)([Aa]n?) (\S+)", text)]
    if not uses:
        return {}
    articles, words = zip(*uses, strict=True)
    expected = ArticleChooser(build_prefix_table()).starts_with_vowel(tf.constant(words))
    agreement = np.mean(expected.numpy() == [len(article) == 2 for article in articles])
    return build_prefix_table() if agreement >= MIN_AGREEMENT else {}


@functools.cache
def build_prefix_table() -> dict[str, bool]:
    """The prefixes at which the first sound of most words changes. `$` ends a word.

    A key `^word` marks a short word that is read differently from its first letter's name.
    """
    path = gruut_lang_en.get_lang_dir() / "lexicon.db"
    query = "SELECT word, phonemes FROM word_phonemes WHERE pron_order = 0 ORDER BY word"
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        has_vowel = {
            word: bool(re.match(_IPA_VOWEL, phonemes))
            for word, phonemes in database.execute(query)
            if word.isascii() and word.isalpha()
        }
    acronyms = {
        f"^{word}": False
        for word, is_vowel in has_vowel.items()
        if 3 <= len(word) <= MAX_ACRONYM_LENGTH and is_vowel != has_vowel[word[0]]
    }
    entries = [(f"{word}$", is_vowel) for word, is_vowel in has_vowel.items()]
    return dict(_list_prefixes(entries, 1, False)) | acronyms


def _list_prefixes(
    entries: list[tuple[str, bool]], length: int, inherited: bool
) -> Iterator[tuple[str, bool]]:
    """The prefixes of at least `length` letters whose majority differs from their parent's."""
    for prefix, grouped in itertools.groupby(entries, lambda entry: entry[0][:length]):
        group = list(grouped)
        vowel_count = sum(is_vowel for _, is_vowel in group)
        majority = 2 * vowel_count + inherited > len(group)
        if majority != inherited:
            yield prefix, majority
        if 0 < vowel_count < len(group) and length < MAX_PREFIX_LENGTH:
            yield from _list_prefixes(group, length + 1, majority)
