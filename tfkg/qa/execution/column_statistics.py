"""Precomputed statistics that let an aggregate over a whole large column skip most of its facts.

A summarised `KEY_ALL` pushes only a sample of the subjects: enough for the evidence, and those with
the least and the greatest value. The aggregate then adds the stored remainder.
"""

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import search_sorted
from tfkg.ops.stored_array import StoredArray
from tfkg.qa.execution.memory import Slots
from tfkg.qa.execution.schema import Schema
from tfkg.qa.execution.stack import MAX_AGGREGATED_EVIDENCE
from tfkg.qa.program.modules import Module

MIN_SUMMARIZED_SUBJECTS = 20_000


class ColumnStatistics:
    """Summary 0 is empty. Each other one counts a domain, or aggregates a relation's objects.

    Attributes:
        samples: The sampled subjects of each summary.
        remainders: `[summary, 2]`: the count and the sum of what the sample leaves out.
    """

    def __init__(
        self, slots: Slots, schema: Schema, numbers: np.ndarray, is_date: np.ndarray
    ) -> None:
        self._directed_count = count = slots.directed_count
        self.samples, remainders, summary_ids = [np.zeros(0, np.int32)], [(0.0, 0.0)], {}
        relations = np.where(slots.stated_counts > 0, slots.keys % count, count).astype(np.int16)
        sources, targets = np.divmod(schema.covering_keys, count)
        for relation in np.flatnonzero(schema.domain_sizes >= MIN_SUMMARIZED_SUBJECTS).tolist():
            keys = np.flatnonzero(relations == relation)
            subjects = (slots.keys[keys] // count).astype(np.int32)
            summary_ids[relation * (count + 1) + count] = len(self.samples)
            self.samples.append(subjects[:MAX_AGGREGATED_EVIDENCE])
            remainders.append((len(subjects) - len(self.samples[-1]), 0.0))
            if not schema.is_ordered[relation ^ 1]:
                continue
            owners, objects = slots.list_stated_objects(keys)
            values = numbers[objects]
            is_sampled = np.arange(len(subjects)) < MAX_AGGREGATED_EVIDENCE
            is_sampled[owners[[np.nanargmin(values), np.nanargmax(values)]]] = True
            rest = values[~is_sampled[owners] & np.isfinite(values) & ~is_date[objects]]
            for source in sources[targets == relation].tolist():
                summary_ids[source * (count + 1) + relation] = len(self.samples)
            self.samples.append(subjects[is_sampled])
            remainders.append((len(rest), rest.sum()))
        self._is_empty = not summary_ids
        summary_ids[np.iinfo(np.int64).max] = 0  # The sentinel keeps every search in range.
        sorted_keys, ids = np.array(sorted(summary_ids.items())).T
        self._keys, self._ids = StoredArray(sorted_keys), StoredArray(ids.astype(np.int32))
        self.remainders = StoredArray(np.array(remainders, np.float64))

    def apply_summaries(
        self, modules: tf.Tensor, arguments: tf.Tensor, use_inferred: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Finds `KEY_ALL COUNT`, and `KEY_ALL KEY_FILTER` before a sum, a mean or an extreme, where
        the first set has every subject of the relation.

        Returns:
            The arguments, in which such a `KEY_ALL` names its sample for `Memory.find_subjects`,
            and the summary that each step's aggregate must add.
        """
        if self._is_empty:
            return arguments, tf.zeros_like(arguments)
        count, padded = self._directed_count, tf.pad(modules, [[0, 2]])
        is_count = padded[1:-1] == int(Module.COUNT)
        is_scan = (padded[2:] >= int(Module.SUM)) & (padded[2:] <= int(Module.MAX))
        is_scan &= padded[1:-1] == int(Module.KEY_FILTER)
        relations = tf.where(is_count, count, tf.roll(arguments, -1, 0))
        keys = tf.cast(arguments, tf.int64) * (count + 1) + tf.cast(relations, tf.int64)
        indices = search_sorted(self._keys(), keys)
        is_found = (self._keys.gather(indices) == keys) & (modules == int(Module.KEY_ALL))
        is_found &= (is_count | is_scan) & ~use_inferred
        ids = tf.where(is_found, self._ids.gather(indices), 0)
        counted = tf.where(is_count, ids, 0)
        return (
            tf.where(ids > 0, count + ids, arguments),
            tf.roll(counted, 1, 0) + tf.roll(ids - counted, 2, 0),
        )
