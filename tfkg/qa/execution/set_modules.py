"""The modules that create, move and combine sets. After Hu et al. 2017, arXiv:1704.05526."""

import tensorflow as tf

from tfkg.ops.indexing import expand_ranges, find_true_indices, gather_rows
from tfkg.qa.execution.stack import (
    NO_ENTITY,
    TRAIL_LENGTH,
    Entries,
    Role,
    combine_hashes,
    concatenate_entries,
    find_groups,
    find_matches,
)
from tfkg.qa.execution.step import Step, Update, assign_role, filter_entries
from tfkg.qa.program.modules import Module


def push_value(step: Step) -> Update:
    """`KEY_FIND` and `VALUE`. An operand also gets an entry for its own number."""
    rows = step.active_rows
    values = tf.gather(step.arguments, rows)
    entities, owners = step.operands.list_entities(values)
    named = step.push_entries(
        tf.gather(rows, owners), entities, step.index.numbers.gather(entities)
    )
    numbers = tf.gather(step.operands.numbers, values)
    has_literal = tf.math.is_finite(numbers) & step.is_running(rows, Module.VALUE)
    rows, numbers = gather_rows((rows, numbers), find_true_indices(has_literal))
    literals = step.push_entries(rows, tf.fill(tf.shape(rows), NO_ENTITY), numbers)
    return step.make_update(concatenate_entries(named, literals))


def push_subjects(step: Step) -> Update:
    """`KEY_ALL`."""
    rows, memory = step.active_rows, step.index.memory
    starts, counts = memory.find_subjects(tf.gather(step.arguments, rows))
    counts, exceeds_limit = step.apply_limit(rows, counts)
    indices, owners = expand_ranges(starts, starts + counts)
    entities = memory.get_subjects(indices)
    pushed = step.push_entries(
        tf.gather(rows, owners), entities, step.index.numbers.gather(entities)
    )
    return step.make_update(pushed, exceeds_limit=exceeds_limit)


def follow_relation(step: Step) -> Update:
    """`KEY_FILTER`: attends to the slots of (member, relation), and moves to their values."""
    is_top, top = step.select_entries(0)
    is_group_member, _ = step.select_entries(0, Role.GROUP_MEMBER)
    memory, relations = step.index.memory, tf.gather(step.arguments, top.rows)
    starts, counts = memory.find_slots(top.entities, relations, step.use_inferred)
    counts, exceeds_limit = step.apply_limit(top.rows, counts)
    attention = memory.attend_slots(starts, counts)
    slots, sources = attention.values, attention.value_rowids()
    entities = memory.get_values(slots)
    groups, firsts = find_groups(combine_hashes(tf.gather(top.keys, sources), entities))
    entities, slots, first_sources = gather_rows((entities, slots, sources), firsts)
    moved = gather_rows(step.entries, tf.gather(find_true_indices(is_top), first_sources))
    is_type = tf.gather(relations, first_sources) >= 2 * step.index.schema.relation_count
    trails = tf.concat([moved.trails[:, 1:], slots[:, None]], 1)
    moved = moved._replace(
        entities=entities,
        numbers=step.index.numbers.gather(entities),
        weights=tf.math.unsorted_segment_sum(tf.ones_like(groups), groups, tf.size(firsts)),
        ranks=tf.math.unsorted_segment_min(tf.gather(top.ranks, sources), groups, tf.size(firsts)),
        trails=tf.where(is_type[:, None], moved.trails, trails),
    )
    return step.make_update(moved, is_top | is_group_member, exceeds_limit)


def drop_topic(step: Step) -> Update:
    is_top, top = step.select_entries(0)
    rows = find_true_indices(step.is_active & (step.topics >= 0))
    entities, owners = step.operands.list_entities(tf.gather(step.topics, rows))
    topic_ids = combine_hashes(tf.cast(tf.gather(rows, owners), tf.int64), entities)
    matches = find_matches(topic_ids, combine_hashes(tf.cast(top.rows, tf.int64), top.entities))
    return step.make_update(filter_entries(top, matches < 0), is_top)


def open_scope(step: Step) -> Update:
    """`EACH`."""
    return step.make_update(_split_members(step.select_entries(0)[1]))


def open_group_scope(step: Step) -> Update:
    """`EACH_GROUP`."""
    members = _select_group_members(step, 0)
    return step.make_update(assign_role(members._replace(depths=members.depths + 1), Role.MEMBER))


def start_alternative(step: Step) -> Update:
    """`OTHERWISE`: keeps the matches so far, and opens the scope again."""
    is_top, top = step.select_entries(0)
    members = _select_group_members(step, 1)
    _, parent = step.select_entries(1)
    is_group = find_matches(members.keys, parent.compute_ids()) >= 0
    added = concatenate_entries(
        assign_role(top, Role.ALTERNATIVE),
        _split_members(filter_entries(parent, ~is_group)),
        assign_role(members._replace(depths=members.depths + 1), Role.MEMBER),
    )
    return step.make_update(added, is_top)


def filter_by_scope(step: Step) -> Update:
    """`HAS` and `LACKS`. A member that is kept takes the evidence of its first match."""
    is_parent, parent = step.select_entries(1)
    top = concatenate_entries(
        step.select_entries(0, Role.ALTERNATIVE)[1], step.select_entries(0)[1]
    )
    matches = find_matches(top.keys, parent.compute_ids())
    is_kept = (matches >= 0) == step.is_running(parent.rows, Module.HAS)
    return step.make_update(filter_entries(adopt_trails(parent, top, matches), is_kept), is_parent)


def combine_sets(step: Step) -> Update:
    """`AND`, `OR` and `EXCEPT`."""
    is_parent, parent = step.select_entries(1)
    is_group_member, _ = step.select_entries(1, Role.GROUP_MEMBER)
    _, top = step.select_entries(0)
    parent_ids, top_ids = parent.compute_ids(), top.compute_ids()
    matches = find_matches(top_ids, parent_ids)
    is_kept = (matches >= 0) == step.is_running(parent.rows, Module.AND)
    is_kept |= step.is_running(parent.rows, Module.OR)
    padded_trails = tf.pad(top.trails, [[1, 0], [0, 0]], constant_values=-1)
    trails = tf.concat([parent.trails, tf.gather(padded_trails, matches + 1)], 1)
    order = tf.math.top_k(tf.cast(trails < 0, tf.int32), 2 * TRAIL_LENGTH).indices
    parent = parent._replace(trails=tf.gather(trails, order[:, TRAIL_LENGTH:], batch_dims=1))
    is_new = step.is_running(top.rows, Module.OR) & (find_matches(parent_ids, top_ids) < 0)
    new = filter_entries(top._replace(depths=top.depths - 1), is_new)
    added = concatenate_entries(filter_entries(parent, is_kept), new)
    return step.make_update(added, is_parent | is_group_member)


def group_by_scope(step: Step) -> Update:
    """`GROUP`: each value becomes a group of the parent's members that reach it."""
    is_parent, parent = step.select_entries(1)
    is_old_member, _ = step.select_entries(1, Role.GROUP_MEMBER)
    _, top = step.select_entries(0)
    members = gather_rows(parent, find_matches(parent.compute_ids(), top.keys))
    groups = top._replace(keys=members.keys, depths=members.depths, ranks=members.ranks)
    ids = groups.compute_ids()
    members = assign_role(members._replace(keys=ids), Role.GROUP_MEMBER)
    added = concatenate_entries(gather_rows(groups, find_groups(ids)[1]), members)
    return step.make_update(added, is_parent | is_old_member)


def group_all(step: Step) -> Update:
    is_top, top = step.select_entries(0)
    is_old_member, _ = step.select_entries(0, Role.GROUP_MEMBER)
    members = top._replace(keys=combine_hashes(top.keys, tf.constant(NO_ENTITY)))
    added = concatenate_entries(step.create_placeholders(), assign_role(members, Role.GROUP_MEMBER))
    return step.make_update(added, is_top | is_old_member)


def output_column(step: Step) -> Update:
    """`COLUMN`. A cell's key is the id of its member of the parent set."""
    _, parent = step.select_entries(1)
    _, top = step.select_entries(0)
    owners = find_matches(parent.compute_ids(), top.keys)
    cells, owners = gather_rows((top, owners), find_true_indices(owners >= 0))
    return step.make_update(
        _make_cells(step, cells._replace(ranks=tf.gather(parent.ranks, owners)))
    )


def output_key_column(step: Step) -> Update:
    """`KEY_COLUMN`. The group of `GROUP_ALL` has no key to output."""
    _, top = step.select_entries(0)
    top = filter_entries(top, top.entities != NO_ENTITY)
    return step.make_update(_make_cells(step, top._replace(keys=top.compute_ids())))


def adopt_trails(entries: Entries, sources: Entries, matches: tf.Tensor) -> Entries:
    """`entries`, with the trails of `sources` where `matches` indexes one."""
    own_indices = tf.range(tf.size(matches)) + tf.size(sources.rows)
    trails = tf.concat([sources.trails, entries.trails], 0)
    return entries._replace(trails=tf.gather(trails, tf.where(matches < 0, own_indices, matches)))


def _select_group_members(step: Step, distance: int) -> Entries:
    """The members of the groups at `distance` that no filter has removed."""
    _, members = step.select_entries(distance, Role.GROUP_MEMBER)
    group_ids = step.select_entries(distance)[1].compute_ids()
    return filter_entries(members, find_matches(group_ids, members.keys) >= 0)


def _split_members(entries: Entries) -> Entries:
    return entries._replace(
        depths=entries.depths + 1, keys=entries.compute_ids(), weights=tf.ones_like(entries.weights)
    )


def _make_cells(step: Step, entries: Entries) -> Entries:
    roles = tf.gather(step.column_counts, entries.rows) + int(Role.COLUMN)
    return entries._replace(roles=roles, depths=tf.zeros_like(roles))
