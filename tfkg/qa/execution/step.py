"""What a module sees of one executor step, and what it returns."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import expand_groups, find_true_indices, gather_rows
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.stack import NO_ENTITY, Entries, Role
from tfkg.qa.program.modules import Module


class Operands(NamedTuple):
    """The values that the arguments of `KEY_FIND` and `VALUE` index."""

    entities: tf.RaggedTensor
    """`[value, entity]`."""
    numbers: tf.Tensor
    """`[value]`, NaN for a value that is no number or date."""
    texts: tf.Tensor

    def list_entities(self, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The entities of `values`, and for each its index into `values`."""
        indices, owners = expand_groups(self.entities.row_splits, values)
        return tf.gather(self.entities.values, indices), owners


class Update(NamedTuple):
    is_removed: tf.Tensor
    """`[entry]`. The executor also removes the sets that the module pops."""
    added: Entries
    exceeds_limit: tf.Tensor
    """`[row]`."""


@dataclasses.dataclass(frozen=True)
class Step:
    """Tensors other than `entries` are `[row]`. A module changes only the active rows."""

    index: GraphIndex
    operands: Operands
    max_facts: tf.Tensor
    use_inferred: tf.Tensor
    entries: Entries
    is_active: tf.Tensor
    modules: tf.Tensor
    arguments: tf.Tensor
    previous_arguments: tf.Tensor
    summaries: tf.Tensor
    """The summary in `ColumnStatistics` that an aggregate adds to its set."""
    topics: tf.Tensor
    """The value that the layout starts from, or -1."""
    depths: tf.Tensor
    """The depth of the top set, from 0."""
    is_relative: tf.Tensor
    """Whether the top holds one set for each member of its parent."""
    column_counts: tf.Tensor

    @property
    def row_count(self) -> tf.Tensor:
        return tf.size(self.is_active)

    @functools.cached_property
    def active_rows(self) -> tf.Tensor:
        return find_true_indices(self.is_active)

    def select_entries(self, distance: int, role: Role = Role.MEMBER) -> tuple[tf.Tensor, Entries]:
        """The mask and the entries of the active rows' sets at `distance` beneath the top."""
        depths = tf.where(self.is_active, self.depths - distance, -1)
        mask = self.entries.depths == tf.gather(depths, self.entries.rows)
        mask &= self.entries.roles == int(role)
        return mask, gather_rows(self.entries, find_true_indices(mask))

    def is_running(self, rows: tf.Tensor, *modules: Module) -> tf.Tensor:
        """Whether each of `rows` runs one of `modules`."""
        return tf.gather(tf.gather(np.isin(list(Module), modules), self.modules), rows)

    def push_entries(self, rows: tf.Tensor, entities: tf.Tensor, numbers: tf.Tensor) -> Entries:
        return Entries.from_members(rows, tf.gather(self.depths, rows) + 1, entities, numbers)

    def create_placeholders(self) -> Entries:
        """One entry without a value in each active row's top set."""
        rows = self.active_rows
        numbers = tf.fill(tf.shape(rows), tf.constant(np.nan, tf.float64))
        entities = tf.fill(tf.shape(rows), NO_ENTITY)
        return Entries.from_members(rows, tf.gather(self.depths, rows), entities, numbers)

    def apply_limit(self, rows: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`counts`, with zeros in the rows whose total passes `max_facts`, and those rows."""
        exceeds_limit = tf.math.unsorted_segment_sum(counts, rows, self.row_count) > self.max_facts
        return tf.where(tf.gather(exceeds_limit, rows), 0, counts), exceeds_limit

    def make_update(
        self,
        added: Entries,
        is_removed: tf.Tensor | None = None,
        exceeds_limit: tf.Tensor | None = None,
    ) -> Update:
        return Update(
            tf.zeros_like(self.entries.rows, tf.bool) if is_removed is None else is_removed,
            added,
            tf.zeros_like(self.is_active) if exceeds_limit is None else exceeds_limit,
        )


def filter_entries(entries: Entries, mask: tf.Tensor) -> Entries:
    return gather_rows(entries, find_true_indices(mask))


def assign_role(entries: Entries, role: Role) -> Entries:
    return entries._replace(roles=tf.fill(tf.shape(entries.roles), int(role)))
