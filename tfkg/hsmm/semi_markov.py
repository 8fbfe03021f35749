"""Exact inference in a semi-Markov chain, as batched functions without weights.

A segmentation cuts a sequence into segments and gives each a state. Its score is the sum of

    initial     [batch, state]                 for the first segment's state,
    transition  [batch, state, next state]     between neighbouring segments,
    spans       [batch, start, length, state]  for each segment; length index 0 is one step.

`lengths` [batch] counts each row's steps, and the last segment ends exactly there. Spans that
reach past the end are ignored, whatever they hold, and a row longer than `spans` is impossible.
Scores are logarithms and need not be normalised; `-inf` or `LOG_ZERO` forbids a choice. `initial`
and `transition` may have a batch of 1.

Everything rests on the forward recursion (Yu 2010, "Hidden semi-Markov models"), where ⊕ is
log-sum-exp for the likelihood and max for the best segmentation:

    begin[0, k] = initial[k]
    end[t, k]   = ⊕ over l of  begin[t - l, k] + spans[t - l, l, k]
    begin[t + 1, k] = ⊕ over j of  end[t, j] + transition[j, k]
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

LOG_ZERO = -1e30
"""Unlike `MASKED_LOGIT`, it stays far below any sum of real log-probabilities."""


class Segmentation(NamedTuple):
    """One segmentation of each row. Padding and impossible rows hold -1 and False."""

    states: tf.Tensor  # [batch, time] int32: the state of the segment that covers each step.
    starts: tf.Tensor  # [batch, time] bool: whether a segment starts at the step.
    score: tf.Tensor  # [batch]: from `viterbi` its score, from `sample` the row's log-likelihood.


class _Chain(NamedTuple):
    initial: tf.Tensor  # [batch, state]
    transition: tf.Tensor  # [batch, state, next state]
    endings: tf.Tensor  # [last step, length, batch, state]


class _Trellis(NamedTuple):
    """`end[t]` and `begin[t + 1]` of the recursion, each less `offset[t]` to keep them small."""

    ends: tf.Tensor  # [time, batch, state]
    begins: tf.Tensor  # [time, batch, state]
    offsets: tf.Tensor  # [time, batch]


def log_likelihood(
    initial: tf.Tensor, transition: tf.Tensor, spans: tf.Tensor, lengths: tf.Tensor
) -> tf.Tensor:
    """Returns the log of the summed probability of every segmentation, [batch].

    An empty row gives 0. A row with no possible segmentation gives -inf and a zero gradient.

    Transitions are taken as a matrix product of exponentials, which is several times faster than
    log-sum-exp but underflows on very peaked scores. Rows where it did are redone in log space.
    """
    chain, lengths = _build_chain(initial, transition, spans, lengths)
    trellis = _run_forward(chain, tf.reduce_logsumexp, _make_product_transition(chain.transition))
    underflowed = _find_underflows(chain, trellis, lengths)
    total = tf.where(
        underflowed,
        _compute_log_space_total(chain, lengths, needed=tf.reduce_any(underflowed)),
        _read_total(trellis, lengths, tf.reduce_logsumexp),
    )
    return _restore_infinity(total)


def marginals(
    initial: tf.Tensor, transition: tf.Tensor, spans: tf.Tensor, lengths: tf.Tensor
) -> tf.Tensor:
    """Returns the posterior probability of each segment, [batch, start, length, state]."""
    spans = tf.convert_to_tensor(spans)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(spans)
        total = log_likelihood(initial, transition, spans, lengths)
    return tape.gradient(total, spans, unconnected_gradients="zero")


def viterbi(
    initial: tf.Tensor, transition: tf.Tensor, spans: tf.Tensor, lengths: tf.Tensor
) -> Segmentation:
    """Returns the segmentation with the highest score, which is -inf if none is possible."""
    chain, lengths = _build_chain(initial, transition, spans, lengths)
    trellis = _run_in_log_space(chain, tf.reduce_max)
    score = _read_total(trellis, lengths, tf.reduce_max)
    return _trace_back(chain, trellis, lengths, score, get_shape(spans)[1])


def sample(
    initial: tf.Tensor, transition: tf.Tensor, spans: tf.Tensor, lengths: tf.Tensor, seed: tf.Tensor
) -> Segmentation:
    """Draws a segmentation in proportion to its probability. `seed` is a stateless seed, [2]."""
    chain, lengths = _build_chain(initial, transition, spans, lengths)
    product_trellis = _run_forward(
        chain, tf.reduce_logsumexp, _make_product_transition(chain.transition)
    )
    trellis = tf.cond(
        tf.reduce_any(_find_underflows(chain, product_trellis, lengths)),
        lambda: _run_in_log_space(chain, tf.reduce_logsumexp),
        lambda: product_trellis,
    )
    # With Gumbel noise on each state and each length, the best choice is a draw.
    time, max_length, batch, states = get_shape(chain.endings)
    uniform = tf.random.stateless_uniform([time, states + max_length, batch], seed, 1e-20, 1)
    noise = tf.cast(-tf.math.log(-tf.math.log(uniform)), chain.endings.dtype)
    return _trace_back(
        chain._replace(endings=chain.endings + noise[:, states:, :, None]),
        trellis._replace(ends=trellis.ends + tf.transpose(noise[:, :states], [0, 2, 1])),
        lengths,
        _read_total(trellis, lengths, tf.reduce_logsumexp),
        get_shape(spans)[1],
    )


def _build_chain(
    initial: tf.Tensor, transition: tf.Tensor, spans: tf.Tensor, lengths: tf.Tensor
) -> tuple[_Chain, tf.Tensor]:
    """Makes scores finite, indexes spans by their last step and forbids those in the padding."""
    spans = tf.convert_to_tensor(spans)
    lengths = tf.cast(lengths, tf.int32)
    batch, time, max_length, states = get_shape(spans)
    valid_lengths = tf.where(lengths <= time, lengths, 0)
    if not isinstance(time, int) or time == 0:  # The loops need a step, even if it is padding.
        spans = tf.pad(spans, [[0, 0], [0, 1], [0, 0], [0, 0]])
        time += 1

    # Cutting padded rows one short moves each row one column further right than the one above.
    rows = tf.transpose(spans, [2, 1, 0, 3])
    rows = tf.pad(rows, [[0, 0], [0, max_length], [0, 0], [0, 0]], constant_values=LOG_ZERO)
    width = time + max_length - 1
    rows = tf.reshape(rows, [max_length * (width + 1), batch, states])[: max_length * width]
    rows = tf.reshape(rows, [max_length, width, batch, states])[:, :time]
    is_inside = tf.range(time)[:, None, None, None] < valid_lengths[:, None]
    endings = tf.where(is_inside, tf.transpose(rows, [1, 0, 2, 3]), LOG_ZERO)

    initial = tf.broadcast_to(tf.cast(initial, spans.dtype), [batch, states])
    transition = tf.broadcast_to(tf.cast(transition, spans.dtype), [batch, states, states])
    return _Chain(*map(_clamp_to_log_zero, (initial, transition, endings))), tf.minimum(
        lengths, time
    )


def _run_forward(chain: _Chain, reduce: Callable, apply_transition: Callable) -> _Trellis:
    """Runs the recursion, keeping `begin` for the last few steps in a window, newest first."""
    time, max_length, batch, states = get_shape(chain.endings)
    dtype = chain.endings.dtype
    endings = tf.TensorArray(dtype, time).unstack(chain.endings)

    def run_step(t: tf.Tensor, window: tf.Tensor, offset: tf.Tensor, history: list) -> tuple:
        end = reduce(window + endings.read(t), axis=0)
        begin = apply_transition(end)
        row = end, begin, offset
        history = [array.write(t, new) for array, new in zip(history, row, strict=True)]
        shifted = tf.concat([begin[None], window[:-1]], axis=0)
        peak = tf.stop_gradient(tf.reduce_max(shifted, axis=[0, 2]))
        peak = tf.where(_is_possible(peak), peak, tf.zeros_like(peak))
        shifted = tf.ensure_shape(shifted - peak[:, None], window.shape)
        return t + 1, shifted, tf.ensure_shape(offset + peak, offset.shape), history

    window = tf.pad(
        chain.initial[None], [[0, max_length - 1], [0, 0], [0, 0]], constant_values=LOG_ZERO
    )
    history = [tf.TensorArray(dtype, time) for _ in _Trellis._fields]
    *_, history = tf.while_loop(
        lambda t, *_: t < time,
        run_step,
        (0, window, tf.zeros([batch], dtype), history),
        maximum_iterations=time,
    )
    ends, begins, offsets = (array.stack() for array in history)
    return _Trellis(ends, begins, tf.stop_gradient(offsets))


def _run_in_log_space(chain: _Chain, reduce: Callable) -> _Trellis:
    return _run_forward(
        chain, reduce, lambda end: _clamp_to_log_zero(reduce(end[..., None] + chain.transition, 1))
    )


def _make_product_transition(transition: tf.Tensor) -> Callable:
    """The transition step as a product of exponentials. Sums too small to trust give LOG_ZERO."""
    floor = float(np.finfo(transition.dtype.as_numpy_dtype).tiny) ** 0.75
    column_peak = tf.stop_gradient(tf.reduce_max(transition, axis=1))
    weights = tf.exp(transition - column_peak[:, None])

    def apply_transition(end: tf.Tensor) -> tf.Tensor:
        peak = tf.stop_gradient(tf.reduce_max(end, axis=1, keepdims=True))
        sums = tf.matmul(tf.exp(end - peak)[:, None], weights)[:, 0]
        begin = tf.math.log(tf.maximum(sums, floor)) + peak + column_peak
        return tf.where(sums < floor, tf.constant(LOG_ZERO, end.dtype), _clamp_to_log_zero(begin))

    return apply_transition


def _find_underflows(chain: _Chain, trellis: _Trellis, lengths: tf.Tensor) -> tf.Tensor:
    """Finds the rows in which a state that can be reached was given no probability, [batch]."""
    ends, begins = (
        tf.transpose(_is_possible(x), [1, 0, 2]) for x in (trellis.ends, trellis.begins)
    )
    path_counts = tf.matmul(
        tf.cast(ends, tf.float32), tf.cast(_is_possible(chain.transition), tf.float32)
    )
    continues = tf.sequence_mask(lengths - 1, get_shape(ends)[1])
    return tf.reduce_any((path_counts > 0) & ~begins & continues[:, :, None], axis=[1, 2])


def _compute_log_space_total(chain: _Chain, lengths: tf.Tensor, needed: tf.Tensor) -> tf.Tensor:
    """The total by log-sum-exp alone. Neither it nor its gradient costs anything unless needed."""

    def compute_total(scores: _Chain) -> tf.Tensor:
        return _read_total(
            _run_in_log_space(scores, tf.reduce_logsumexp), lengths, tf.reduce_logsumexp
        )

    # The derivative of a plain tf.cond would fill this branch's whole tape with zeros when unused.
    @tf.custom_gradient
    def compute_if_needed(*scores: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def compute_gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            def recompute_gradient() -> list[tf.Tensor]:
                with tf.GradientTape(watch_accessed_variables=False) as tape:
                    tape.watch(scores)
                    value = compute_total(_Chain(*scores))
                return list(tape.gradient(value, scores, upstream, unconnected_gradients="zero"))

            return tf.cond(needed, recompute_gradient, lambda: [tf.zeros_like(x) for x in scores])

        unused = tf.zeros_like(lengths, chain.endings.dtype)
        return tf.cond(
            needed, lambda: compute_total(_Chain(*scores)), lambda: unused
        ), compute_gradient

    return compute_if_needed(*chain)


def _read_total(trellis: _Trellis, lengths: tf.Tensor, reduce: Callable) -> tf.Tensor:
    is_last = tf.range(get_shape(trellis.ends)[0])[:, None] == lengths - 1
    end = tf.reduce_sum(tf.where(is_last[:, :, None], trellis.ends, 0), axis=0)
    offset = tf.reduce_sum(tf.where(is_last, trellis.offsets, 0), axis=0)
    return tf.where(lengths > 0, reduce(end, axis=1) + offset, 0)


def _trace_back(
    chain: _Chain, trellis: _Trellis, lengths: tf.Tensor, score: tf.Tensor, steps: int | tf.Tensor
) -> Segmentation:
    """Walks from each row's last step to its first, taking the best state and length."""
    lengths = tf.where(_is_possible(score), lengths, 0)
    time, max_length, batch, _ = get_shape(chain.endings)
    begins = tf.concat([chain.initial[None], trellis.begins], axis=0)
    offsets = tf.pad(trellis.offsets, [[1, 0], [0, 0]])

    argmax = partial(tf.argmax, axis=1, output_type=tf.int32)

    def run_step(t: tf.Tensor, state: tf.Tensor, start: tf.Tensor, outputs: tuple) -> tuple:
        into_state = tf.gather(chain.transition, state, axis=2, batch_dims=1)
        into_state = tf.where((t == lengths - 1)[:, None], tf.zeros_like(into_state), into_state)
        ends_here = t == start - 1
        state = tf.where(ends_here, argmax(trellis.ends[t] + into_state), state)

        first_steps = tf.maximum(t - tf.range(max_length), 0)
        shifts = tf.gather(offsets, first_steps) - trellis.offsets[t]
        segments = tf.gather(begins, first_steps) + shifts[:, :, None] + chain.endings[t]
        segments = tf.gather(tf.transpose(segments, [1, 2, 0]), state, batch_dims=1)
        start = tf.where(ends_here, t - argmax(segments), start)

        is_inside = t < lengths
        states = outputs[0].write(t, tf.where(is_inside, state, -1))
        starts = outputs[1].write(t, is_inside & (t == start))
        state, start = (tf.ensure_shape(x, lengths.shape) for x in (state, start))
        return t - 1, state, start, (states, starts)

    arrays = tf.TensorArray(tf.int32, time), tf.TensorArray(tf.bool, time)
    *_, (states, starts) = tf.while_loop(
        lambda t, *_: t >= 0,
        run_step,
        (time - 1, tf.zeros_like(lengths), lengths, arrays),
        maximum_iterations=time,
    )
    states, starts = (tf.transpose(array.stack())[:, :steps] for array in (states, starts))
    return Segmentation(states, starts, _restore_infinity(score))


def _is_possible(scores: tf.Tensor) -> tf.Tensor:
    return scores > LOG_ZERO / 2


def _clamp_to_log_zero(scores: tf.Tensor) -> tf.Tensor:
    """Raises -inf to LOG_ZERO. NaN stays, so that it reaches the caller."""
    return tf.where(scores < LOG_ZERO / 2, tf.constant(LOG_ZERO, scores.dtype), scores)


def _restore_infinity(scores: tf.Tensor) -> tf.Tensor:
    return tf.where(scores < LOG_ZERO / 2, tf.constant(-np.inf, scores.dtype), scores)


def get_shape(tensor: tf.Tensor) -> list:
    """Dimensions as Python integers where they are known, so that XLA sees constants."""
    sizes = tf.shape(tensor)
    return [sizes[axis] if size is None else size for axis, size in enumerate(tensor.shape)]
