"""Maps strings to ids and back, inside the graph."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import search_sorted
from tfkg.ops.stored_array import StoredArray
from tfkg.ops.strings import hash_strings


class Vocabulary:
    """A list of distinct strings. Lookup is a binary search of their hashes, so that an export
    has no table to fill when it loads.

    >>> Vocabulary(["a", "b"]).lookup_ids(tf.constant(["b", "z"])).numpy()
    array([ 1, -1], dtype=int32)
    """

    def __init__(self, words: Sequence[str]) -> None:
        strings = tf.constant([*words, ""], tf.string)
        hashes = np.append(hash_strings(strings[:-1]).numpy(), 2**63 - 1)
        order = np.argsort(hashes, kind="stable").astype(np.int32)
        self._size = len(words)
        self._words = StoredArray(strings)
        self._hashes = StoredArray(hashes[order])
        self._order = StoredArray(order)

    def __len__(self) -> int:
        return self._size

    def lookup_ids(self, strings: tf.Tensor | tf.RaggedTensor) -> tf.Tensor | tf.RaggedTensor:
        """Each string's int32 id, or -1."""
        if isinstance(strings, tf.RaggedTensor):
            return strings.with_flat_values(self.lookup_ids(strings.flat_values))
        ids = self._order.gather(search_sorted(self._hashes(), hash_strings(strings)))
        return tf.where((self._words.gather(ids) == strings) & (ids < self._size), ids, -1)

    def lookup_words(self, ids: tf.Tensor | tf.RaggedTensor) -> tf.Tensor | tf.RaggedTensor:
        """Each id's string; "" for a negative id."""
        if isinstance(ids, tf.RaggedTensor):
            return ids.with_flat_values(self.lookup_words(ids.flat_values))
        return self._words.gather(tf.where(ids < 0, tf.cast(self._size, ids.dtype), ids))
