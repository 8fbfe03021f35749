"""Finds a record's values in a text and replaces them by slots, for training and serving."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.hsmm.data.arrays import (
    compact_columns,
    count_preceding,
    find_first,
    gather_columns,
    shift_columns,
)
from tfkg.hsmm.data.facts import EncodedRecords, RecordEncoder
from tfkg.hsmm.data.lexicon import END, NAME, OBJECT, ROLE_COUNT, SUBJECT, Lexicon, Mode
from tfkg.hsmm.data.spelling import ALIAS_COUNT, FIRST_PARTIAL_ALIAS
from tfkg.hsmm.data.tokens import GAP, SLOT, match_pattern, normalize_tokens, replace_patterns
from tfkg.ops.control_flow import run_while_loop
from tfkg.ops.indexing import count_true
from tfkg.ops.strings import hash_strings, make_name_keys
from tfkg.text.vocabulary import Vocabulary

CONTEXT_WEIGHTS = (0.3, 0.4, 0.6, 0.8, 1.0, 0.0, 0.9, 0.6, 0.3, 0.1, 0.1)
"""The weight of a relation's word at each offset, from -5 to 5, around a candidate anchor."""


class Text(NamedTuple):
    """Token sequences `[batch, time]` that end with `END` and are padded with it."""

    tokens: tf.Tensor
    """A word's id, or the word count plus a slot."""
    slots: tf.Tensor
    """The slot that the token fills; a cue fills its fact's object slot. 0 is none."""


class MentionFinder:
    def __init__(self, lexicon: Lexicon, encoder: RecordEncoder) -> None:
        self._encoder = encoder
        self._words = Vocabulary(lexicon.words)
        self._merges_articles = bool(lexicon.article_prefixes)

    def find_mentions(
        self, tokens: tf.Tensor, encoded: EncodedRecords, is_skipped: tf.Tensor | None = None
    ) -> tuple[Text, tf.Tensor]:
        """Encodes the string `tokens` `[batch, time]`.

        Args:
            is_skipped: The slots `[batch, fact, role]` not to search for.

        Returns:
            The text, and the substring `[batch, time]` that each of its tokens stands for.
        """
        records, facts = encoded.records, encoded.facts
        is_active = tf.stack(
            [facts.modes == Mode.COPIED, facts.subject_ids > 0, facts.is_unseen > 0], 2
        )
        is_active = is_active if is_skipped is None else is_active & ~is_skipped
        values = tf.stack([records.objects, records.subjects, encoded.spellings[..., NAME]], 2)
        is_field = (records.subjects == "")[..., None] | (tf.range(ROLE_COUNT) == NAME)
        aliases = self._encoder.speller.list_aliases(tf.where(is_active, values, ""), is_field)
        parts, matches = _merge_mentions(tokens, aliases)

        words = normalize_tokens(parts)
        if self._merges_articles:
            words = tf.where(words == "an", "a", words)
        word_ids = tf.where(parts == "", END, tf.maximum(self._words.lookup_ids(words), 0))
        slots = _assign_slots(matches, self._score_contexts(words, word_ids, encoded))
        token_ids = tf.where(slots > 0, len(self._words) + slots, word_ids)
        return Text(token_ids, find_token_slots(token_ids, encoded)), parts

    def _score_contexts(
        self, words: tf.Tensor, word_ids: tf.Tensor, encoded: EncodedRecords
    ) -> tf.Tensor:
        """How strongly the words around each token indicate each fact, `[batch, time, fact]`."""
        relation_ids = self._encoder.symbols.lookup_ids(encoded.relations)
        is_cue = (
            self._encoder.indicated_symbols.gather(word_ids)[..., None] == relation_ids[:, None]
        )
        name = encoded.spellings[..., NAME]
        name_words = tf.stack([replace_patterns(name, (side, "")) for side in (" .*", ".* ")])
        stems, name_stems = (hash_strings(tf.strings.substr(x, 0, 4)) for x in (words, name_words))
        is_cue |= tf.reduce_any(stems[..., None] == name_stems[:, :, None], 0)
        is_cue &= (words != "")[..., None]
        margin, width = len(CONTEXT_WEIGHTS) // 2, tf.shape(words)[1]
        padded = tf.pad(tf.cast(is_cue, tf.float32), [[0, 0], [margin, margin], [0, 0]])
        windows = tf.gather(padded, tf.range(width)[:, None] + tf.range(2 * margin + 1), axis=1)
        return tf.reduce_sum(windows * tf.constant(CONTEXT_WEIGHTS)[:, None], 2)


def find_token_slots(token_ids: tf.Tensor, encoded: EncodedRecords) -> tf.Tensor:
    """`Text.slots` for `token_ids` `[batch, time]`."""
    word_count = encoded.word_owners.shape[1]
    owners = gather_columns(encoded.word_owners, tf.minimum(token_ids, word_count - 1))
    return tf.where(token_ids < word_count, ROLE_COUNT * owners, token_ids - word_count)


def _match_aliases(tokens: tf.Tensor, aliases: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Each span of `tokens` with the letters and digits of one of `aliases` `[batch, alias]`.

    Returns:
        The spans' rows, start indices, end indices and alias indices.
    """
    keys = tf.where(match_pattern(tokens, f" ?(?:{SLOT}|{GAP})"), "#", make_name_keys(tokens))
    alias_keys = make_name_keys(aliases)
    # A value of punctuation alone, such as `+`, has no key and is never found.
    initials = [hash_strings(tf.strings.substr(x, 0, 1)) for x in (keys, alias_keys)]
    is_candidate = (initials[0][..., None] == initials[1][:, None]) & (keys != "")[..., None]
    rows, starts, columns = tf.unstack(tf.cast(tf.where(is_candidate), tf.int32), 3, axis=1)
    token_indices, alias_indices = tf.stack([rows, starts], 1), tf.stack([rows, columns], 1)
    alias_keys, aliases = (tf.gather_nd(x, alias_indices) for x in (alias_keys, aliases))

    # Byte offsets into the concatenated keys of the whole batch.
    key_lengths, lengths = tf.strings.length(keys), tf.strings.length(alias_keys)
    limits = tf.cumsum(tf.reshape(key_lengths, [-1]))
    offsets = tf.gather_nd(tf.cumsum(key_lengths, 1, exclusive=True), token_indices)
    row_keys = tf.gather(tf.strings.reduce_join(keys, 1), rows)
    is_match = tf.strings.substr(row_keys, offsets, lengths) == alias_keys
    width = tf.shape(tokens)[1]
    targets = tf.gather(tf.pad(limits, [[1, 0]]), rows * width + starts) + lengths
    last = tf.minimum(tf.searchsorted(limits, targets), tf.size(limits) - 1)
    is_match &= tf.gather(limits, last) == targets
    # Without this, the alias `A` would match an article, and `English language` any `language`.
    is_partial = (columns % ALIAS_COUNT >= FIRST_PARTIAL_ALIAS) & ~match_pattern(aliases, r".*\d.*")
    needs_capital = is_partial | match_pattern(aliases, r"\p{Lu}\pL?")
    is_match &= ~needs_capital | match_pattern(tf.gather_nd(tokens, token_indices), r" ?\p{Lu}.*")
    rows, starts, ends, columns, aliases = (
        tf.boolean_mask(x, is_match) for x in (rows, starts, last % width + 1, columns, aliases)
    )

    # Extend each span over the punctuation at its alias's ends, as in `£20` and `T (for Teen)`.
    is_final = match_pattern(tf.pad(tokens[:, 1:], [[0, 0], [0, 1]]), r"| \p{Lu}.*")
    marks = replace_patterns(tokens, (r"^ |.*[\pL\pN].*", ""))
    marks = tf.pad(tf.where(is_final & (marks == "."), "", marks), [[0, 0], [1, 0]])
    before, after = (tf.gather_nd(marks, tf.stack([rows, x], 1)) for x in (starts, ends + 1))
    first_mark = replace_patterns(aliases, (r"^(.).*", r"\1"))
    last_mark = replace_patterns(aliases, (r".*(.)$", r"\1"))
    starts -= tf.cast(before == first_mark, tf.int32)
    return rows, starts, ends + tf.cast(after == last_mark, tf.int32), columns


def _merge_mentions(tokens: tf.Tensor, aliases: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Joins the tokens of the longest mention at each position, from left to right.

    Returns:
        The joined tokens `[batch, time]`, and the slots that each matches,
        `[batch, time, fact, role]`.
    """
    row_count, width, fact_count = tf.shape(tokens)[0], tf.shape(tokens)[1], tf.shape(aliases)[1]
    slot_count = fact_count * ROLE_COUNT
    aliases = tf.reshape(aliases, [row_count, slot_count * ALIAS_COUNT])
    rows, starts, ends, columns = _match_aliases(tokens, aliases)
    span_ends = tf.tensor_scatter_nd_max(
        tf.zeros([row_count, width, slot_count], tf.int32),
        tf.stack([rows, starts, columns // ALIAS_COUNT], 1),
        ends,
    )
    longest_ends = tf.reduce_max(span_ends, 2)
    covered_ends = tf.transpose(tf.scan(tf.maximum, tf.transpose(longest_ends)))
    is_start = shift_columns(covered_ends, 0) <= tf.range(width)
    is_start &= (tokens != "") | (shift_columns(tokens, " ") != "")
    indices = compact_columns(is_start)
    merged_width = tf.shape(indices)[1]
    groups = count_preceding(is_start) - tf.cast(~is_start, tf.int32)
    parts = tf.strings.unsorted_segment_join(
        tokens, groups + merged_width * tf.range(row_count)[:, None], row_count * merged_width
    )
    matches = (span_ends == longest_ends[..., None]) & (span_ends > 0) & is_start[..., None]
    return tf.reshape(parts, [row_count, merged_width]), tf.reshape(
        gather_columns(matches, indices), [row_count, merged_width, fact_count, ROLE_COUNT]
    )


def _assign_slots(matches: tf.Tensor, context_scores: tf.Tensor) -> tf.Tensor:
    """Each token's slot `[batch, time]`, or 0.

    Greedily gives each fact the mention of its object with the best context. Any other mention
    is a subject if it can be, and otherwise a repeated object or a relation's name.
    """
    is_object, is_subject, is_name = tf.unstack(matches, ROLE_COUNT, axis=3)
    positions = tf.cast(tf.range(tf.shape(matches)[1]), tf.float32)[:, None]
    follows_subject = tf.cast(count_preceding(is_subject) > 0, tf.float32)
    scores = tf.where(is_object, 2 + context_scores + 0.5 * follows_subject - 1e-4 * positions, 0)

    def assign_best(scores: tf.Tensor, anchors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_best = (scores == tf.reduce_max(scores, [1, 2], keepdims=True)) & (scores > 0)
        is_best &= count_preceding(is_best, axis=2) == 0
        is_taken = tf.reduce_any(is_best, 1, True) | tf.reduce_any(is_best, 2, True)
        return tf.where(is_taken, 0.0, scores), anchors | is_best

    _, anchors = run_while_loop(
        lambda scores, _: tf.reduce_any(scores > 0), assign_best, scores, tf.zeros_like(is_object)
    )
    distances = tf.abs(positions - tf.cast(find_first(anchors, axis=1), tf.float32)[:, None])
    slots = tf.zeros_like(count_true(is_name))
    for role, preferences in [
        (NAME, tf.where(is_name, 1 / (1 + distances), 0)),
        (OBJECT, scores),
        (SUBJECT, tf.cast(is_subject, tf.float32)),
        (OBJECT, tf.cast(anchors, tf.float32)),
    ]:
        best = ROLE_COUNT * tf.argmax(preferences, 2, tf.int32) + role
        slots = tf.where(tf.reduce_max(preferences, 2) > 0, best, slots)
    return slots
