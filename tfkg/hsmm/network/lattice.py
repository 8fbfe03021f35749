"""Scores every segment of a given text, as the input of the semi-Markov recursion."""

import math
from typing import NamedTuple

import tensorflow as tf

from tfkg.hsmm.data.facts import Facts
from tfkg.hsmm.data.lexicon import END, OBJECT, ROLE_COUNT
from tfkg.hsmm.data.mentions import Text
from tfkg.hsmm.network import progress as tracking
from tfkg.hsmm.network.model import StateMemory, StateScores, TemplateModel, index_own_slots
from tfkg.hsmm.semi_markov import LOG_ZERO, get_shape
from tfkg.ops.constants import MASKED_LOGIT


class Lattice(NamedTuple):
    """The arguments of the functions of `semi_markov`."""

    initial: tf.Tensor
    transition: tf.Tensor
    spans: tf.Tensor
    lengths: tf.Tensor


def build_lattice(
    model: TemplateModel,
    facts: Facts,
    text: Text,
    is_clean: tf.Tensor,
    dropout_scales: tf.Tensor | None = None,
    null_penalty: float = 0.0,
) -> Lattice:
    """Scores `text`. Each fact that it states has exactly one segment, which holds its anchor.

    Args:
        dropout_scales: Factors on the GRU's inputs and outputs, concatenated along the last axis.
        null_penalty: Subtracted from the log-probability of each token of the null state.
    """
    fact_count, time = get_shape(facts.modes)[1], get_shape(text.tokens)[1]
    indices = tf.range(fact_count)
    is_object = (text.slots[..., None] == ROLE_COUNT * indices + OBJECT) & (indices > 0)
    structure = tracking.build_structure(facts, tf.reduce_any(is_object, 1))
    reader_memory, memory = model.encode_facts(facts, structure, is_clean)
    progress = tracking.track_progress(structure, text.slots)
    pending = tracking.find_pending(structure, progress)

    previous_tokens, previous_slots = (
        tf.pad(values, [[0, 0], [1, 0]], constant_values=first)[:, :-1]
        for values, first in [(text.tokens, END), (text.slots, 0)]
    )
    inputs, record_inputs = model.embed_inputs(
        reader_memory, previous_tokens, previous_slots, pending
    )
    if dropout_scales is None:
        hidden = model.recurrent(inputs + record_inputs)
    else:
        input_scales, output_scales = tf.split(dropout_scales, [model.width, -1], 2)
        hidden = model.recurrent(inputs * input_scales + record_inputs) * output_scales
    positions = tf.range(time, dtype=tf.float32)
    features = tracking.compute_features(structure, progress, pending, positions)
    scores = model.score_states(memory, hidden, index_own_slots(facts), features, pending)

    emissions = _score_tokens(model, memory, scores, text.tokens)
    is_anchor = is_object & (pending > 0)
    is_foreign = tf.reduce_any(is_anchor, 2, keepdims=True) & ~is_anchor
    emissions = tf.where(is_foreign, MASKED_LOGIT, emissions) - null_penalty * tf.one_hot(
        0, fact_count
    )
    lengths = tf.reduce_sum(tf.cast(text.tokens != END, tf.int32), 1) + 1
    spans = _score_spans(model.max_length, memory, scores, emissions, pending, lengths)
    transition = tf.math.log(tf.maximum(memory.transitions, 1e-9))
    return Lattice(transition[:, 0], transition, spans, lengths)


def compute_log_prob(lattice: Lattice) -> tf.Tensor:
    """The marginal log-likelihood `[batch]` under `HiddenSemiMarkovModel`.

    As in Wiseman et al., durations are uniform and a segment's score includes its stopping.
    """
    # TensorFlow Probability takes seconds to import, and only training needs it.
    from tensorflow_probability import distributions as tfd

    from tfkg.hsmm.distribution import HiddenSemiMarkovModel

    batch, time, max_length, _ = get_shape(lattice.spans)
    texts = HiddenSemiMarkovModel(
        initial_distribution=tfd.Categorical(lattice.initial),
        transition_distribution=tfd.Categorical(lattice.transition),
        duration_distribution=tfd.Categorical(tf.zeros([max_length])),
        observation_distribution=lambda _: lattice.spans + math.log(max_length),
        num_steps=time,
        censored=False,
    )
    return texts.log_prob(tf.zeros([batch, time]), lengths=lattice.lengths)


def _score_tokens(
    model: TemplateModel, memory: StateMemory, scores: StateScores, tokens: tf.Tensor
) -> tf.Tensor:
    """The log-probability of each of `tokens` under each state, `[batch, time, fact]`."""
    is_rare = (tokens >= model.common_count) & (tokens < model.word_count)
    rare_count = model.word_count - model.common_count
    columns = 1 + tf.where(tokens < model.word_count, tokens, tokens - rare_count)
    columns = tf.one_hot(tf.where(is_rare, 0, columns), get_shape(scores.logits)[3])
    rare_ids = tf.where(is_rare, tokens - model.common_count, 0)
    by_prefix = tf.gather(scores.rare_weights, rare_ids[..., None], batch_dims=2)
    by_fact = tf.gather(tf.linalg.matrix_transpose(memory.rare_weights), rare_ids, batch_dims=1)
    rare = tf.math.log(by_prefix * by_fact) - tf.math.log(scores.rare_totals)
    chosen = tf.reduce_sum(scores.logits * columns[:, :, None], 3)
    return chosen + tf.where(is_rare[..., None], rare, 0)


def _score_spans(
    max_length: int,
    memory: StateMemory,
    scores: StateScores,
    emissions: tf.Tensor,
    pending: tf.Tensor,
    lengths: tf.Tensor,
) -> tf.Tensor:
    """Each segment's score `[batch, start, length, fact]`: entering, its tokens, and stopping.

    The next state's probability is proportional to `transitions` times `exp(entry_logits)`. A
    segment takes the entry logit at its start, and the normaliser at its end.
    """
    time, offsets = get_shape(emissions)[1], tf.range(max_length)
    log_totals = tf.math.log(scores.entry_totals)

    def gather_windows(values: tf.Tensor, offset: int) -> tf.Tensor:
        return tf.gather(
            values, tf.minimum(tf.range(time)[:, None] + offsets + offset, time - 1), axis=1
        )

    after = gather_windows(tf.concat([scores.stop_logits, pending, log_totals], 2), 1)
    stop_logits, is_pending, end_totals = tf.split(after, 3, 3)
    stop_logits += tf.linalg.matrix_transpose(memory.duration_logits)[:, None]
    log_continue = -tf.nn.softplus(stop_logits) * (1 - is_pending)
    log_stop = tf.where(offsets[:, None] == max_length - 1, 0.0, stop_logits + log_continue)
    is_last = tf.range(time)[:, None] + offsets + 1 == lengths[:, None, None]
    endings = tf.where(is_last[..., None], 0.0, log_stop - end_totals + MASKED_LOGIT * is_pending)
    entries = scores.entry_logits - tf.one_hot(0, time)[:, None] * log_totals[:, :1, :1]
    spans = tf.cumsum(gather_windows(emissions, 0) + log_continue, 2) - log_continue
    spans += entries[:, :, None] + endings
    return tf.where(spans < MASKED_LOGIT / 2, LOG_ZERO, spans)
