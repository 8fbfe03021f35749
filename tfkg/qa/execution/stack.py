"""The stacks of a batch of layouts, held as one ragged pool of entries."""

import enum
from typing import NamedTuple

import tensorflow as tf

TRAIL_LENGTH = 8
"""The number of facts that an entry keeps as evidence."""
MAX_AGGREGATED_EVIDENCE = 100
"""The evidence of a count, sum or mean covers at most this many of its inputs."""
NO_ENTITY, NO, YES = -1, -2, -3
"""Entity ids of a computed number and of the two truth values."""

_HASH_MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64


class Role(enum.IntEnum):
    MEMBER = 0
    """A member of the set at its depth."""
    ALTERNATIVE = enum.auto()
    """A member of that set under an earlier alternative of the condition."""
    GROUP_MEMBER = enum.auto()
    """A member of the group that its key identifies."""
    AGGREGATED = enum.auto()
    """An input of the answer's aggregate, kept as evidence."""
    COLUMN = enum.auto()
    """`COLUMN + n` is a cell of output column n."""


class Entries(NamedTuple):
    """Each field is `[entry]`. The order of entries within one row never depends on other rows."""

    rows: tf.Tensor
    depths: tf.Tensor
    roles: tf.Tensor
    keys: tf.Tensor
    """Identifies the entry's set: a hash of its row, or the id of its entry in the parent set."""
    entities: tf.Tensor
    numbers: tf.Tensor
    """The float64 value of a number or a date, or NaN."""
    weights: tf.Tensor
    """The number of facts by which the last hop reached the entry."""
    ranks: tf.Tensor
    """The position that the last sort gave the entry or its source, or 0."""
    trails: tf.Tensor
    """The slots of the facts that led to the entry, `[entry, TRAIL_LENGTH]`, left-padded by -1."""

    @classmethod
    def from_members(
        cls, rows: tf.Tensor, depths: tf.Tensor, entities: tf.Tensor, numbers: tf.Tensor
    ) -> Entries:
        """Members of their rows' own sets."""
        zeros = tf.zeros_like(rows)
        trails = tf.fill([tf.size(rows), TRAIL_LENGTH], -1)
        return cls(
            rows, depths, zeros, hash_rows(rows), entities, numbers, zeros + 1, zeros, trails
        )

    def compute_ids(self) -> tf.Tensor:
        """A hash that is distinct for the members of the sets at one depth."""
        return combine_hashes(self.keys, self.entities)


def hash_rows(rows: tf.Tensor) -> tf.Tensor:
    return tf.cast(rows + 1, tf.int64) * _HASH_MULTIPLIER


def combine_hashes(hashes: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """A polynomial hash modulo 2^64."""
    return hashes * _HASH_MULTIPLIER + tf.cast(values, tf.int64)


def concatenate_entries(*parts: Entries) -> Entries:
    return Entries(*(tf.concat(columns, 0) for columns in zip(*parts, strict=True)))


def find_groups(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The index of each id among the distinct `ids`, and the first position of each of those."""
    distinct, groups = tf.unique(ids)
    return groups, tf.math.unsorted_segment_min(tf.range(tf.size(ids)), groups, tf.size(distinct))


def find_matches(ids: tf.Tensor, queries: tf.Tensor) -> tf.Tensor:
    """The first position of each of `queries` in `ids`, or -1."""
    groups, firsts = find_groups(tf.concat([ids, queries], 0))
    positions = tf.gather(firsts, groups[tf.size(ids) :])
    return tf.where(positions < tf.size(ids), positions, -1)
