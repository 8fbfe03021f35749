"""Turns a user's template into masks on the search, and names the slots of an output's."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.hsmm.data.arrays import compact_columns, count_preceding, find_first, gather_columns
from tfkg.hsmm.data.facts import EncodedRecords
from tfkg.hsmm.data.lexicon import END, NAME, OBJECT, ROLE_COUNT, SUBJECT, Mode
from tfkg.hsmm.data.mentions import MentionFinder, find_token_slots
from tfkg.hsmm.data.records import Status
from tfkg.hsmm.data.tokens import (
    GAP,
    SLOT,
    collapse_whitespace,
    match_pattern,
    replace_patterns,
    split_template_tokens,
)
from tfkg.hsmm.network import progress as tracking
from tfkg.ops.statuses import OK
from tfkg.ops.strings import fold_strings, make_name_keys

RIVAL_DISTANCE = 3
"""Within this many tokens of a fact's cue, a cue of another value of its field is an error."""

_SLOT_PARTS = r"^ ?\{([^#:=]*?)(?:#(\d{1,3}))?(\.subject)? *(:[^=]*)?(=.*)?\}$"


class Constraints(NamedTuple):
    """A template's fixed tokens `[batch, item]`, the last of which is `END`, and its gaps."""

    tokens: tf.Tensor
    parts: tf.Tensor
    """Each token as the template writes it."""
    has_gap: tf.Tensor
    """Whether the model may write before the token."""
    is_open: tf.Tensor
    """The facts that it may state there, `[batch, item, fact]`."""
    is_due: tf.Tensor
    """The events that must precede the token, `[batch, item, fact, event]`."""


class _Slots(NamedTuple):
    """The meaning of the tokens `[batch, time]` that are in braces."""

    is_slot: tf.Tensor
    slots: tf.Tensor
    """0 for a slot that the record lacks."""
    has_words: tf.Tensor


def compile_templates(
    templates: tf.Tensor, encoded: EncodedRecords, finder: MentionFinder, status: Status
) -> tuple[Constraints, Status]:
    """Compiles `templates` `[batch]`. A row with an error in the result gets an empty template."""
    facts, word_count = encoded.facts, encoded.word_owners.shape[1]
    fact_indices = tf.range(tf.shape(facts.modes)[1])
    written = split_template_tokens(templates)
    named = _resolve_slots(written, encoded)
    status = status.add_error("malformed_template", match_pattern(written, " ?[{}]"), written)
    status = status.add_error("template_mismatch", named.is_slot & (named.slots == 0), written)

    # The words of `{field=words}` stay in the template, and must state the field's value.
    own_slots = ROLE_COUNT * fact_indices[:, None] + tf.range(ROLE_COUNT)
    explicit = tf.where(named.has_words, 0, named.slots)
    is_explicit = tf.reduce_any(explicit[:, :, None, None] == own_slots, 1)
    tokens = split_template_tokens(replace_patterns(templates, (r"\{[^{}=]*=([^{}]*)\}", r"\1")))
    text, parts = finder.find_mentions(tokens, encoded, is_explicit)
    is_slot, slots, _ = _resolve_slots(parts, encoded)
    token_ids = tf.where(is_slot, word_count + slots, text.tokens)
    slots = find_token_slots(token_ids, encoded)
    is_copied = gather_columns(facts.modes, slots // ROLE_COUNT) == Mode.COPIED
    is_free_gap = match_pattern(parts, f" ?(?:{GAP})")
    is_fact_gap = is_slot & (slots % ROLE_COUNT == OBJECT) & ~is_copied
    is_fixed = ~is_free_gap & ~is_fact_gap & (count_preceding(token_ids == END) == 0)

    is_required = (facts.modes != Mode.ABSENT) & (facts.modes != Mode.LATENT)
    events = gather_columns(
        tracking.build_structure(facts, is_required).events, tf.where(is_fixed, slots, 0)
    )
    has_fixed = tf.reduce_any(events > 0, 1)
    is_stated = has_fixed[..., tracking.STATED]
    is_unstated = named.has_words & ~gather_columns(is_stated, named.slots // ROLE_COUNT)
    is_rival = gather_columns(encoded.is_rival_word, tf.minimum(token_ids, word_count - 1))
    is_word = token_ids < word_count
    is_contradicted = is_rival & is_word & _is_near(is_word & (slots > 0))
    status = status.add_error("template_mismatch", is_unstated, written)
    status = status.add_error("template_mismatch", is_contradicted, parts)

    # A gap belongs to the fixed token after it.
    indices = compact_columns(is_fixed)
    items = tf.one_hot(count_preceding(is_fixed), tf.shape(indices)[1], axis=1)
    gap_facts = tf.one_hot(tf.where(is_fact_gap, slots // ROLE_COUNT, -1), tf.size(fact_indices))
    is_slotted = items @ gap_facts > 0
    has_free_gap = items @ tf.cast(is_free_gap, tf.float32)[..., None] > 0
    is_last_gap = has_free_gap & (tf.cumsum(tf.cast(has_free_gap, tf.int32), 1, reverse=True) == 1)
    lacks_slot = is_required & ~is_stated & ~tf.reduce_any(is_slotted, 1)
    lacks_subject = (facts.subject_ids > 0) & ~has_fixed[..., tracking.SUBJECT_NAMED]
    slot_names = list_slot_names(encoded)
    missing = tf.where(lacks_slot, slot_names[..., OBJECT], slot_names[..., SUBJECT])
    is_missing = (lacks_slot | lacks_subject) & ~tf.reduce_any(has_free_gap, 1)
    status = status.add_error("template_incomplete", is_missing, "{" + missing + "}")

    must_state = is_slotted & is_required[:, None] | is_last_gap & lacks_slot[:, None]
    must_name = is_last_gap & lacks_subject[:, None]
    is_due = _stack_due_events(must_state, must_name, (facts.is_unseen > 0)[:, None])
    is_valid = (status.name == OK)[:, None]
    constraints = Constraints(
        tf.where(is_valid, gather_columns(token_ids, indices), END),
        gather_columns(parts, indices),
        (has_free_gap[..., 0] | tf.reduce_any(is_slotted, 2)) & is_valid,
        is_slotted | has_free_gap & lacks_slot[:, None],
        is_due & is_valid[..., None, None],
    )
    return constraints, status


def make_free_constraints(encoded: EncodedRecords, status: Status) -> Constraints:
    """Equals `compile_templates` on `...`, in far fewer ops."""
    facts = encoded.facts
    is_valid = (status.name == OK)[:, None]
    is_required = (facts.modes != Mode.ABSENT) & (facts.modes != Mode.LATENT) & is_valid
    is_due = _stack_due_events(is_required, (facts.subject_ids > 0) & is_valid, facts.is_unseen > 0)
    tokens, parts = tf.where(is_valid, END, END), tf.where(is_valid, "", "")
    return Constraints(tokens, parts, is_valid, is_required[:, None], is_due[:, None])


def list_slot_names(encoded: EncodedRecords) -> tf.Tensor:
    """What a template writes between braces for each slot, `[batch, fact, role]`."""
    ordinals = _count_ordinals(encoded.relations)
    names = collapse_whitespace(replace_patterns(encoded.records.names, (r"[{}#=:.…]", " ")))
    names += tf.where(ordinals > 1, "#" + tf.strings.as_string(ordinals), "")
    by_role = {OBJECT: names, SUBJECT: names + ".subject", NAME: names}
    return tf.stack([by_role[role] for role in range(ROLE_COUNT)], 2)


def format_bound_values(encoded: EncodedRecords) -> tf.Tensor:
    """The `:value` of `{field:value=words}` for each fact, `[batch, fact]`."""
    return ":" + replace_patterns(encoded.values, (r"[{}=]", "_"))


def _stack_due_events(
    must_state: tf.Tensor, must_name: tf.Tensor, is_unseen: tf.Tensor
) -> tf.Tensor:
    """`Constraints.is_due`, from the facts to state and the facts whose subject to name."""
    events = {
        tracking.STATED: must_state,
        tracking.OBJECT_NAMED: tf.zeros_like(must_state),
        tracking.SUBJECT_NAMED: must_name,
        tracking.RELATION_NAMED: must_state & is_unseen,
    }
    return tf.stack([events[event] for event in sorted(events)], -1)


def _resolve_slots(tokens: tf.Tensor, encoded: EncodedRecords) -> _Slots:
    is_slot = match_pattern(tokens, f" ?{SLOT}")
    tokens = tf.where(match_pattern(tokens, _SLOT_PARTS), tokens, "{}")
    name, number, suffix, value, words = (
        replace_patterns(tokens, (_SLOT_PARTS, rf"\{group}")) for group in range(1, 6)
    )
    ordinals = tf.strings.to_number(tf.where(number == "", "1", number), tf.int32)
    keys = replace_patterns(encoded.relations, (".$", ""))
    is_match = (make_name_keys(name)[..., None] == keys[:, None]) & (name != "")[..., None]
    is_match &= ordinals[..., None] == _count_ordinals(encoded.relations)[:, None]
    is_match &= (value == "")[..., None] | (
        fold_strings(value)[..., None] == format_bound_values(encoded)[:, None]
    )
    is_match &= ((encoded.facts.modes > 0) & (tf.range(tf.shape(keys)[1]) > 0))[:, None]
    fact_ids = find_first(is_match)
    subject_ids = gather_columns(encoded.facts.subject_ids, fact_ids)
    subject_slots = tf.where(subject_ids > 0, ROLE_COUNT * subject_ids + SUBJECT, 0)
    slots = tf.where(suffix == "", ROLE_COUNT * fact_ids + OBJECT, subject_slots)
    return _Slots(is_slot, slots, words != "")


def _count_ordinals(relations: tf.Tensor) -> tf.Tensor:
    """Each fact's 1-based rank among the facts of its relation."""
    is_same = tf.cast(relations[:, :, None] == relations[:, None], tf.int32)
    return tf.reduce_sum(tf.linalg.band_part(is_same, -1, 0), 2)


def _is_near(mask: tf.Tensor) -> tf.Tensor:
    """Whether `mask` `[batch, time]` is true within `RIVAL_DISTANCE` of each position."""
    counts = count_preceding(tf.pad(mask, [[0, 0], [RIVAL_DISTANCE, RIVAL_DISTANCE + 1]]))
    width = 2 * RIVAL_DISTANCE + 1
    return counts[:, width:] > counts[:, :-width]
