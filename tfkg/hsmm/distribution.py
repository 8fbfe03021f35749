"""A hidden semi-Markov model as a TensorFlow Probability distribution."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tensorflow_probability import distributions as tfd

from tfkg.hsmm import semi_markov
from tfkg.hsmm.semi_markov import LOG_ZERO, Segmentation, get_shape


class HiddenSemiMarkovModel(tfd.Distribution):
    """A hidden Markov model in which each state lasts for a random number of steps.

    A state is drawn, then its duration, then that many observations, then the next state:

        p(x, z, d) = p(z[1]) ∏ p(z[i] | z[i - 1]) p(d[i] | z[i]) p(segment i of x | z[i])

    Every method that takes observations, [..., time, *event], also takes

        lengths  [...]                        the steps of each row that are not padding;
        allowed  [..., start, length, state]  False forbids a span; any axis may have size 1.

    With `allowed`, `log_prob` is the joint probability of the observations and the constraint.

    >>> model = HiddenSemiMarkovModel(
    ...     initial_distribution=tfd.Categorical(probs=[0.5, 0.5]),
    ...     transition_distribution=tfd.Categorical(probs=[[0.0, 1.0], [1.0, 0.0]]),
    ...     duration_distribution=tfd.Poisson(rate=[2.0, 3.0]),
    ...     observation_distribution=tfd.Normal(loc=[0.0, 5.0], scale=1.0),
    ...     num_steps=6,
    ...     max_duration=8,
    ... )
    >>> model.posterior_mode([0.1, -0.4, 5.2, 4.1, 5.5, 0.3]).numpy().tolist()
    [0, 0, 1, 1, 1, 0]

    Args:
        initial_distribution: A `Categorical` over states, with batch shape [...].
        transition_distribution: A `Categorical` over the next state, with batch shape [..., state].
        duration_distribution: A distribution over 0, 1, 2, ..., the steps that a segment lasts
            after its first, with batch shape [..., state]. It is cut off at `max_duration` and
            renormalised.
        observation_distribution: The distribution of one step, with batch shape [..., state]. Or,
            for a model that scores whole segments, a function from observations [..., time] to
            log-probabilities [..., start, length, state]; observations then cannot be sampled.
        num_steps: The length of a sample.
        max_duration: The steps in the longest segment. A `Categorical` duration implies it.
        censored: Whether the last segment may go on past the last step, as in a recording that
            was stopped. If False it ends there, as in a sentence, and `log_prob` includes the
            probability that it does.
    """

    def __init__(
        self,
        initial_distribution: tfd.Categorical,
        transition_distribution: tfd.Categorical,
        duration_distribution: tfd.Distribution,
        observation_distribution: tfd.Distribution | Callable[[tf.Tensor], tf.Tensor],
        num_steps: int | tf.Tensor,
        max_duration: int | None = None,
        censored: bool = True,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "HiddenSemiMarkovModel",
    ) -> None:
        parameters = dict(locals())
        self.initial_distribution = initial_distribution
        self.transition_distribution = transition_distribution
        self.duration_distribution = duration_distribution
        self.observation_distribution: Any = observation_distribution
        self.num_steps = num_steps
        self.max_duration = _resolve_max_duration(duration_distribution, max_duration)
        self.censored = censored
        self._is_stepwise = isinstance(observation_distribution, tfd.Distribution)
        self._check_states()
        super().__init__(
            dtype=getattr(observation_distribution, "dtype", None),
            reparameterization_type=tfd.NOT_REPARAMETERIZED,
            validate_args=validate_args,
            allow_nan_stats=allow_nan_stats,
            parameters=parameters,
            name=name,
        )

    @classmethod
    def _parameter_properties(cls, dtype: tf.DType, num_classes: int | None = None) -> dict:
        per_state = tfp.util.BatchedComponentProperties(event_ndims=1)
        return {
            "initial_distribution": tfp.util.BatchedComponentProperties(),
            "transition_distribution": per_state,
            "duration_distribution": per_state,
            "observation_distribution": per_state,
        }

    def posterior_spans(self, observations: Any, lengths: Any = None, allowed: Any = None) -> Any:
        """Returns the probability of each segment, [..., start, length, state]."""
        return self._run_inference(semi_markov.marginals, observations, lengths, allowed)

    def posterior_marginals(
        self, observations: Any, lengths: Any = None, allowed: Any = None
    ) -> tfd.Categorical:
        """Returns each step's state, with batch shape [..., time]. Padding has zero `probs`."""
        spans = self.posterior_spans(observations, lengths, allowed)
        tail_sums = tf.cumsum(spans, axis=-2, reverse=True)
        starts = tf.range(get_shape(spans)[-3])[:, None] - tf.range(self.max_duration)
        cells = tf.maximum(starts, 0) * self.max_duration + tf.range(self.max_duration)
        *batch, time, max_length, states = get_shape(spans)
        tail_sums = tf.reshape(tail_sums, [*batch, time * max_length, states])
        covering = tf.gather(tail_sums, cells, axis=len(batch))
        return tfd.Categorical(
            probs=tf.reduce_sum(tf.where(starts[..., None] >= 0, covering, 0), axis=-2)
        )

    def posterior_segmentation(
        self, observations: Any, lengths: Any = None, allowed: Any = None
    ) -> Segmentation:
        """Returns the likeliest segmentation (Viterbi) and its joint log-probability."""
        return self._run_inference(semi_markov.viterbi, observations, lengths, allowed)

    def posterior_mode(self, observations: Any, lengths: Any = None, allowed: Any = None) -> Any:
        """Returns each step's state in the likeliest segmentation, [..., time]; -1 in padding."""
        return self.posterior_segmentation(observations, lengths, allowed).states

    def posterior_sample(
        self, observations: Any, lengths: Any = None, allowed: Any = None, seed: Any = None
    ) -> Segmentation:
        """Draws one segmentation of each row, conditioned on its observations."""
        draw = partial(semi_markov.sample, seed=tfp.random.sanitize_seed(seed))
        return self._run_inference(draw, observations, lengths, allowed)

    def _list_state_distributions(self) -> list[tfd.Distribution]:
        parts = [self.transition_distribution, self.duration_distribution]
        return [*parts, self.observation_distribution] if self._is_stepwise else parts

    def _check_states(self) -> None:
        states = self.initial_distribution.logits_parameter().shape[-1]
        counts = [
            part.batch_shape[-1]
            for part in self._list_state_distributions()
            if part.batch_shape.rank
        ]
        targets = self.transition_distribution.logits_parameter().shape[-1]
        if states is not None and ({*counts} - {1, None, states} or targets not in (None, states)):
            raise ValueError(
                f"initial_distribution has {states} states, but transitions lead to {targets} and "
                f"the other distributions' batch shapes end in {counts}"
            )

    def _batch_shape(self) -> tf.TensorShape:
        shape = self.initial_distribution.batch_shape
        for part in self._list_state_distributions():
            shape = tf.broadcast_static_shape(shape, part.batch_shape[:-1])
        return shape

    def _batch_shape_tensor(self) -> tf.Tensor:
        shape = self.initial_distribution.batch_shape_tensor()
        for part in self._list_state_distributions():
            shape = tf.broadcast_dynamic_shape(shape, part.batch_shape_tensor()[:-1])
        return shape

    def _event_shape(self) -> tf.TensorShape:
        steps = tf.TensorShape([tf.get_static_value(self.num_steps)])
        return (
            steps.concatenate(self.observation_distribution.event_shape)
            if self._is_stepwise
            else steps
        )

    def _event_shape_tensor(self) -> tf.Tensor:
        step = (
            self.observation_distribution.event_shape_tensor()
            if self._is_stepwise
            else tf.zeros([0], tf.int32)
        )
        return tf.concat([[self.num_steps], step], axis=0)

    def _log_prob(self, value: Any, lengths: Any = None, allowed: Any = None) -> tf.Tensor:
        return self._run_inference(semi_markov.log_likelihood, value, lengths, allowed)

    def _sample_n(
        self, n: Any, seed: Any = None, lengths: Any = None, allowed: Any = None
    ) -> tf.Tensor:
        """Draws observations; padding, and rows that `allowed` makes impossible, hold zeros."""
        if not self._is_stepwise:
            raise NotImplementedError("sampling needs a distribution for each step's observation")
        state_seed, step_seed = tfp.random.split_seed(seed)
        initial = self.initial_distribution.logits_parameter()
        batch = tf.unstack(self.batch_shape_tensor(), self.batch_shape.rank)
        zero_emissions = tf.zeros([n, *batch, self.num_steps, 1, 1], initial.dtype)
        draw = partial(semi_markov.sample, seed=state_seed)
        states = self._run_on_spans(draw, zero_emissions, lengths, allowed).states  # [n, ..., time]

        every_state = tfd.BatchBroadcast(
            self.observation_distribution, to_shape=[*batch, get_shape(initial)[-1]]
        )
        steps = every_state.sample([n, self.num_steps], seed=step_seed)
        rank = len(batch) + 2
        steps = _move_axis(steps, 1, rank - 1)  # [n, ..., time, state, *event]
        steps = tf.gather(steps, tf.maximum(states, 0), axis=rank, batch_dims=rank)
        return tf.where(self._expand_over_event(states >= 0), steps, tf.zeros_like(steps))

    def _expand_over_event(self, mask: tf.Tensor) -> tf.Tensor:
        return mask[(..., *[None] * self.observation_distribution.event_shape.rank)]

    def _run_inference(
        self, function: Callable, observations: Any, lengths: Any, allowed: Any
    ) -> Any:
        observations = tf.convert_to_tensor(observations, dtype_hint=self.dtype)
        emit = (
            self._sum_step_scores
            if self._is_stepwise
            else lambda x, _: self.observation_distribution(x)
        )
        return self._run_on_spans(function, emit(observations, lengths), lengths, allowed)

    def _sum_step_scores(self, observations: tf.Tensor, lengths: Any) -> tf.Tensor:
        """Sums the steps' log-probabilities over each span, [..., start, length, state]."""
        axis = -1 - self.observation_distribution.event_shape.rank
        time = get_shape(observations)[axis]
        if lengths is not None:  # Padding outside the support would give NaN gradients.
            is_inside = self._expand_over_event(tf.sequence_mask(lengths, time))
            first = tf.gather(observations, tf.range(tf.minimum(time, 1)), axis=axis)
            observations = tf.where(is_inside, observations, first)
        while observations.shape.rank + axis < self.batch_shape.rank:
            observations = observations[None]
        time_first = _move_axis(observations, axis, 0)
        emission = self.observation_distribution
        if isinstance(emission, tfd.Categorical):
            emission = tfd.Categorical(_get_logits(emission))
        steps = emission.log_prob(tf.expand_dims(time_first, axis))  # [time, ..., state]
        steps = _move_axis(steps, 0, -2)
        covered = tf.minimum(tf.range(time)[:, None] + tf.range(self.max_duration), time - 1)
        return tf.cumsum(tf.gather(steps, covered, axis=steps.shape.rank - 2), axis=-2)

    def _score_durations(self, lengths: tf.Tensor, time: Any) -> tf.Tensor:
        """Returns each span's log-probability of lasting as long, [..., start, length, state]."""
        duration, extra = self.duration_distribution, tf.range(self.max_duration)
        if isinstance(duration, tfd.Categorical):
            scores = _get_logits(duration)[..., : self.max_duration]
        else:
            values = tf.reshape(extra, [-1, *[1] * duration.batch_shape.rank])
            scores = duration.log_prob(tf.cast(values, duration.dtype))
            scores = _move_axis(scores, 0, -1)
        scores = scores if scores.shape.rank > 1 else scores[None]
        exactly = tf.nn.log_softmax(tf.maximum(scores, LOG_ZERO))  # [..., state, length]
        spans = tf.linalg.matrix_transpose(exactly)[..., None, :, :]
        if not self.censored:
            return spans
        longer = tf.where(extra[:, None] <= extra, exactly[..., None, :], LOG_ZERO)
        at_least = tf.linalg.matrix_transpose(tf.reduce_logsumexp(longer, axis=-1))
        is_last = tf.range(time)[:, None] + extra + 1 == lengths[..., None, None]
        return tf.where(is_last[..., None], at_least[..., None, :, :], spans)

    def _run_on_spans(
        self, function: Callable, emissions: tf.Tensor, lengths: Any, allowed: Any
    ) -> Any:
        """Calls a function of `semi_markov` with all batch axes broadcast and flattened to one."""
        time = get_shape(emissions)[-3]
        lengths = tf.cast(time if lengths is None else lengths, tf.int32)
        if self.validate_args or tf.executing_eagerly():
            tf.debugging.assert_less_equal(lengths, time, "lengths exceed the number of steps")
        initial = tf.nn.log_softmax(_get_logits(self.initial_distribution))
        transition = tf.nn.log_softmax(_get_logits(self.transition_distribution))
        transition = transition + tf.zeros_like(initial)[..., None]
        spans = emissions + tf.cast(self._score_durations(lengths, time), emissions.dtype)
        if allowed is not None:
            spans = tf.where(allowed, spans, LOG_ZERO)
        rows = tf.zeros_like(transition[..., 0], spans.dtype)  # [..., state]
        rows += tf.zeros_like(lengths, spans.dtype)[..., None]
        spans += rows[..., None, None, :]
        batch = get_shape(spans)[:-3]

        def flatten_batch(tensor: tf.Tensor, rank: int) -> tf.Tensor:
            inner = get_shape(tensor)[tensor.shape.rank - rank :]
            return tf.reshape(tf.broadcast_to(tensor, [*batch, *inner]), [-1, *inner])

        results = function(
            *map(flatten_batch, (initial, transition, spans, lengths), (1, 2, 3, 0), strict=False)
        )
        return tf.nest.map_structure(lambda x: tf.reshape(x, batch + get_shape(x)[1:]), results)


def _get_logits(categorical: tfd.Categorical) -> tf.Tensor:
    """`logits_parameter()`, but a zero in `probs` gives `LOG_ZERO` and a zero gradient, not NaN."""
    if categorical.probs is None:
        return categorical.logits_parameter()
    probs = tf.convert_to_tensor(categorical.probs)
    return tf.where(
        probs == 0,
        tf.constant(LOG_ZERO, probs.dtype),
        tf.math.log(probs + tf.cast(probs == 0, probs.dtype)),
    )


def _move_axis(tensor: tf.Tensor, source: int, destination: int) -> tf.Tensor:
    order = list(range(tensor.shape.rank))
    order.insert(destination % tensor.shape.rank, order.pop(source))
    return tf.transpose(tensor, order)


def _resolve_max_duration(duration: tfd.Distribution, max_duration: int | None) -> int:
    limits = [] if max_duration is None else [max_duration]
    if isinstance(duration, tfd.Categorical) and duration.logits_parameter().shape[-1]:
        limits.append(duration.logits_parameter().shape[-1])
    if not limits or min(limits) < 1:
        raise ValueError("max_duration must be 1 or more; only a Categorical duration implies it")
    return min(limits)
