"""Turns questions into the network's features and the executor's operands, inside the graph."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfkg.ops.indexing import (
    count_by_row,
    enumerate_by_row,
    find_true_indices,
    gather_rows,
    sort_indices,
)
from tfkg.ops.statuses import apply_first_error, validate_strings
from tfkg.qa.execution.action_space import QuestionContext
from tfkg.qa.execution.entity_linker import (
    Candidates,
    concatenate_candidates,
    find_bracketed_words,
    find_candidates,
    pack_flags,
)
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.name_index import NameIndex
from tfkg.qa.execution.schema import NO_CLASS
from tfkg.qa.execution.stack import combine_hashes, find_groups, find_matches
from tfkg.qa.execution.step import Operands
from tfkg.qa.execution.words import MAX_BYTES, split_words
from tfkg.qa.network.layers import multiply_matrices
from tfkg.qa.network.schema_encoder import SchemaEncoder
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.actions import FIRST_RELATION, MAX_CONSTANT, MAX_VALUES
from tfkg.qa.program.features import (
    MAX_ITEMS,
    NAME_PIECES,
    WORD_PIECES,
    Features,
    ValueFlag,
    WordFlag,
)


class Reading(NamedTuple):
    statuses: tf.Tensor
    features: Features
    context: QuestionContext
    operands: Operands
    """The constants, then `MAX_VALUES` values for each question."""
    shares_items: bool
    """Whether the schema is small enough that every question has all of it."""

    def get_compact_features(self) -> Features:
        """`features`, with one row of those that all questions share."""
        if not self.shares_items:
            return self.features
        pieces, classes = self.features.item_pieces[:1], self.features.item_classes[:1]
        return self.features._replace(item_pieces=pieces, item_classes=classes)


class QuestionReader:
    def __init__(self, index: GraphIndex, vectors: WordVectors) -> None:
        self.index, self.vectors = index, vectors
        self.names = NameIndex(index)
        self._schema = SchemaEncoder(index, self.names, vectors)

    def read_chunk(self, questions: tf.Tensor) -> Reading:
        questions, statuses = validate_strings(questions, MAX_BYTES)
        words, row_count = split_words(questions), tf.size(questions)
        pieces = self.vectors.split_words(words.folded, WORD_PIECES)
        is_bracketed, has_several_pieces = find_bracketed_words(words), pieces[:, 1] > 0
        is_capitalized = tf.strings.regex_full_match(words.typed, r"\p{Lu}.*")
        word_flags = pack_flags(
            {
                WordFlag.IS_PRESENT: words.rows >= 0,
                WordFlag.IS_CAPITALIZED: is_capitalized & (words.positions > 0),
                WordFlag.HAS_DIGIT: tf.strings.regex_full_match(words.folded, r".*\d.*"),
                WordFlag.IS_BRACKETED: is_bracketed,
                WordFlag.HAS_SEVERAL_PIECES: has_several_pieces & ~is_bracketed,
            }
        )
        # A WordPiece vocabulary lists its words in order of frequency.
        ranks = tf.cast(pieces[:, 0], tf.float32) / len(self.vectors.table.pieces)
        rarities = tf.where(has_several_pieces, 1.0, tf.sqrt(ranks))
        pieces = tf.where(is_bracketed[:, None], 0, pieces)  # The words of a name mean nothing.
        # Equal words share their similarities. Padding, like a name's word, is distinct word 0.
        texts = tf.concat([[""], tf.where(is_bracketed, "", words.folded)], 0)
        word_ids, firsts = find_groups(texts)
        word_vectors = self.vectors.embed_phrases(
            tf.gather(tf.pad(pieces, [[1, 0], [0, 0]]), firsts)
        )
        word_ids = words.pad_rows(word_ids[1:])

        spans = find_candidates(
            self.index, self.names, words, is_bracketed, is_capitalized, rarities
        )
        values, value_pieces = _select_values(
            spans, *self._schema.propose_categories(word_vectors, word_ids), row_count
        )
        positions = enumerate_by_row(values.rows, row_count)
        slots, slot_count = values.rows * MAX_VALUES + positions, row_count * MAX_VALUES
        entities, owners, is_variant = self._resolve_names(values)
        entity_slots = tf.gather(slots, owners)
        items, value_relations, domains = self._link_relations(
            entities, entity_slots, is_variant, word_vectors, word_ids
        )

        def spread_values(columns: tf.Tensor) -> tf.Tensor:
            shape = tf.concat([[row_count, MAX_VALUES], tf.shape(columns)[1:]], 0)
            padded = tf.scatter_nd(tf.stack([values.rows, positions], 1), columns, shape)
            return tf.ensure_shape(padded, [None, MAX_VALUES, *columns.shape[1:]])

        value_flags, item_flags = spread_values(values.flags), self._schema.flags.gather(items)
        directed = 2 * items[..., None] + [0, 1]
        width = tf.reduce_max(tf.concat([positions + 1, [1]], 0))
        features = Features(
            words.pad_rows(pieces),
            words.pad_rows(word_flags),
            spread_values(tf.stack([values.firsts, values.firsts + values.lengths], 1))[:, :width],
            spread_values(value_pieces)[:, :width],
            value_flags[:, :width],
            value_relations[:, :width],
            self._schema.pieces.gather(items),
            item_flags,
            self.index.classes.gather(directed),
        )
        constants = np.arange(MAX_CONSTANT + 1)
        operand_slots = (slots + len(constants))[:, None]
        counts = count_by_row(entity_slots + len(constants), slot_count + len(constants))
        operands = Operands(
            tf.RaggedTensor.from_row_splits(
                entities, tf.pad(tf.cumsum(counts), [[1, 0]]), validate=False
            ),
            tf.tensor_scatter_nd_update(
                tf.pad(
                    tf.constant(constants, tf.float64), [[0, slot_count]], constant_values=np.nan
                ),
                operand_slots,
                values.numbers,
            ),
            tf.tensor_scatter_nd_update(
                tf.pad(tf.constant(constants.astype(str)), [[0, slot_count]], constant_values=""),
                operand_slots,
                values.texts,
            ),
        )
        context = QuestionContext.from_features(
            items, item_flags, value_flags, value_relations, domains
        )
        statuses = apply_first_error(statuses, (words.is_too_long, "too_long"))
        return Reading(statuses, features, context, operands, self._schema.item_count <= MAX_ITEMS)

    def compare_with_items(self, reading: Reading) -> tf.Tensor:
        """The cosine of each word and each item's name, `[row, word, item]`."""
        features, embed = reading.get_compact_features(), self.vectors.embed_phrases
        names = embed(features.item_pieces[..., :NAME_PIECES])
        return multiply_matrices(embed(features.word_pieces), names, True)

    def find_nearest_items(self, reading: Reading, count: int) -> tf.Tensor:
        """The names of the items most similar to a word of each question, `[row, item]`."""
        features, similarities = reading.features, self.compare_with_items(reading)
        scores = tf.reduce_max(similarities, 1) - tf.cast(features.item_flags == 0, tf.float32)
        nearest = tf.math.top_k(scores, min(count, self._schema.item_count)).indices
        items = tf.gather(reading.context.domains[:, FIRST_RELATION::2], nearest, batch_dims=1) // 2
        return self.index.item_names.gather(items)

    def _resolve_names(self, values: Candidates) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The entities of `values`, the index of each one's value, and whether it is a variant.

        Names that differ only in case are all tried. If the typed name has capitals and is one
        entity's exact name, the others are variants, which brackets then exclude.
        """
        entities, owners = self.names.list_entities(values.name_ids)
        is_exact = self.index.names.gather(entities) == tf.gather(values.texts, owners)
        has_exact = count_by_row(tf.where(is_exact, owners, -1), tf.size(values.rows)) > 0
        is_deliberate = has_exact & (tf.strings.lower(values.texts, "utf-8") != values.texts)
        is_variant = ~is_exact & tf.gather(is_deliberate, owners)
        is_bracketed = tf.bitwise.bitwise_and(values.flags, int(ValueFlag.IS_BRACKETED)) > 0
        is_kept = ~(is_variant & tf.gather(is_bracketed, owners))
        return gather_rows((entities, owners, is_variant), find_true_indices(is_kept))

    def _link_relations(
        self,
        entities: tf.Tensor,
        slots: tf.Tensor,
        is_variant: tf.Tensor,
        word_vectors: tf.Tensor,
        word_ids: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each question's items, `Features.value_relations`, and each value's domain or -1."""
        row_count, item_count = tf.shape(word_ids)[0], self._schema.item_count
        slot_count, directed_count = row_count * MAX_VALUES, 2 * item_count
        owners, relations, counts = self.index.memory.list_relations(entities)
        slots = tf.gather(slots, owners)
        rows = slots // MAX_VALUES
        is_linked = tf.scatter_nd(
            tf.stack([rows, relations // 2], 1), counts, [row_count, item_count]
        )
        items = self._schema.retrieve_items(
            word_vectors, word_ids, tf.cast(is_linked > 0, tf.float32)
        )

        levels = tf.minimum(counts, 1)
        counts = tf.where(tf.gather(is_variant, owners), 0, counts)
        most_facts = tf.gather(tf.math.unsorted_segment_max(counts, slots, slot_count), slots)
        levels = tf.where(2 * counts > most_facts, 2, levels)
        width = tf.shape(items)[1]
        row_items = tf.reshape(items + item_count * tf.range(row_count)[:, None], [-1])
        positions = find_matches(row_items, rows * item_count + relations // 2)
        cells = (slots * width + positions - rows * width) * 2 + relations % 2
        table = tf.math.unsorted_segment_max(
            levels, tf.where(positions < 0, -1, cells), slot_count * width * 2
        )
        # A value's domain is that of its relation with the most facts, if possible one in a class.
        has_class = self.index.classes.gather(relations) != NO_CLASS
        ranks = tf.minimum(counts, 1000) + tf.where(has_class & (counts > 0), 1000, 0)
        best = tf.math.unsorted_segment_max(ranks * directed_count + relations, slots, slot_count)
        return (
            items,
            tf.reshape(tf.maximum(table, 0), [row_count, MAX_VALUES, 2 * width]),
            tf.reshape(tf.where(best < 0, -1, best % directed_count), [row_count, MAX_VALUES]),
        )


def _select_values(
    spans: Candidates, categories: Candidates, category_pieces: tf.Tensor, row_count: tf.Tensor
) -> tuple[Candidates, tf.Tensor]:
    """Each row's best `MAX_VALUES` candidates and their pieces, sorted by row."""
    span_ids, category_ids = (
        combine_hashes(tf.cast(each.rows, tf.int64), each.name_ids) for each in (spans, categories)
    )
    distinct = find_groups(category_ids)[1]
    new = tf.gather(
        distinct, find_true_indices(find_matches(span_ids, tf.gather(category_ids, distinct)) < 0)
    )
    both = concatenate_candidates(spans, gather_rows(categories, new))
    pieces = tf.pad(tf.gather(category_pieces, new), [[tf.size(spans.rows), 0], [0, 0]])
    order = sort_indices(both.rows, -both.priorities)
    is_kept = enumerate_by_row(tf.gather(both.rows, order), row_count) < MAX_VALUES
    return gather_rows((both, pieces), tf.gather(order, find_true_indices(is_kept)))
