"""The graph as a key-value memory: (subject, relation) is a slot's key and the object its value."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import expand_ranges, search_sorted
from tfkg.ops.stored_array import StoredArray

NO_FACTS = np.zeros([0, 3], np.int32)


@dataclasses.dataclass(frozen=True)
class Slots:
    """Every fact in both directions, sorted by key, so that a key's slots are one range.

    Within a key, the stated facts precede the inferred ones, which only `guess` reads.
    """

    keys: np.ndarray
    """The distinct values of `entity * directed_count + directed relation`, ascending."""
    splits: np.ndarray
    """The first slot of each key, and then the number of slots."""
    stated_counts: np.ndarray
    values: np.ndarray
    directed_count: int

    @classmethod
    def from_facts(
        cls, facts: np.ndarray, item_count: int, inferred: np.ndarray = NO_FACTS
    ) -> Slots:
        triples = np.concatenate([facts, inferred])
        directed_count = 2 * item_count
        keys = triples[:, ::2].astype(np.int64) * directed_count
        keys += 2 * triples[:, 1:2] + np.arange(2, dtype=np.int32)
        keys = keys.ravel()
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        is_stated = order < 2 * len(facts)
        return cls(
            keys[starts],
            np.append(starts, len(keys)).astype(np.int32),
            np.add.reduceat(is_stated, starts, dtype=np.int32),
            triples[:, ::-2].ravel()[order].astype(np.int32),
            directed_count,
        )

    def list_stated_keys(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The entity, directed relation and fact count of each key that has stated facts."""
        is_stated = self.stated_counts > 0
        entities, relations = np.divmod(self.keys[is_stated], self.directed_count)
        return entities.astype(np.int32), relations.astype(np.int32), self.stated_counts[is_stated]

    def list_stated_objects(self, key_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each stated fact of those keys: its index into `key_indices`, and its object."""
        starts = self.splits[key_indices]
        slots, owners = expand_ranges(starts, starts + self.stated_counts[key_indices])
        return owners.numpy(), self.values[slots]

    def get_key_range(self, entities: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The range of indices into `keys` that each of `entities` is the subject of."""
        first = np.asarray(entities, np.int64) * self.directed_count
        return self.keys.searchsorted(first), self.keys.searchsorted(first + self.directed_count)


class Memory:
    """`Slots` inside the TensorFlow graph. A lookup is a binary search.

    Args:
        samples: Further lists of subjects, which `find_subjects` numbers after the relations.
    """

    def __init__(self, slots: Slots, samples: Sequence[np.ndarray]) -> None:
        self._directed_count = slots.directed_count
        # A sentinel key without slots keeps every search result in range.
        self._keys = StoredArray(np.append(slots.keys, np.iinfo(np.int64).max))
        self._splits = StoredArray(np.append(slots.splits, slots.splits[-1]))
        self._stated_counts = StoredArray(np.append(slots.stated_counts, np.int32(0)))
        self._values = StoredArray(slots.values)
        entities, relations, _ = slots.list_stated_keys()
        subjects = entities[np.argsort(relations, kind="stable")]
        self._subjects = StoredArray(np.concatenate([subjects, *samples]))
        counts = [0, *np.bincount(relations, minlength=slots.directed_count), *map(len, samples)]
        self._subject_splits = StoredArray(np.cumsum(counts, dtype=np.int32))

    def find_slots(
        self, entities: tf.Tensor, relations: tf.Tensor, use_inferred: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The first slot and the slot count of each key (entity, directed relation)."""
        keys = tf.cast(entities, tf.int64) * self._directed_count + tf.cast(relations, tf.int64)
        indices = search_sorted(self._keys(), keys)
        starts = self._splits.gather(indices)
        counts = tf.where(
            use_inferred,
            self._splits.gather(indices + 1) - starts,
            self._stated_counts.gather(indices),
        )
        return starts, tf.where(self._keys.gather(indices) == keys, counts, 0)

    @staticmethod
    def attend_slots(starts: tf.Tensor, counts: tf.Tensor) -> tf.RaggedTensor:
        """The attention over the memory: the slots that each key attends to, `[key, slot]`."""
        slots, keys = expand_ranges(starts, starts + counts)
        return tf.RaggedTensor.from_value_rowids(slots, keys, tf.size(starts), validate=False)

    def get_values(self, slots: tf.Tensor) -> tf.Tensor:
        return self._values.gather(slots)

    def find_subjects(self, relations: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For `get_subjects`: the first index and the count of each directed relation's."""
        starts = self._subject_splits.gather(relations)
        return starts, self._subject_splits.gather(relations + 1) - starts

    def get_subjects(self, indices: tf.Tensor) -> tf.Tensor:
        return self._subjects.gather(indices)

    def list_relations(self, entities: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each key of `entities`: its index into them, its relation and its fact count."""
        first = tf.cast(entities, tf.int64) * self._directed_count
        bounds = search_sorted(self._keys(), tf.stack([first, first + self._directed_count]))
        indices, owners = expand_ranges(bounds[0], bounds[1])
        relations = tf.cast(self._keys.gather(indices) % self._directed_count, tf.int32)
        return owners, relations, self._stated_counts.gather(indices)

    def get_facts(self, slots: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The subject, item and object of each slot, as the graph's file states them."""
        keys = self._keys.gather(search_sorted(self._splits(), slots, "right") - 1)
        entities = tf.cast(keys // self._directed_count, tf.int32)
        relations, values = tf.cast(keys % self._directed_count, tf.int32), self.get_values(slots)
        is_inverse = relations % 2 == 1
        subjects = tf.where(is_inverse, values, entities)
        return subjects, relations // 2, tf.where(is_inverse, entities, values)
