"""Scores typed characters against a form's templates, and finds each keyword's best position.

A broken rule costs far more than any preference gains, so one is broken only if the typed
characters leave no choice.
"""

import numpy as np
import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.indexing import count_true
from tfkg.poem.decoding.tables import Tables
from tfkg.poem.prosody import forms
from tfkg.poem.prosody.layout import CI, REGULATED, Layout
from tfkg.poem.prosody.spans import gather_spans
from tfkg.poem.prosody.tables import USUAL, find_clashes
from tfkg.poem.prosody.templates import FOREIGN_GROUP, MAX_RHYME_SETS, Template

SHARED_LINE, BROKEN_RHYME, BROKEN_TONE, UNKNOWN_TONE = -1000.0, -300.0, -100.0, -8.0
SPLIT_WORD, SHARES_ACROSTIC, LATER_LINE = -6.0, 1000.0, -0.15
VARIATION_SCORES = np.array([[0], [-0.5], [-10]], np.float32)
FIRST_LINE_RHYME_WEIGHT = 0.4
"""A regulated poem's first line may rhyme in a neighbouring group, so it yields to the others."""


class PlacementScorer:
    """Scores typed characters, `[row, template, position]`, against one form's `templates`."""

    def __init__(self, tables: Tables, templates: Template) -> None:
        self.tables, self.templates = tables, templates
        self.layout = layout = Layout(*(field[0] for field in templates.layout))
        self.same_line = tf.cast(layout.line[:, None] == layout.line, tf.float32)
        self.foreign_scores = tf.where(
            templates.group_odds > FOREIGN_GROUP, 0.0, templates.group_odds
        )
        # A regulated form's Cilin groups are those of an opening that ends oblique.
        is_cilin = np.arange(forms.NUM_GROUPS) >= forms.CILIN_GROUPS.start
        is_oblique = templates.tones[:, 0, :, None] == forms.OBLIQUE
        self.rhymes_oblique = tf.where(layout.genre[0] == CI, is_oblique, is_cilin)
        self.in_set = tf.one_hot(templates.rhyme_sets - 1, MAX_RHYME_SETS)

    def resolve_tones(self, typed: tf.Tensor, is_line_end: tf.Tensor | bool) -> tf.Tensor:
        """The tones of `typed` `[row, position]`; `EITHER` where no character is fixed."""
        entries = self.tables.prosody.entries.gather(typed)
        tones = self.tables.prosody.resolve_tones(entries, is_line_end, USUAL)
        return tf.where(typed > 0, tones, forms.EITHER)

    def score_lines(self, tones: tf.Tensor) -> tf.Tensor:
        """The score of each position's line, `[row, template, variation, position]`."""
        scores = _score_tones(tones[:, :, None], self.templates.tones)
        return tf.tensordot(scores, self.same_line, 1) + VARIATION_SCORES

    def score_groups(self, typed: tf.Tensor, tones: tf.Tensor) -> tf.Tensor:
        """The score of the fixed endings in each group, `[row, template, rhyme set, group]`."""
        is_first_line = (self.layout.genre == REGULATED) & (self.layout.line == 0)
        weights = tf.where(typed > 0, tf.where(is_first_line, FIRST_LINE_RHYME_WEIGHT, 1.0), 0.0)
        weights = BROKEN_RHYME * weights[..., None] * self.in_set
        return tf.matmul(weights, self._find_misses(typed, tones), transpose_a=True)

    def place_keyword(
        self,
        keyword: tf.Tensor,
        noise: tf.Tensor,
        typed: tf.Tensor,
        tones: tf.Tensor,
        is_taken: tf.Tensor,
        totals: tf.Tensor,
    ) -> tuple:
        """Puts `keyword` `[row, character]` at its best start in each template.

        `is_taken` is 1 on the lines that hold a keyword, and `totals` `[row, template]` sums the
        preferences for their positions. Returns the last four arguments, updated.
        """
        length, keyword_tones = count_true(keyword > 0), self.resolve_tones(keyword, False)
        characters = keyword[:, None, None]
        spans = gather_spans(tf.where(self.templates.echoes >= 0, -1, typed))
        shares_head = (spans[..., 0] == characters[..., 0]) & (self.layout.column == 0)
        is_shared = shares_head[..., None] & (tf.range(forms.MAX_KEYWORD_LENGTH) == 0)
        is_blocked = tf.reduce_any((spans != 0) & (characters > 0) & ~is_shared, -1)
        preferences = self._score_starts(keyword, length)[:, None] + SHARED_LINE * is_taken
        preferences += tf.where(
            is_blocked, MASKED_LOGIT, tf.where(shares_head, SHARES_ACROSTIC, 0.0)
        )

        line_scores = self.score_lines(tones)
        added = _score_tones(keyword_tones[:, None, None, None], gather_spans(self.templates.tones))
        added = tf.reduce_sum(tf.where(characters[:, None] > 0, added, 0.0), -1)
        scores = tf.reduce_max(line_scores + added, 2) - tf.reduce_max(line_scores, 2)
        scores += self._score_endings(keyword, keyword_tones, length, typed, tones)
        starts = tf.argmax(preferences + scores + noise, -1, tf.int32)

        offsets = self.layout.offset - starts[..., None]
        is_covered = (offsets >= 0) & (offsets < length[:, None, None])
        offsets = tf.where(is_covered, offsets, 0)
        gains = tf.gather(preferences, starts, batch_dims=2)
        return (
            tf.where(is_covered, tf.gather(keyword, offsets, batch_dims=1), typed),
            tf.where(is_covered, tf.gather(keyword_tones, offsets, batch_dims=1), tones),
            tf.maximum(is_taken, tf.gather(self.same_line, starts)),
            totals + tf.where(length[:, None] > 0, gains, 0.0),
        )

    def _score_starts(self, keyword: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """The preference for each start, tones aside, `[row, position]`."""
        layout, length = self.layout, length[:, None]
        odds = self.tables.column_odds.gather(self.tables.prosody.find_ids(keyword))
        odds = tf.where(keyword[..., None] > 0, odds, 0.0)  # [row, character, distance]
        distances = (layout.width - 1 - layout.column)[:, None] - tf.range(forms.MAX_KEYWORD_LENGTH)
        at_distance = tf.one_hot(
            tf.minimum(distances, forms.PATTERN_WIDTH - 1), forms.PATTERN_WIDTH
        )
        # A line reads as pairs and, if its width is odd, a last three: 2-2-3 or 2-2-2.
        pause = layout.width - 3 * (layout.width % 2)
        splits = (length > 1) & (layout.column % 2 == 1) & (layout.column < pause)
        straddles = (layout.column < pause) & (layout.column + length > pause)
        return (
            tf.tensordot(odds, at_distance, [[1, 2], [1, 2]])
            + SPLIT_WORD * (tf.cast(splits, tf.float32) + tf.cast(straddles, tf.float32))
            + tf.where(layout.column + length > layout.width, MASKED_LOGIT, 0.0)
            + LATER_LINE * tf.cast(layout.line, tf.float32)
        )

    def _score_endings(
        self,
        keyword: tf.Tensor,
        keyword_tones: tf.Tensor,
        length: tf.Tensor,
        typed: tf.Tensor,
        tones: tf.Tensor,
    ) -> tf.Tensor:
        """What each start loses if the keyword ends on a rhyme, `[row, template, position]`."""
        last, last_tones = (
            tf.gather(x, tf.maximum(length - 1, 0), batch_dims=1)[:, None, None]
            for x in (keyword, keyword_tones)
        )
        group_scores = self.score_groups(typed, tones) + 10 * self.foreign_scores
        before = self.in_set @ group_scores  # [row, template, position, group]
        after = before + BROKEN_RHYME * self._find_misses(last, last_tones)
        is_rhyme = self.templates.rhyme_sets > 0
        is_repeat = tf.reduce_any((typed == last) & is_rhyme, -1, True)
        losses = tf.where(
            is_repeat, BROKEN_RHYME, tf.reduce_max(after, -1) - tf.reduce_max(before, -1)
        )
        by_end = gather_spans(tf.where(is_rhyme, losses, 0.0))
        return tf.reduce_sum(
            by_end * tf.one_hot(length - 1, forms.MAX_KEYWORD_LENGTH)[:, None, None], -1
        )

    def _find_misses(self, typed: tf.Tensor, tones: tf.Tensor) -> tf.Tensor:
        """1 for each group in which a character cannot rhyme at its position, on a new axis."""
        groups = self.tables.prosody.find_groups(
            self.tables.prosody.entries.gather(typed), tones, USUAL
        )
        level, oblique = tf.unstack(groups, 2, -2)
        return tf.cast(~(oblique & self.rhymes_oblique | level & ~self.rhymes_oblique), tf.float32)


def _score_tones(tones: tf.Tensor, required: tf.Tensor) -> tf.Tensor:
    is_doubtful = (tones == 0) & (required != forms.EITHER)
    return tf.where(
        find_clashes(tones, required), BROKEN_TONE, tf.where(is_doubtful, UNKNOWN_TONE, 0.0)
    )
