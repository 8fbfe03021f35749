"""A graph with the indices that the linker and the executor need. No weight depends on it."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfkg.errors import UserError
from tfkg.ops.indexing import search_sorted
from tfkg.ops.stored_array import StoredArray
from tfkg.ops.strings import fold_strings, hash_strings
from tfkg.qa.execution import literals
from tfkg.qa.execution.column_statistics import ColumnStatistics
from tfkg.qa.execution.learned_types import LearnedType
from tfkg.qa.execution.memory import NO_FACTS, Memory, Slots
from tfkg.qa.execution.schema import NO_CLASS, infer_schema
from tfkg.qa.execution.stack import NO_ENTITY, YES
from tfkg.qa.program.features import Fit
from tfkg.text.database import TYPE_RELATION
from tfkg.text.graphs import Graph

MAX_RELATIONS = 10_000
MAX_TYPES = 2_000
"""Only this many types, those with the most entities, are schema items."""


class GraphIndex:
    """
    Args:
        graph: The graph to answer from.
        inferred: Facts in the ids of `graph` that it does not state. Only `guess` reads them.
        learned_types: Further types, which become the last items.
    """

    def __init__(
        self,
        graph: Graph,
        inferred: np.ndarray = NO_FACTS,
        learned_types: Sequence[LearnedType] = (),
    ) -> None:
        if len(graph.relations) > MAX_RELATIONS:
            raise UserError(
                f"the graph has more than {MAX_RELATIONS:,} relations; "
                "are its columns subject, relation, object?"
            )
        self.graph = graph
        names = tf.constant(graph.entities, tf.string)
        self.date_order, numbers, is_date = _parse_names(names)
        facts, item_names, type_relation = _add_type_items(graph)
        for learned in learned_types:
            members = learned.list_members(graph, numbers)
            loops = np.stack([members, np.full_like(members, len(item_names)), members], 1)
            facts, item_names = np.concatenate([facts, loops]), [*item_names, learned.name]
        self.learned_types = list(learned_types)
        self.slots = Slots.from_facts(facts, len(item_names), inferred)
        self.schema = infer_schema(
            self.slots,
            item_names,
            len(graph.relations),
            numbers,
            is_date,
            graph.is_literal,
            type_relation,
        )
        self.statistics = ColumnStatistics(self.slots, self.schema, numbers, is_date)
        self.memory = Memory(self.slots, self.statistics.samples)
        self.names, self.item_names = StoredArray(names), StoredArray(tf.constant(item_names))
        self.numbers, self.is_date = StoredArray(numbers), StoredArray(is_date)
        self.name_hashes = StoredArray(hash_strings(names))
        self.alphabetical_ranks = StoredArray(_rank_alphabetically(names, np.isnan(numbers)))
        self.classes = StoredArray(self.schema.classes)
        self.is_ordered = StoredArray(self.schema.is_ordered)
        self._overlap_keys = StoredArray(self.schema.overlap_keys)
        self._overlap_fits = StoredArray(self.schema.overlap_fits)
        self._class_count = len(self.schema.path_lengths)
        self._class_fits = StoredArray(_build_class_fits(self.schema.path_lengths))
        self._first_hops = StoredArray(self.schema.first_hops.ravel())

    def get_names(self, entities: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        """The text of each entity, computed number or truth value."""
        indices = tf.where(entities == NO_ENTITY)
        texts = tf.where(
            entities >= 0,
            self.names.gather(tf.maximum(entities, 0)),
            tf.where(entities == YES, "yes", "no"),
        )
        computed = literals.format_numbers(tf.gather_nd(numbers, indices))
        return tf.tensor_scatter_nd_update(texts, indices, computed)

    def get_fits(self, domains: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        """`Schema.get_fit` for tensors that broadcast together."""
        keys = tf.cast(domains * self.slots.directed_count + relations, tf.int64)
        indices = search_sorted(self._overlap_keys(), keys)
        return tf.where(
            self._overlap_keys.gather(indices) == keys,
            self._overlap_fits.gather(indices),
            self._class_fits.gather(self._pair_classes(domains, relations)),
        )

    def get_first_hops(self, domains: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        """The first hop of the implicit path from each of `domains` to each of `relations`."""
        return self._first_hops.gather(self._pair_classes(domains, relations))

    def _pair_classes(self, domains: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        return self.classes.gather(domains) * self._class_count + self.classes.gather(relations)


def _parse_names(names: tf.Tensor) -> tuple[literals.DateOrder, np.ndarray, np.ndarray]:
    """The graph's date order, and each entity's number and whether it is a date."""
    numbers, is_date = np.full(len(names), np.nan), np.zeros(len(names), bool)
    may_be_literal = tf.strings.regex_full_match(names, literals.LITERAL_SHAPE).numpy()
    texts = tf.boolean_mask(names, may_be_literal)
    date_order = literals.detect_date_order(texts)
    numbers[may_be_literal], is_date[may_be_literal] = literals.parse_literals(texts, date_order)
    return date_order, numbers, is_date


def _add_type_items(graph: Graph) -> tuple[np.ndarray, list[str], int | None]:
    """The facts with a self-loop for each type of an entity, the item names, and `type`'s index.

    Where the types are tables, `type` itself keeps no facts, because the relations' names state it.
    """
    if TYPE_RELATION not in graph.relations:
        return graph.facts, graph.relations, None
    type_relation = graph.relations.index(TYPE_RELATION)
    is_typing = graph.facts[:, 1] == type_relation
    subjects, _, objects = graph.facts[is_typing].T
    types, inverse, counts = np.unique(objects, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    ranks = np.argsort(order).astype(np.int32)[inverse]
    loops = np.stack([subjects, ranks + len(graph.relations), subjects], 1)[ranks < MAX_TYPES]
    names = [graph.entities[entity] for entity in types[order[:MAX_TYPES]]]
    prefixes = tuple(f"{name}." for name in names)
    are_tables = all(name == TYPE_RELATION or name.startswith(prefixes) for name in graph.relations)
    facts = graph.facts[~is_typing] if are_tables else graph.facts
    return np.concatenate([facts, loops]), [*graph.relations, *names], type_relation


def _rank_alphabetically(names: tf.Tensor, is_text: np.ndarray) -> np.ndarray:
    texts = fold_strings(tf.boolean_mask(names, is_text)).numpy().tolist()
    ranks = np.zeros(len(is_text), np.int32)
    ranks[np.flatnonzero(is_text)[sorted(range(len(texts)), key=texts.__getitem__)]] = range(
        len(texts)
    )
    return ranks


def _build_class_fits(path_lengths: np.ndarray) -> np.ndarray:
    """The flattened `Fit` of each pair of classes, for domains that share no entity."""
    fits = np.where(path_lengths > 0, Fit.PATH + path_lengths - 1, Fit.NONE).astype(np.int32)
    np.fill_diagonal(fits, Fit.DISJOINT)
    fits[NO_CLASS, NO_CLASS] = Fit.NONE
    return fits.ravel()
