"""Beam search over any step function, inside a graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.indexing import find_true_indices, gather_rows


class Beams(NamedTuple):
    """Hypotheses, sorted by row and then by descending score. A row has at most `beam_size`."""

    rows: tf.Tensor
    """The batch row of each hypothesis, `[hypothesis]`."""
    scores: tf.Tensor
    """The sum of its tokens' scores, `[hypothesis]`."""
    tokens: tf.Tensor
    """`[hypothesis, step]`, padded with the end token."""
    state: Any


def run_beam_search[State](
    score_tokens: Callable[[State, tf.Tensor], tuple[tf.Tensor, Any]],
    advance_state: Callable[[Any, tf.Tensor, tf.Tensor], State],
    initial_state: State,
    *,
    beam_size: int,
    max_steps: int | tf.Tensor,
    end_token: int,
    score_margin: float = -MASKED_LOGIT / 2,
    select_result: Callable[[State], Any] = lambda _: (),
) -> Beams:
    """Finds each row's best token sequences that end with `end_token` within `max_steps`.

    Only live hypotheses are kept, so a confident row costs one hypothesis and not `beam_size`.
    A row with no finished hypothesis is absent from the result.

    Args:
        score_tokens: From the state and `rows` `[hypothesis]`, to the score of each next token
            `[hypothesis, token]` (`MASKED_LOGIT` excludes one) and a nested structure of
            intermediate tensors whose first axis is the hypothesis.
        advance_state: From that structure's selected hypotheses, their tokens and their `rows`,
            to their next state.
        initial_state: A nested structure of tensors whose first axis is the batch row.
        score_margin: A hypothesis this far below its row's best is pruned.
        select_result: The part of its state, after `end_token`, that a finished hypothesis keeps.
    """
    row_count = tf.shape(tf.nest.flatten(initial_state)[0])[0]

    def finish_beams(beams: Beams, indices: tf.Tensor) -> Beams:
        return gather_rows(beams._replace(state=select_result(beams.state)), indices)

    def extend_beams(live: Beams, finished: Beams) -> tuple[Beams, Beams]:
        token_scores, intermediates = score_tokens(live.state, live.rows)
        width = tf.minimum(beam_size, tf.shape(token_scores)[1])
        top_scores, top_tokens = tf.math.top_k(token_scores, width)
        parents = tf.range(tf.size(top_tokens)) // width
        # Finished hypotheses compete with the extensions for their row's beam.
        rows = tf.concat([tf.gather(live.rows, parents), finished.rows], 0)
        scores = tf.concat(
            [tf.reshape(live.scores[:, None] + top_scores, [-1]), finished.scores], 0
        )
        kept = _select_best(rows, scores, row_count, beam_size, score_margin)
        is_old = tf.cast(kept >= tf.size(parents), tf.int32)
        new, old = tf.dynamic_partition(kept, is_old, 2)
        parents, tokens = tf.gather(parents, new), tf.gather(tf.reshape(top_tokens, [-1]), new)
        rows, scores = gather_rows((rows, scores), new)
        extended = Beams(
            rows,
            scores,
            tf.concat([tf.gather(live.tokens, parents), tokens[:, None]], 1),
            advance_state(gather_rows(intermediates, parents), tokens, rows),
        )
        has_ended = tf.cast(tokens == end_token, tf.int32)
        continuing, ended = tf.dynamic_partition(tf.range(tf.size(tokens)), has_ended, 2)
        padded = tf.pad(finished.tokens, [[0, 0], [0, 1]], constant_values=end_token)
        finished = tf.nest.map_structure(
            lambda before, now: tf.concat([before, now], 0),
            gather_rows(finished._replace(tokens=padded), old - tf.size(top_tokens)),
            finish_beams(extended, ended),
        )
        return gather_rows(extended, continuing), finished

    tokens = tf.zeros([row_count, 0], tf.int32)
    live = Beams(tf.range(row_count), tf.zeros([row_count]), tokens, initial_state)
    both = live, finish_beams(live, tf.zeros([0], tf.int32))
    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), both)
    _, finished = tf.while_loop(
        lambda live, _: (tf.size(live.rows) > 0) & (tf.shape(live.tokens)[1] < max_steps),
        extend_beams,
        both,
        tuple(each._replace(tokens=tf.TensorShape([None, None])) for each in shapes),
        parallel_iterations=1,
    )
    order = _select_best(finished.rows, finished.scores, row_count, beam_size, score_margin)
    return gather_rows(finished, order)


def _select_best(
    rows: tf.Tensor, scores: tf.Tensor, row_count: tf.Tensor, beam_size: int, score_margin: float
) -> tf.Tensor:
    """Indices of each row's best `beam_size` scores, by row and then by descending score."""
    best = tf.gather(tf.math.unsorted_segment_max(scores, rows, row_count), rows)
    is_viable = scores > tf.maximum(best - score_margin, MASKED_LOGIT / 2)
    viable = find_true_indices(is_viable)
    # `top_k` is stable, so sorting by score and then by row orders by both.
    order = tf.gather(viable, tf.math.top_k(tf.gather(scores, viable), tf.size(viable)).indices)
    negated_rows, by_row = tf.math.top_k(-tf.gather(rows, order), tf.size(order))
    earlier_rows = tf.pad(negated_rows, [[beam_size, 0]], constant_values=1)[:-beam_size]
    within_beam = tf.reshape(tf.where(earlier_rows != negated_rows), [-1])
    return tf.gather(order, tf.gather(by_row, within_beam))
