"""Which facts a prefix has stated and which entities it has named. No weights are involved.

A prefix's *progress*, `[batch, time, fact, event]`, holds the 1-based position of the last
token that caused each event, or 0. Training and search derive the same features from it.
"""

from typing import NamedTuple

import tensorflow as tf

from tfkg.hsmm.data.facts import Facts
from tfkg.hsmm.data.lexicon import NAME, OBJECT, SUBJECT
from tfkg.hsmm.semi_markov import get_shape

STATED, OBJECT_NAMED, SUBJECT_NAMED, RELATION_NAMED = range(4)
EVENT_COUNT = 4
LINK_COUNT = 6
FEATURE_COUNT = 4 * EVENT_COUNT + 4 * LINK_COUNT + 1


class Structure(NamedTuple):
    """How a record's facts relate to each other, as float masks."""

    events: tf.Tensor
    """The events that filling a slot causes, `[batch, slot, fact, event]`."""
    links: tf.Tensor
    """`[batch, other fact, fact * link]`."""
    is_required: tf.Tensor
    """Whether the text has an anchor for the fact, `[batch, fact]`."""


def build_structure(facts: Facts, is_required: tf.Tensor) -> Structure:
    batch, fact_count = get_shape(facts.modes)
    indices = tf.range(fact_count)
    is_fact = (facts.modes > 0) & (indices > 0)
    are_facts = is_fact[:, :, None] & is_fact[:, None]

    def compare_facts(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return (left[:, :, None] == right[:, None]) & are_facts

    subjects, objects = (
        facts.subject_ids,
        tf.where(facts.object_ids > 0, facts.object_ids, -indices),
    )
    is_self, never = are_facts & (indices[:, None] == indices), tf.zeros_like(are_facts)
    same_subject, same_object = compare_facts(subjects, subjects), compare_facts(objects, objects)
    leads_to, leads_from = compare_facts(objects, subjects), compare_facts(subjects, objects)
    is_sibling = compare_facts(facts.sibling_ids, facts.sibling_ids)
    events = {
        OBJECT: [is_self, same_object, leads_to, never],
        SUBJECT: [never, leads_from, same_subject, never],
        NAME: [never, never, never, is_sibling],
    }
    table = tf.stack([tf.stack(events[role], 3) for role in sorted(events)], 2)
    is_earlier = is_sibling & (indices[:, None] < indices)
    links = tf.stack([are_facts, same_subject, same_object, leads_to, is_sibling, is_earlier], 3)
    return Structure(
        tf.cast(tf.reshape(table, [batch, 3 * fact_count, fact_count, EVENT_COUNT]), tf.float32),
        tf.cast(tf.reshape(links, [batch, fact_count, fact_count * LINK_COUNT]), tf.float32),
        tf.cast(is_required, tf.float32),
    )


def track_progress(structure: Structure, slots: tf.Tensor) -> tf.Tensor:
    """The progress before each token of a text whose `Text.slots` are `slots`."""
    previous = tf.pad(slots, [[0, 0], [1, 0]])[:, :-1]
    positions = tf.range(get_shape(slots)[1], dtype=tf.float32)
    events = tf.gather(structure.events, previous, batch_dims=1) * positions[:, None, None]
    latest = tf.scan(tf.maximum, tf.transpose(events, [1, 0, 2, 3]))
    return tf.transpose(latest, [1, 0, 2, 3])


def find_pending(structure: Structure, progress: tf.Tensor) -> tf.Tensor:
    """1 for each fact that the text has yet to state, `[batch, time, fact]`."""
    return structure.is_required[:, None] * tf.cast(progress[..., STATED] == 0, tf.float32)


def compute_features(
    structure: Structure, progress: tf.Tensor, pending: tf.Tensor, positions: tf.Tensor
) -> tf.Tensor:
    """Binary features `[batch, time, fact, feature]` of prefixes with `positions` tokens."""
    batch, time, fact_count, _ = get_shape(progress)
    latest = tf.maximum(tf.reduce_max(progress, 2, keepdims=True), 1)
    latest_overall = tf.reduce_max(latest, 3, keepdims=True)
    is_latest = progress == latest
    is_current = progress == tf.maximum(positions[..., None, None], 1)
    flags = tf.concat([progress > 0, is_latest, progress == latest_overall, is_current], 3)

    # Counts of the linked facts that are pending, and whether the last stated fact is linked.
    sources = tf.concat([pending, tf.cast(is_latest[..., STATED], tf.float32)], 1)
    counts = tf.reshape(sources @ structure.links, [batch, 2, time, fact_count, LINK_COUNT])
    waiting, last = tf.unstack(counts, axis=1)
    flags = tf.concat([flags, waiting > 0, waiting > 1, waiting > 2, last > 0], 3)
    return tf.concat([tf.cast(flags, tf.float32), pending[..., None]], 3)
