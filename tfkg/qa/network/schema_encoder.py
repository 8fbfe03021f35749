"""Describes a graph's schema items and common values, and retrieves those near a question."""

import re

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import find_true_indices, gather_rows
from tfkg.ops.stored_array import StoredArray
from tfkg.ops.strings import fold_strings
from tfkg.qa.execution.entity_linker import Candidates, pack_flags
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.name_index import NameIndex, remove_spacing
from tfkg.qa.execution.schema import NO_CLASS
from tfkg.qa.network.layers import multiply_matrices
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.features import (
    MAX_ITEMS,
    NAME_PIECES,
    OWNER_PIECES,
    WORD_PIECES,
    ItemFlag,
    ValueFlag,
)

MAX_CATEGORIES = 1000
MAX_CATEGORIES_PER_RELATION = 100
MAX_FLAG_VALUES = 3
"""The values of a relation with at most this many, such as F and M, need no similar word."""
MAX_CATEGORY_LENGTH = 30
PROPOSED_CATEGORIES = 7
MIN_SIMILARITY, HIGH_SIMILARITY = 0.45, 0.65
_QUALIFIED_NAME = re.compile(r"(?:.*(?:\.|/|__))?(.+?)(?:\.|/|__)(.+)")


class SchemaEncoder:
    def __init__(self, index: GraphIndex, names: NameIndex, vectors: WordVectors) -> None:
        schema = index.schema
        self.item_count = len(schema.names)
        own_names, owner_names = zip(*map(_split_name, schema.names), strict=True)
        own = vectors.split_names(own_names, NAME_PIECES)
        owners = vectors.split_names(_fill_owner_names(index, owner_names), OWNER_PIECES)
        flags = _describe_items(index)
        self.pieces = StoredArray(np.concatenate([own, owners], 1))
        self.flags = StoredArray(flags)
        name_vectors = vectors.embed_phrases(own)
        if self.item_count > MAX_ITEMS:
            self._name_vectors = StoredArray(name_vectors)
            self._owner_vectors = StoredArray(vectors.embed_phrases(owners))
            is_link = (flags & (ItemFlag.IS_TYPE | ItemFlag.HAS_ENTITIES)) > 0
            self._priors = StoredArray(np.float32(0.15 * is_link - 9 * (flags == 0)))

        entities, items, is_flag = _list_categories(index)
        texts = index.names.gather(entities)
        pieces = vectors.split_names([index.graph.entities[each] for each in entities], WORD_PIECES)
        self._category_count = len(entities)
        self._category_texts, self._category_pieces = StoredArray(texts), StoredArray(pieces)
        self._category_names = StoredArray(names.find_names(remove_spacing(fold_strings(texts)))[0])
        self._category_numbers = StoredArray(index.numbers.gather(entities))
        self._category_vectors = StoredArray(vectors.embed_phrases(pieces))
        self._flag_count = flag_count = np.flatnonzero(is_flag).max(initial=0) + 1
        flag_vectors = tf.gather(name_vectors, items) * is_flag[:, None]
        self._flag_vectors = StoredArray(flag_vectors[:flag_count])
        self._flag_priors = StoredArray(np.float32(is_flag) * MIN_SIMILARITY)

    def retrieve_items(
        self, word_vectors: tf.Tensor, word_ids: tf.Tensor, is_linked: tf.Tensor
    ) -> tf.Tensor:
        """At most `MAX_ITEMS` items for each question, `[batch, item]`, ascending.

        Args:
            word_vectors, word_ids: As in `propose_categories`.
            is_linked: Whether a value in the question has each item, `[batch, schema item]`.
        """
        if self.item_count <= MAX_ITEMS:
            return tf.tile(tf.range(self.item_count)[None], [tf.shape(word_ids)[0], 1])
        names, owners = self._name_vectors(), self._owner_vectors()
        questions = tf.math.l2_normalize(tf.reduce_sum(tf.gather(word_vectors, word_ids), 1), -1)
        scores = (
            _pool_words(multiply_matrices(word_vectors, names, True), word_ids)
            + multiply_matrices(questions, names, True)
            + 0.5 * _pool_words(multiply_matrices(word_vectors, owners, True), word_ids)
            + 0.5 * is_linked
            + self._priors()
        )
        return tf.sort(tf.math.top_k(scores, MAX_ITEMS).indices)

    def propose_categories(
        self, word_vectors: tf.Tensor, word_ids: tf.Tensor
    ) -> tuple[Candidates, tf.Tensor]:
        """Common values that a question may mean without typing them, as "comedies" means Comedy.

        Args:
            word_vectors: The batch's distinct words, `[distinct word, width]`. The first is zero.
            word_ids: Indices into `word_vectors`, `[batch, word]`, padded with 0.

        Returns:
            The candidates, and their pieces `[candidate, WORD_PIECES]`.
        """
        similarities = multiply_matrices(word_vectors, self._category_vectors(), True)
        best = _pool_words(similarities, word_ids)
        relevance = _pool_words(
            multiply_matrices(word_vectors, self._flag_vectors(), True), word_ids
        )
        relevance = tf.pad(relevance, [[0, 0], [0, self._category_count - self._flag_count]])
        scores = tf.maximum(best, self._flag_priors() + 0.2 * (relevance + best))
        count = min(PROPOSED_CATEGORIES, self._category_count)
        scores, categories = (tf.reshape(each, [-1]) for each in tf.math.top_k(scores, count))
        kept = find_true_indices(scores >= MIN_SIMILARITY)
        rows, (scores, categories) = kept // count, gather_rows((scores, categories), kept)
        cells = tf.gather(word_ids, rows) * self._category_count + categories[:, None]
        similarities = tf.gather(tf.reshape(similarities, [-1]), cells)
        best = tf.reduce_max(similarities, 1)
        is_similar = best >= MIN_SIMILARITY
        flags = pack_flags(
            {ValueFlag.IS_SIMILAR: is_similar, ValueFlag.IS_VERY_SIMILAR: best >= HIGH_SIMILARITY}
        )
        candidates = Candidates(
            rows,
            tf.argmax(similarities, 1, tf.int32),
            tf.cast(is_similar, tf.int32),
            self._category_texts.gather(categories),
            self._category_names.gather(categories),
            self._category_numbers.gather(categories),
            flags + int(ValueFlag.IS_PRESENT | ValueFlag.IS_CATEGORY),
            2 * scores,
        )
        return candidates, self._category_pieces.gather(categories)


def _pool_words(scores: tf.Tensor, word_ids: tf.Tensor) -> tf.Tensor:
    """From `[distinct word, column]` to the maximum over each question, `[batch, column]`."""
    return tf.reduce_max(tf.gather(scores, tf.transpose(word_ids)), 0)


def _split_name(name: str) -> tuple[str, str]:
    """The last component of a name such as `film.genre`, and the one before it or ""."""
    match = _QUALIFIED_NAME.fullmatch(name.strip("_"))
    return (match[2], match[1]) if match else (name, "")


def _fill_owner_names(index: GraphIndex, owner_names: tuple[str, ...]) -> list[str]:
    """Gives a relation without a qualifier the name of the type that fits its subjects best."""
    schema, count = index.schema, index.slots.directed_count
    domains, others = np.divmod(schema.overlap_keys[:-1], count)
    is_typed = (domains % 2 == 0) & (others >= 2 * schema.relation_count)
    is_typed &= schema.overlap_fits[:-1] == schema.overlap_fits.max()
    # Types are in order of size, so the last one that covers the subjects is the most specific.
    types = dict(zip(domains[is_typed] // 2, others[is_typed] // 2, strict=True))
    return [
        name
        or (schema.names[types[item]] if item in types and item < schema.relation_count else "")
        for item, name in enumerate(owner_names)
    ]


def _describe_items(index: GraphIndex) -> np.ndarray:
    schema = index.schema
    entities, relations, _ = index.slots.list_stated_keys()
    numbers = index.numbers().numpy()[entities]
    is_year = (numbers >= 1000) & (numbers <= 2200) & (np.floor(numbers) == numbers)
    year_counts = np.bincount(relations, is_year, len(schema.classes))
    sizes, classes = schema.domain_sizes, schema.classes
    is_functional = schema.fact_counts <= 1.02 * sizes
    is_relation = np.arange(len(schema.names)) < schema.relation_count
    properties = {
        ItemFlag.HAS_NUMBERS: schema.is_number[1::2],
        ItemFlag.HAS_YEARS: (year_counts > 0.9 * sizes)[1::2],
        ItemFlag.HAS_DATES: schema.is_date[1::2],
        ItemFlag.HAS_ENTITIES: classes[1::2] != NO_CLASS,
        ItemFlag.JOINS_ONE_CLASS: (classes[::2] == classes[1::2]) & (classes[::2] != NO_CLASS),
        ItemFlag.HAS_ONE_OBJECT: is_functional[::2],
        ItemFlag.HAS_ONE_SUBJECT: is_functional[1::2],
        ItemFlag.HAS_FEW_OBJECTS: sizes[1::2] <= MAX_FLAG_VALUES,
    }
    flags = sum(int(flag) * holds for flag, holds in properties.items())
    flags = np.where(is_relation, flags, int(ItemFlag.IS_TYPE)) + int(ItemFlag.IS_PRESENT)
    return np.where(sizes[::2] > 0, flags, 0).astype(np.int32)


def _list_categories(index: GraphIndex) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The objects of the relations with the fewest: entity, item, and whether it is a flag value.

    The last entry is entity 0 as padding, so that the list is never empty.
    """
    schema = index.schema
    entities, relations, _ = index.slots.list_stated_keys()
    sizes = schema.domain_sizes[relations]
    is_flag = (sizes <= MAX_FLAG_VALUES) & (schema.fact_counts[relations] > sizes)
    is_category = (sizes <= MAX_CATEGORIES_PER_RELATION) & ~schema.is_ordered[relations]
    is_category |= is_flag & np.isin(index.numbers().numpy()[entities], [0, 1])
    is_category &= (relations % 2 == 1) & (relations < 2 * schema.relation_count)
    order = np.flatnonzero(is_category)[np.argsort(sizes[is_category], kind="stable")]
    order = order[np.sort(np.unique(entities[order], return_index=True)[1])]
    order = [
        each for each in order if len(index.graph.entities[entities[each]]) <= MAX_CATEGORY_LENGTH
    ]
    order = order[:MAX_CATEGORIES]
    return (
        np.append(entities[order], 0),
        np.append(relations[order] // 2, 0),
        np.append(is_flag[order], False),
    )
