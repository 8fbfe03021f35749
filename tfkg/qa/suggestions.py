"""The lists that the `guess` and `names` signatures return.

Each function gives flat texts, scores, positions within the row, and rows.
"""

import tensorflow as tf

from tfkg.ops.indexing import enumerate_by_row, find_true_indices, gather_rows
from tfkg.ops.statuses import OK
from tfkg.qa.answering import Choice
from tfkg.qa.execution import results
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network.link_predictor import LinkPredictor
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.program.modules import Module

GUESS_COUNT, NAME_COUNT, MATCH_COUNT, RELATION_COUNT = 10, 3, 10, 3


def list_guesses(
    index: GraphIndex,
    predictor: LinkPredictor,
    choice: Choice,
    answers: results.Answers,
    is_ok: tf.Tensor,
) -> tuple:
    """What the layout reaches scores above 0.5. The link predictor's entities score below,
    and are added only for a plain chain of hops."""
    row_count = tf.size(is_ok)
    modules, arguments = (each.to_tensor(int(Module.VAL_DESC)) for each in choice.programs)
    modules, arguments = (tf.pad(each, [[0, 0], [0, 1]]) for each in (modules, arguments))
    chain_modules = [Module.VAL_DESC, Module.KEY_FILTER, Module.DROP_TOPIC]
    is_plain = tf.reduce_any(modules[:, 1:, None] == list(map(int, chain_modules)), -1)
    is_chain = tf.reduce_all(is_plain, 1) & (modules[:, 0] == int(Module.KEY_FIND))
    topics, topic_rows = choice.reading.operands.list_entities(
        tf.where(is_chain, arguments[:, 0], 0)
    )
    is_hop = (modules == int(Module.KEY_FILTER)) & (arguments < 2 * index.schema.relation_count)
    entities, probabilities = predictor.predict_objects(
        topics, topic_rows, tf.where(is_hop & is_chain[:, None], arguments, -1)
    )

    kept = find_true_indices(answers.positions < GUESS_COUNT)
    cells = tf.gather(tf.stack([answers.rows, answers.positions], 1), kept)
    shape = [row_count, GUESS_COUNT]
    reached = tf.tensor_scatter_nd_update(tf.fill(shape, ""), cells, tf.gather(answers.texts, kept))
    reached_scores = tf.scatter_nd(cells, (1 + tf.gather(answers.scores, kept)) / 2, shape)
    names = index.names.gather(entities)
    topic_ids = tf.math.unsorted_segment_min(topics, topic_rows, row_count)
    is_stale = tf.reduce_any(names[:, :, None] == reached[:, None], -1) | (
        entities == topic_ids[:, None]
    )
    scores = tf.concat([reached_scores, tf.where(is_stale, 0.0, probabilities / 2)], 1)
    scores, order = tf.math.top_k(scores * tf.cast(is_ok, tf.float32)[:, None], GUESS_COUNT)
    texts = tf.gather(tf.concat([reached, names], 1), order, batch_dims=1)
    cells = tf.cast(tf.where(scores > 0), tf.int32)
    return tf.gather_nd(texts, cells), tf.gather_nd(scores, cells), cells[:, 1], cells[:, 0]


def list_names(reader: QuestionReader, choice: Choice, statuses: tf.Tensor) -> tuple:
    """Known names, unknown names, matches and relations, in consecutive ranges of positions."""
    uses, row_count = choice.names, tf.size(statuses)
    match_uses = uses.matches.value_rowids()
    is_ambiguous = tf.gather(uses.matches.row_lengths() > 1, match_uses)
    relations = reader.find_nearest_items(choice.reading, RELATION_COUNT)
    is_unsure = tf.repeat(statuses == "unsure", tf.shape(relations)[1])
    relation_rows = tf.repeat(tf.range(row_count), tf.shape(relations)[1])
    parts = [
        (uses.texts, uses.rows, uses.is_known, NAME_COUNT),
        (uses.texts, uses.rows, ~uses.is_known, NAME_COUNT),
        (uses.matches.values, tf.gather(uses.rows, match_uses), is_ambiguous, MATCH_COUNT),
        (tf.reshape(relations, [-1]), relation_rows, is_unsure, RELATION_COUNT),
    ]
    columns, offset = [], 0
    for all_texts, all_rows, mask, width in parts:
        is_read = tf.gather(choice.reading.statuses == OK, all_rows)
        texts, rows = gather_rows((all_texts, all_rows), find_true_indices(mask & is_read))
        positions = enumerate_by_row(rows, row_count)
        columns.append(
            gather_rows((texts, positions + offset, rows), find_true_indices(positions < width))
        )
        offset += width
    texts, positions, rows = (tf.concat(each, 0) for each in zip(*columns, strict=True))
    return texts, tf.zeros_like(positions, tf.float32), positions, rows
