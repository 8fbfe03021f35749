"""Finds a question's most probable layouts by beam search."""

from typing import NamedTuple

import tensorflow as tf

from tfkg.ops.beam_search import run_beam_search
from tfkg.ops.constants import MASKED_LOGIT
from tfkg.ops.indexing import gather_rows
from tfkg.qa.execution.action_space import ActionSpace, ParseState, order_history
from tfkg.qa.execution.executor import Programs
from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import Reading
from tfkg.qa.network.word_vectors import WordVectors
from tfkg.qa.program.actions import MAX_ACTIONS, Keyword


class Hypotheses(NamedTuple):
    """Sorted by row, and then by descending probability."""

    rows: tf.Tensor
    log_probabilities: tf.Tensor
    actions: tf.Tensor
    """`[hypothesis, step]`, padded with `END`."""
    programs: Programs


class _DecoderState(NamedTuple):
    parse: ParseState
    lstm: tuple[tf.Tensor, tf.Tensor]
    previous_actions: tf.Tensor


def decode_layouts(
    parser: Parser,
    vectors: WordVectors,
    space: ActionSpace,
    reading: Reading,
    beam_size: int,
    score_margin: float,
) -> Hypotheses:
    """`REFUSE` takes its share of each step's probability, but no hypothesis continues with it.

    A question that the schema cannot express thus gets its nearest layout, with a low probability.
    """
    decoder, context = parser.decoder, reading.context
    all_memory = parser.encode_questions(reading.get_compact_features(), vectors, Dropout())
    action_ids = tf.range(tf.shape(context.domains)[1])
    refusal_mask = tf.where(action_ids == int(Keyword.REFUSE), MASKED_LOGIT, 0.0)

    def score_actions(state: _DecoderState, rows: tf.Tensor) -> tuple[tf.Tensor, _DecoderState]:
        memory, parse = gather_rows(all_memory, rows), state.parse
        ids = (each[:, None] for each in (state.previous_actions, parse.states, parse.contexts))
        lstm = decoder.advance_lstm(decoder.embed_inputs(memory, *ids)[:, 0], *state.lstm)
        fits = space.compute_fits(context, parse, rows)
        scores, _ = decoder.score_actions(
            memory, lstm[0][:, None], fits[:, None], parse.is_used[:, None], Dropout()
        )
        return scores[:, 0] + refusal_mask, state._replace(lstm=lstm)

    def advance_state(state: _DecoderState, actions: tf.Tensor, _: tf.Tensor) -> _DecoderState:
        return _DecoderState(space.advance_states(state.parse, actions), state.lstm, actions)

    rows = tf.range(tf.size(reading.statuses))
    zeros = tf.zeros([tf.size(rows), decoder.lstm.units])
    beams = run_beam_search(
        score_actions,
        advance_state,
        _DecoderState(space.start_states(context, rows), (zeros, zeros), tf.zeros_like(rows)),
        beam_size=beam_size,
        max_steps=MAX_ACTIONS,
        end_token=int(Keyword.END),
        score_margin=score_margin,
        select_result=lambda state: state.parse.history,
    )
    frames = order_history(beams.tokens, beams.state)
    programs = space.assemble_programs(context, beams.rows, beams.tokens, frames)
    return Hypotheses(beams.rows, beams.scores, beams.tokens, programs)
