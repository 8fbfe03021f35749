"""The lexicon inside the graph: the decoder's masks, and the rendering of a finished poem."""

import numpy as np
import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.indexing import expand_groups, search_sorted
from tfkg.ops.stored_array import StoredArray
from tfkg.poem.data import spelling
from tfkg.poem.data.lexicon import Lexicon
from tfkg.poem.data.theme_words import ThemeWords
from tfkg.poem.network.softmax import compute_log_frequencies
from tfkg.poem.prosody import forms, scripts
from tfkg.poem.prosody.layout import Layout
from tfkg.poem.prosody.readings import CHECKING_SHARE
from tfkg.poem.prosody.tables import ProsodyTables, find_clashes
from tfkg.poem.prosody.text import encode_punctuated


def get_rule_index(tones: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """The row of `Tables.masks` for a set of `tones` and a rhyme group, which may be 0."""
    return (tones - 1) * forms.NUM_GROUPS + groups


class Tables:
    """The arrays that an export keeps. A choice is an index into the writable characters.

    Attributes:
        choice_ids: The character id of each choice. Choice 0 is the placeholder, always masked.
        choices: The choice of each character id, or 0.
        masks: `[rule, choice]`, to add to logits.
        column_odds: `[id, distance from the line's end]`, log-odds against other characters.
    """

    def __init__(self, lexicon: Lexicon, theme_words: ThemeWords) -> None:
        self.prosody = prosody = ProsodyTables(
            lexicon.characters,
            lexicon.counts,
            (lexicon.readings, lexicon.select_readings(CHECKING_SHARE)),
            lexicon.word_tones,
            lexicon.tunes,
            lexicon.rhyme_counts.sum(0),
        )
        # Few fonts have the characters outside Unicode's basic block.
        is_writable = lexicon.is_writable & np.isin(lexicon.code_points, scripts.BASIC_BLOCK)
        ids = np.append(0, np.flatnonzero(is_writable)).astype(np.int32)
        choices = np.zeros(len(lexicon.characters), np.int32)
        choices[ids] = np.arange(len(ids))
        self.choice_count = len(ids)
        self.choice_ids, self.choices = StoredArray(ids), StoredArray(choices)
        self.masks = StoredArray(_build_masks(lexicon.readings[ids]))
        self.log_frequencies = StoredArray(compute_log_frequencies(lexicon.counts)[ids])
        self._word_splits, self._words = map(StoredArray, _index_words(prosody, choices))
        usual = (lexicon.column_counts.sum(0) + 1) / (lexicon.column_counts.sum() + 1)
        shares = (lexicon.column_counts + 10 * usual) / (lexicon.counts[:, None] + 10)
        self.column_odds = StoredArray(np.log(shares / usual, dtype=np.float32))

        self.has_themes = len(theme_words.keys) > 1
        self.simplified = StoredArray(prosody.simplified_array)
        self.theme_keys = StoredArray(theme_words.keys)
        self.theme_vectors = StoredArray(theme_words.vectors)
        self.theme_characters = StoredArray(theme_words.get_code_points())

        is_traditional = prosody.simplified_array != np.arange(scripts.NUM_CODE_POINTS)
        # A few characters that OpenCC converts are current in simplified text too (哪吒).
        common = lexicon.spellings[lexicon.counts > 1e-4 * lexicon.counts.sum()]
        modern = scripts.to_code_points(scripts.list_modern_characters())
        is_traditional[np.setdiff1d(modern, common)] = False
        self.is_traditional = StoredArray(is_traditional)
        self._spellings = StoredArray(np.stack([lexicon.code_points, lexicon.spellings]))
        # A search may end past every key.
        keys, *values = np.concatenate([lexicon.context_spellings, [[2**62, 0, 0]]]).T
        self._context_keys = StoredArray(keys.astype(np.int64))
        self._context_spellings = StoredArray(np.stack(values, 1).astype(np.int32))

    def mask_word_clashes(
        self, logits: tf.Tensor, neighbours: tf.Tensor, required: tf.Tensor
    ) -> tf.Tensor:
        """Masks the choices that form a word whose tones do not fit, such as 长 after 生.

        Args:
            neighbours: The ids before and after the position, `[row, 2]`; 0 if there is none.
            required: The tones that the two positions of each word need, `[row, 2, index]`.
        """
        groups = tf.reshape(2 * neighbours + [0, 1], [-1])
        word_indices, owners = expand_groups(self._word_splits(), groups)
        choices, indices, tones = tf.unstack(self._words.gather(word_indices), 3, 1)
        clashes = find_clashes(tones, tf.gather(tf.reshape(required, [-1]), 2 * owners + indices))
        targets = tf.stack([owners // 2, choices], 1)
        return tf.tensor_scatter_nd_add(logits, targets, tf.where(clashes, MASKED_LOGIT, 0.0))

    def render_poems(
        self, ids: tf.Tensor, typed: tf.Tensor, layout: Layout, is_traditional: tf.Tensor
    ) -> tf.Tensor:
        """Punctuated poems from `ids` `[row, position]`. A code point in `typed` replaces its id.

        Args:
            layout: `[position]`, the same for every row.
        """
        is_end = layout.column + 1 == layout.width
        usual = tf.gather(self._spellings(), ids, axis=1)
        ids, edge = tf.cast(ids, tf.int64), tf.constant(spelling.LINE_EDGE, tf.int64)
        padded = tf.pad(ids, [[0, 0], [1, 1]])
        sides = (
            tf.where(layout.column == 0, edge, padded[:, :-2]),
            tf.where(is_end, edge, padded[:, 2:]),
        )
        keys = tf.stack([spelling.make_context_key(ids, x, side) for side, x in enumerate(sides)])
        found = search_sorted(self._context_keys(), keys)
        spellings, confidences = tf.unstack(self._context_spellings.gather(found), 2, -1)
        left, right = tf.unstack(tf.where(self._context_keys.gather(found) == keys, confidences, 0))
        by_context = tf.where(left >= right, spellings[0], spellings[1])
        traditional = tf.where(left + right > 0, by_context, usual[1])
        code_points = tf.where(is_traditional[:, None], traditional, usual[0])
        stops = tf.where(is_end, tf.gather(scripts.to_code_points(forms.STOPS), layout.stop), 0)
        return encode_punctuated(tf.where(typed > 0, typed, code_points), stops)


def _build_masks(readings: np.ndarray) -> np.ndarray:
    """Each broken rule adds `MASKED_LOGIT` once, so a tiny vocabulary still gives a poem."""
    allowed = np.stack([readings[:, 0].T, readings[:, 1].T, readings.any(1).T])
    allowed[forms.EITHER - 1, 0] = True
    broken = ~allowed.reshape(-1, len(readings)) + 16 * (np.arange(len(readings)) == 0)
    return (MASKED_LOGIT * broken).astype(np.float32)


def _index_words(prosody: ProsodyTables, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row splits by `2 * neighbour id + side`, and rows of (choice, index in the word, tone)."""
    words = prosody.word_array[(prosody.word_array[:, :2] < len(choices)).all(1)]
    rows = np.concatenate(
        [
            np.column_stack([2 * words[:, side] + side, choices[words[:, 1 - side]], words[:, 2:4]])
            for side in (0, 1)
        ]
    )
    rows = rows[np.argsort(rows[:, 0], kind="stable")].astype(np.int32)
    return np.searchsorted(rows[:, 0], np.arange(2 * len(choices) + 1)).astype(np.int32), rows[
        :, 1:
    ]
