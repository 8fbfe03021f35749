"""Turns token ids into a cased and spaced text, its template and its segments."""

import numpy as np
import tensorflow as tf

from tfkg.hsmm.data.arrays import count_preceding, gather_columns, shift_columns
from tfkg.hsmm.data.articles import ArticleChooser
from tfkg.hsmm.data.facts import EncodedRecords
from tfkg.hsmm.data.lexicon import END, NAME, ROLE_COUNT, Lexicon
from tfkg.hsmm.data.mentions import Text
from tfkg.hsmm.data.tokens import GAP, SLOT, join_tokens, match_pattern, replace_patterns
from tfkg.hsmm.decoding.templates import format_bound_values, list_slot_names
from tfkg.hsmm.semi_markov import Segmentation
from tfkg.ops.stored_array import StoredArray


class Renderer:
    def __init__(self, lexicon: Lexicon) -> None:
        words = lexicon.words
        self._word_count = len(words)
        self._capitalizes = lexicon.capitalizes_sentences
        spellings = [
            "" if i <= END else lexicon.word_spellings.get(w, w) for i, w in enumerate(words)
        ]
        self._spellings = StoredArray(tf.constant([*spellings, ""]))
        self._joins_left = StoredArray(np.isin([*words, ""], lexicon.no_space_before))
        self._joins_right = StoredArray(np.isin([*words, ""], lexicon.no_space_after))
        prefixes = lexicon.article_prefixes
        self._articles = ArticleChooser(prefixes) if prefixes else None

    def render_tokens(
        self, tokens: tf.Tensor, fixed_parts: tf.Tensor, encoded: EncodedRecords
    ) -> tf.Tensor:
        """The string of each of `tokens` `[batch, time]`, with the space before it.

        Args:
            fixed_parts: Each token as the template wrote it, or "" where the model chose it.
        """
        word_ids = tf.minimum(tokens, self._word_count)
        slots = tokens - word_ids
        values = gather_columns(_flatten_slots(encoded.spellings), slots)
        is_fixed = fixed_parts != ""
        is_typed = is_fixed & ~match_pattern(fixed_parts, f" ?{SLOT}")
        strings = tf.where(slots > 0, values, self._spellings.gather(word_ids))
        strings = tf.where(is_typed, tf.strings.strip(fixed_parts), strings)
        previous = shift_columns(strings, "")
        is_value = (slots > 0) & (slots % ROLE_COUNT != NAME)
        follows_value = shift_columns(is_value, False)

        is_joined = self._joins_left.gather(word_ids)
        is_typed_joined = ~match_pattern(fixed_parts, " .*") | is_joined & match_pattern(
            strings, "[.,]"
        )
        is_joined |= shift_columns(self._joins_right.gather(word_ids), False)
        is_joined = tf.where(is_fixed & shift_columns(is_fixed, False), is_typed_joined, is_joined)
        is_joined |= match_pattern(strings, "[!?;:]") & is_fixed & self._capitalizes
        if self._articles:
            is_given = is_typed & tf.pad(is_typed[:, 1:], [[0, 0], [0, 1]])
            strings = self._choose_articles(strings, ~is_value & ~is_given, self._articles)
        if self._capitalizes:
            is_first = (previous == "") | match_pattern(
                previous, "[.!?]"
            ) & ~follows_value & ~is_joined
            initial = replace_patterns(strings, (r"^(.).*", r"\1"))
            capitalized = tf.strings.upper(initial, "utf-8") + replace_patterns(
                strings, ("^.(.*)", r"\1")
            )
            # A value keeps its case, and so does a word such as `eBay`.
            is_lower = ~is_value & ~match_pattern(strings, r"\S+\p{Lu}.*")
            strings = tf.where(is_first & is_lower, capitalized, strings)
        return tf.where(is_joined | (strings == ""), "", " ") + strings

    def format_template(self, text: Text, parts: tf.Tensor, encoded: EncodedRecords) -> tf.Tensor:
        """The template `[batch]` of `text`, whose tokens are written as `parts`."""
        names = gather_columns(_flatten_slots(list_slot_names(encoded)), text.slots)
        values = gather_columns(format_bound_values(encoded), text.slots // ROLE_COUNT)
        spaces = replace_patterns(parts, (r"^( ?).*", r"\1"))
        words = replace_patterns(parts, ("^ ", ""), (r"\{", "("), (r"\}", ")"), (GAP, "."))
        is_word = text.tokens < self._word_count
        is_value = ~is_word & (text.slots % ROLE_COUNT != NAME)
        if self._articles:
            precedes_value = tf.pad(is_value[:, 1:], [[0, 0], [0, 1]])
            words = tf.where(precedes_value, replace_patterns(words, ("^([Aa])n$", r"\1")), words)
        is_slot = tf.one_hot(text.slots, ROLE_COUNT * tf.shape(encoded.values)[1], True, False)
        is_cue = (
            is_word & (text.slots > 0) & tf.reduce_any(is_slot & (count_preceding(is_slot) == 0), 2)
        )
        words = tf.where(is_cue, "{" + names + values + "=" + words + "}", words)
        return join_tokens(spaces + tf.where(is_value, "{" + names + "}", words))

    @staticmethod
    def _choose_articles(
        strings: tf.Tensor, is_free: tf.Tensor, chooser: ArticleChooser
    ) -> tf.Tensor:
        following = tf.pad(strings[:, 1:], [[0, 0], [0, 1]])
        is_article = (
            is_free & match_pattern(strings, "[Aa]n?") & match_pattern(following, r".*[\pL\pN].*")
        )
        indices = tf.where(is_article)
        suffixes = tf.where(chooser.starts_with_vowel(tf.gather_nd(following, indices)), "n", "")
        articles = tf.strings.substr(tf.gather_nd(strings, indices), 0, 1) + suffixes
        return tf.tensor_scatter_nd_update(strings, indices, articles)


def merge_periods(parts: tf.Tensor) -> tf.Tensor:
    """Drops the period that follows a value such as `Acme Inc.`."""
    return tf.where(
        (parts == ".") & match_pattern(shift_columns(parts, ""), r".*[\pL\pN]\."), "", parts
    )


def format_segments(parts: tf.Tensor, segmentation: Segmentation) -> tf.Tensor:
    """`[The Mill]_1 [is a pub]_2 [.]_0`: each segment with its fact's number, or 0."""
    is_last = tf.pad(segmentation.starts[:, 1:], [[0, 0], [0, 1]], constant_values=True)
    is_last |= tf.pad(segmentation.states[:, 1:], [[0, 0], [0, 1]], constant_values=-1) < 0
    opened = tf.where(segmentation.starts, " [" + tf.strings.strip(parts), parts)
    closed = opened + tf.where(is_last, "]_" + tf.strings.as_string(segmentation.states), "")
    joined = join_tokens(tf.where(segmentation.states < 0, "", closed))
    return replace_patterns(joined, (r" ?\[\]_0$", ""))


def _flatten_slots(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [tf.shape(values)[0], ROLE_COUNT * tf.shape(values)[1]])
