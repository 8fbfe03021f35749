"""Tones, rhymes and form templates inside the graph. The planner and the checker share them."""

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import search_sorted
from tfkg.ops.stored_array import StoredArray
from tfkg.poem.prosody import dictionary, forms, scripts
from tfkg.poem.prosody.layout import COUPLET, Layout
from tfkg.poem.prosody.readings import get_tone_sets
from tfkg.poem.prosody.templates import Template, Tune, build_templates, list_form_names

USUAL, ACCEPTED = range(2)
"""The readings that the decoder writes with, and the larger set that the checker accepts."""


class ProsodyTables:
    """An entry is a character id or, above those, a character that only the dictionary has.

    Args:
        counts: How often each of `characters` occurs.
        readings: The `USUAL` and the `ACCEPTED` readings of `characters`.
        word_tones: As `usage.learn_word_tones` gives them.
        rhyme_counts: How often the corpus rhymes in each group.

    Attributes:
        entry_array: The entry of each code point, in either script; 0 if it has none.
        simplified_array: The simplified code point of each code point.
        word_array: Rows of (first entry, second entry, index of the character, its tones by table).
    """

    def __init__(
        self,
        characters: list[str],
        counts: np.ndarray,
        readings: tuple[np.ndarray, np.ndarray],
        word_tones: np.ndarray,
        tunes: list[Tune],
        rhyme_counts: np.ndarray,
    ) -> None:
        others = sorted(dictionary.load_guangyun().keys() - set(characters))
        others = [c for c in others if ord(c) < scripts.NUM_CODE_POINTS]
        self.vocabulary_size, self._size = len(characters), len(characters) + len(others)
        entries = np.zeros(scripts.NUM_CODE_POINTS, np.int32)
        entries[scripts.to_code_points("".join(characters + others))] = np.arange(self._size)
        entry_counts = np.pad(counts, (0, len(others)))[entries] * (entries > 0)
        simplified = scripts.build_simplification_table()
        # 乾 has a simplified form, 干, but stays common in simplified text.
        stays = (entry_counts > 0) & (20 * entry_counts >= entry_counts[simplified])
        self.simplified_array = np.where(stays, np.arange(len(entries), dtype=np.int32), simplified)
        self.entry_array = entries[self.simplified_array]
        self.entries = StoredArray(self.entry_array)

        listed = dictionary.list_readings(others)
        tables = [np.concatenate([own, listed]) for own in readings]
        self._tones = [StoredArray(get_tone_sets(table)) for table in tables]
        self._groups = [StoredArray(table @ (1 << np.arange(forms.NUM_GROUPS))) for table in tables]
        words = np.hstack([self.entry_array[word_tones[:, :2]], word_tones[:, 2:]]).astype(np.int64)
        self.word_array = words[(words[:, :2] > 0).all(1)]
        keys = (self.word_array[:, 0] * self._size + self.word_array[:, 1]) * 2
        keys, firsts = np.unique(keys + self.word_array[:, 2], return_index=True)
        self._word_keys = StoredArray(np.append(keys, 2**62))  # A search may end past every key.
        by_table = np.pad(self.word_array[firsts, 3:], [(0, 1), (0, 0)]).T.astype(np.int32)
        self._word_tones = [*map(StoredArray, by_table)]

        self.form_names = list_form_names(tunes)
        self.templates = [t for form in build_templates(tunes, rhyme_counts) for t in form]
        by_position = [
            [*t.layout, t.kinds, t.rhyme_sets, t.next_sets, t.echoes, *t.tones]
            for t in self.templates
        ]
        self._by_position = StoredArray(np.array(by_position))
        self._group_odds = StoredArray(np.array([t.group_odds for t in self.templates]))
        self._log_odds = StoredArray(np.array([t.log_odds for t in self.templates]))

    def find_ids(self, code_points: tf.Tensor) -> tf.Tensor:
        """The network's id of each character, or 0."""
        entries = self.entries.gather(code_points)
        return tf.where(entries < self.vocabulary_size, entries, 0)

    def find_forms(self, names: tf.Tensor) -> tf.Tensor:
        """The index of each form's name, in either script, or -1."""
        known = {
            spelling: index + 1
            for index, form_names in reversed(list(enumerate(self.form_names)))
            for name in form_names
            for spelling in (name, scripts.to_traditional(name))
        }
        return tf.reduce_max(tf.where(names[:, None] == list(known), [*known.values()], 0), 1) - 1

    def gather_templates(self, indices: tf.Tensor, length: tf.Tensor | int) -> Template:
        """The first `length` positions of the templates at `indices`, of any shape."""
        fields, count = self._by_position.gather(indices)[..., :length], len(Layout._fields)
        *layout, kinds, rhyme_sets, next_sets, echoes = tf.unstack(
            fields[..., : count + 4, :], count + 4, -2
        )
        return Template(
            Layout(*layout),
            kinds,
            fields[..., count + 4 :, :],
            rhyme_sets,
            next_sets,
            echoes,
            self._group_odds.gather(indices),
            self._log_odds.gather(indices),
        )

    def resolve_tones(self, entries: tf.Tensor, is_line_end: tf.Tensor, table: int) -> tf.Tensor:
        """The set of tones of each of `entries` `[row, position]`, as its words narrow it."""
        entries64, is_line_end = (
            tf.cast(entries, tf.int64),
            tf.broadcast_to(is_line_end, tf.shape(entries)),
        )
        following = tf.where(is_line_end, 0 * entries64, tf.pad(entries64[:, 1:], [[0, 0], [0, 1]]))
        keys = (entries64 * self._size + following)[..., None] * 2 + [0, 1]
        found = search_sorted(self._word_keys(), keys)
        # A pair may straddle two words, so only a line's last character takes every usual tone.
        ends_line = tf.pad(is_line_end[:, 1:], [[0, 0], [0, 1]])[..., None]
        usual, selected = (self._word_tones[x].gather(found) for x in (USUAL, table))
        tones = tf.where(ends_line & [False, True], usual, selected)
        tones = tf.where(self._word_keys.gather(found) == keys, tones, 0)
        by_word = tf.bitwise.bitwise_or(tones[..., 0], tf.pad(tones[:, :-1, 1], [[0, 0], [1, 0]]))
        return tf.where(by_word > 0, by_word, self._tones[table].gather(entries))

    def find_groups(self, entries: tf.Tensor, tones: tf.Tensor, table: int) -> tf.Tensor:
        """Whether each of `entries`, read in one of its `tones`, is in each rhyme group.

        Returns:
            The shape of `entries` and then `[tone, group]`.
        """
        has_tone = tf.bitwise.bitwise_and(tones[..., None], [forms.LEVEL, forms.OBLIQUE]) > 0
        bits = self._groups[table].gather(entries) * tf.cast(has_tone, tf.int64)
        return tf.bitwise.bitwise_and(bits[..., None], 1 << np.arange(forms.NUM_GROUPS)) > 0


def find_clashes(tones: tf.Tensor, required: tf.Tensor) -> tf.Tensor:
    """Whether a character's known `tones` have none of the `required` ones."""
    return (tones > 0) & (tf.bitwise.bitwise_and(tones, required) == 0)


def find_opposed_tones(tones: tf.Tensor, layout: Layout) -> tf.Tensor:
    """What the first line's `tones` require of a couplet's second line; 0 where nothing.

    The even columns and the line's end must have the opposite tone of the character above.
    """
    above = tf.gather(tones, layout.offset - layout.above, batch_dims=tones.shape.rank - 1)
    is_stressed = (layout.column % 2 == 1) | (layout.column + 1 == layout.width)
    is_opposed = (layout.genre == COUPLET) & (layout.line == 1) & is_stressed
    return tf.where(is_opposed, (forms.EITHER - above) % forms.EITHER, 0)
