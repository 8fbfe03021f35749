"""Finds entities by name, by alias, or by a part of their name."""

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import expand_ranges, search_sorted
from tfkg.ops.stored_array import StoredArray
from tfkg.ops.strings import fold_strings, hash_strings
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.words import SPACING

MAX_PARTIAL_MATCHES = 50
"""A part that more names share than this refers to none of them."""
_PARTIAL_SALT = 0x5BD1E995
_CHUNK_SIZE = 200_000
_SHORT_NAME = r"[^\d ]{2,}(?: [^\d ]+){1,4}"
_PARTS = (r"^(\S+) .*$", r"^.* (\S{3,})$", r"^(\S+) .+( \S+)$")
"""The first word of a name, its last word, and the two together."""


class NameIndex:
    """Maps a name's key to its entities. A key is the hash of the folded name without spaces."""

    def __init__(self, index: GraphIndex) -> None:
        graph = index.graph
        has_facts = (
            np.diff(index.slots.get_key_range(np.arange(len(graph.entities))), axis=0)[0] > 0
        )
        owners = np.array([*range(len(graph.entities)), *(each for each, _ in graph.aliases)], int)
        names = tf.concat([index.names(), [alias for _, alias in graph.aliases]], 0)
        is_text = np.isnan(index.numbers().numpy())[owners]
        chunks = [
            _list_keys(names[start : start + _CHUNK_SIZE], is_text[start : start + _CHUNK_SIZE])
            + [0, start, 0]
            for start in range(0, len(owners), _CHUNK_SIZE)
        ]
        keys, name_ids, tiers = np.concatenate(chunks).T
        entities = owners[name_ids]
        # A name without its punctuation gives way to a whole name: "C" must not find "C++".
        is_kept = has_facts[entities]
        is_kept[tiers == 1] &= ~np.isin(keys[tiers == 1], keys[tiers == 0])
        order = np.flatnonzero(is_kept)
        order = order[np.lexsort([entities[order], keys[order]])]
        is_new = (np.diff(keys[order], prepend=-1) != 0) | (
            np.diff(entities[order], prepend=-1) != 0
        )
        keys, entities, tiers = (each[order[is_new]] for each in (keys, entities, tiers))
        keys, starts, counts = np.unique(keys, return_index=True, return_counts=True)
        counts[(tiers[starts] == 2) & (counts > MAX_PARTIAL_MATCHES)] = 0
        # A sentinel key without entities keeps every search in range.
        self._keys = StoredArray(np.append(keys, np.iinfo(np.int64).max))
        self._starts = StoredArray(np.append(starts, 0).astype(np.int32))
        self._counts = StoredArray(np.append(counts, 0).astype(np.int32))
        self._entities = StoredArray(entities.astype(np.int32))

    def find_names(self, spaceless: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For folded texts without spaces: the id of each as a whole name and as a part, or -1."""
        hashes = hash_strings(spaceless)
        keys = tf.stack([hashes, tf.bitwise.bitwise_xor(hashes, _PARTIAL_SALT)])
        ids = search_sorted(self._keys(), keys)
        is_found = (self._keys.gather(ids) == keys) & (self._counts.gather(ids) > 0)
        whole, partial = tf.unstack(tf.where(is_found, ids, -1), 2)
        return whole, partial

    def list_entities(self, name_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The entities of the vector `name_ids`, and for each its index into that vector."""
        starts = self._starts.gather(tf.maximum(name_ids, 0))
        counts = tf.where(name_ids >= 0, self._counts.gather(tf.maximum(name_ids, 0)), 0)
        indices, owners = expand_ranges(starts, starts + counts)
        return self._entities.gather(indices), owners


def remove_spacing(names: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(names, SPACING, "")


def _list_keys(names: tf.Tensor, is_text: np.ndarray) -> np.ndarray:
    """Rows of key, index into `names`, and tier: 0 whole, 1 without punctuation, 2 partial."""
    folded = tf.strings.strip(tf.strings.regex_replace(fold_strings(names), SPACING, " "))
    rows = []

    def add_keys(texts: tf.Tensor, indices: np.ndarray, tier: int) -> None:
        keys = hash_strings(remove_spacing(texts)).numpy() ^ (_PARTIAL_SALT if tier == 2 else 0)
        rows.append(np.stack([keys, indices, np.full_like(keys, tier)], 1))

    def select_matches(texts: tf.Tensor, pattern: str) -> tuple[tf.Tensor, np.ndarray]:
        indices = np.flatnonzero(tf.strings.regex_full_match(texts, pattern).numpy() & is_text)
        return tf.gather(texts, indices), indices

    add_keys(folded, np.arange(len(is_text)), 0)
    punctuated, indices = select_matches(folded, r".*[^\pL\pN ].*")
    add_keys(tf.strings.regex_replace(punctuated, r"[^\pL\pN]", ""), indices, 1)
    qualified, indices = select_matches(folded, r"[^(,]{3,}(?: \(.*\)|, [^,]*)")
    add_keys(tf.strings.regex_replace(qualified, r" \(.*\)$|, [^,]*$", ""), indices, 2)
    short, indices = select_matches(folded, _SHORT_NAME)
    for pattern in _PARTS:
        is_match = tf.strings.regex_full_match(short, pattern).numpy()
        rewrite = r"\1\2" if pattern == _PARTS[-1] else r"\1"
        parts = tf.strings.regex_replace(tf.boolean_mask(short, is_match), pattern, rewrite)
        add_keys(parts, indices[is_match], 2)
    return np.concatenate(rows)
