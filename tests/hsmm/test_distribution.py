import doctest
import itertools

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.hsmm import segmentation_oracle as oracle
from tfkg.hsmm import distribution, semi_markov
from tfkg.hsmm.distribution import HiddenSemiMarkovModel

tfd = tfp.distributions
SEED = (1, 2)


def run_all_inference(initial, transition, spans, lengths):
    scores = initial, transition, spans, lengths
    best = semi_markov.viterbi(*scores)
    return {
        "total": semi_markov.log_likelihood(*scores),
        "marginals": semi_markov.marginals(*scores),
        **best._asdict(),
    }


ANY_SHAPE = [*(tf.TensorSpec([None] * rank) for rank in (2, 3, 4)), tf.TensorSpec([None], tf.int32)]
DYNAMIC = tf.function(run_all_inference, input_signature=ANY_SHAPE)


def run_inference(scores, lengths, function=DYNAMIC):
    return tf.nest.map_structure(np.array, function(*scores, np.int32(lengths)))


def draw_scores(batch, time, max_length, states, scale=1.0, forbidden=0.0, seed=0):
    rng = np.random.default_rng(seed)
    shapes = (batch, states), (batch, states, states), (batch, time, max_length, states)
    return [
        np.float32(np.where(rng.random(shape) < forbidden, -np.inf, scale * rng.normal(size=shape)))
        for shape in shapes
    ]


def assert_matches_enumeration(scores, lengths, actual):
    for row, length in enumerate(lengths):
        row_scores = [array[row] for array in scores]
        total, best, posterior = oracle.enumerate_all(*row_scores, length)
        segments = oracle.list_segments(actual["states"][row], actual["starts"][row])
        assert actual["total"][row] == pytest.approx(total, rel=1e-5, abs=1e-3)
        assert actual["score"][row] == pytest.approx(best, rel=1e-5, abs=1e-3)
        np.testing.assert_allclose(actual["marginals"][row], posterior, atol=1e-3)
        if best == -np.inf:
            assert segments == []
        else:
            assert sum(size for _, size, _ in segments) == length
            assert oracle.score_segments(*row_scores, segments) == pytest.approx(best, abs=1e-3)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    lengths=st.lists(st.integers(0, 5), min_size=1, max_size=3),
    max_length=st.integers(1, 6),
    states=st.integers(1, 3),
    scale=st.sampled_from([1, 30, 300]),
    forbidden=st.sampled_from([0, 0.2, 0.6]),
    seed=st.integers(0, 10_000),
)
def test_matches_enumeration(lengths, max_length, states, scale, forbidden, seed):
    scores = draw_scores(len(lengths), max(lengths), max_length, states, scale, forbidden, seed)
    assert_matches_enumeration(scores, lengths, run_inference(scores, lengths))


def test_matches_enumeration_under_xla():
    compiled, lengths = tf.function(run_all_inference, jit_compile=True), [5, 4, 1, 0]
    for scale, forbidden in [(1, 0), (1, 0.5), (300, 0.2)]:
        scores = draw_scores(4, 5, 3, 3, scale, forbidden)
        assert_matches_enumeration(scores, lengths, run_inference(scores, lengths, compiled))


def test_keeps_a_path_that_falls_far_behind_and_then_wins():
    stay = np.float32([[[0, -np.inf], [-np.inf, 0]]])
    spans = np.float32([[[[0, -500]], [[-2000, 0]]]])
    actual = run_inference([np.zeros([1, 2], np.float32), stay, spans], [2])
    assert actual["total"] == pytest.approx([-500])
    assert semi_markov.sample([[0.0, 0.0]], stay, spans, [2], SEED).states.numpy().tolist() == [
        [1, 1]
    ]
    np.testing.assert_allclose(actual["marginals"][0, :, 0], [[0, 1], [0, 1]])


def test_padding_changes_nothing_even_if_it_holds_nan():
    initial, transition, spans = draw_scores(1, 7, 3, 4)
    padded = np.pad(spans, [(0, 0), (0, 5), (0, 0), (0, 0)])
    padded[:, np.add.outer(np.arange(12), np.arange(3)) >= 7] = np.nan
    alone, actual = (run_inference([initial, transition, array], [7]) for array in (spans, padded))
    for key, expected in alone.items():
        np.testing.assert_allclose(
            actual[key][:, :7] if expected.ndim > 1 else actual[key], expected
        )
    assert (actual["states"][:, 7:] == -1).all() and not actual["marginals"][:, 7:].any()


def test_nan_inside_a_row_is_not_hidden():
    scores = draw_scores(2, 6, 2, 3)
    scores[2][0, 2, 0, 1] = np.nan
    assert np.isnan(run_inference(scores, [6, 6])["total"]).tolist() == [True, False]


def test_a_row_longer_than_its_spans_is_impossible():
    assert np.isinf(run_inference(draw_scores(3, 4, 2, 3), [4, 5, 9])["total"]).tolist() == [
        0,
        1,
        1,
    ]


def test_empty_batch():
    assert run_inference(draw_scores(0, 0, 2, 3), [])["states"].shape == (0, 0)


@pytest.mark.parametrize("scale", [3, 100])
def test_two_thousand_steps(scale):
    scores = draw_scores(1, 2000, 4, 3, scale)
    row_scores, actual = [np.float64(array[0]) for array in scores], run_inference(scores, [2000])
    segments = oracle.list_segments(actual["states"][0], actual["starts"][0])
    assert actual["total"][0] == pytest.approx(oracle.run_backward(*row_scores), rel=1e-5)
    assert oracle.score_segments(*row_scores, segments) == pytest.approx(
        oracle.run_backward(*row_scores, np.maximum)
    )
    steps_covered = actual["marginals"][0].sum(axis=(0, 2)) @ np.arange(1, 5)
    assert steps_covered == pytest.approx(2000, rel=1e-3)


@pytest.mark.parametrize("scale", [1, 600])
def test_gradient_matches_finite_differences(scale):
    scores = [np.float64(array) for array in draw_scores(1, 4, 2, 3, scale)]
    tensors = [tf.constant(array) for array in scores]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        total = 3 * semi_markov.log_likelihood(*tensors, [4])
    for array, gradient in zip(scores, tape.gradient(total, tensors), strict=True):
        for index in np.ndindex(array.shape):
            before = oracle.run_backward(*(part[0] for part in scores))
            array[index] += 1e-6
            after = oracle.run_backward(*(part[0] for part in scores))
            assert gradient.numpy()[index] == pytest.approx(3e6 * (after - before), abs=1e-4)


def test_sampled_segments_are_as_common_as_their_marginals():
    scores, draws = draw_scores(1, 4, 3, 2, forbidden=0.1), 4000
    spans = np.repeat(scores[2], draws, axis=0)
    drawn = semi_markov.sample(*scores[:2], spans, np.full(draws, 4), SEED)
    counts = np.zeros(spans.shape[1:])
    for states, starts in zip(drawn.states.numpy(), drawn.starts.numpy(), strict=True):
        for start, size, state in oracle.list_segments(states, starts):
            counts[start, size - 1, state] += 1
    expected = oracle.enumerate_all(*(array[0] for array in scores), 4)[2]
    np.testing.assert_allclose(counts / draws, expected, atol=0.03)


def test_runs_from_a_saved_model_with_free_shapes(tmp_path):
    module = tf.Module()
    module.run = DYNAMIC
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, tmp_path, options=options)
    scores = draw_scores(2, 4, 2, 3, scale=300)
    actual = run_inference(scores, [4, 3], tf.saved_model.load(tmp_path).run)
    assert_matches_enumeration(scores, [4, 3], actual)


def build_coin_model(**changes):
    arguments = {
        "initial_distribution": tfd.Categorical(probs=[0.7, 0.3]),
        "transition_distribution": tfd.Categorical(probs=[[0.1, 0.9], [1.0, 0.0]]),
        "duration_distribution": tfd.Poisson([0.5, 2.0]),
        "observation_distribution": tfd.Bernoulli(probs=[0.1, 0.8]),
        "num_steps": 4,
        "max_duration": 3,
    }
    return HiddenSemiMarkovModel(**arguments | changes)


def test_segments_of_one_step_make_a_hidden_markov_model():
    rng = np.random.default_rng(0)
    initial = tfd.Categorical(logits=np.float32(rng.normal(size=[2, 3])))
    transition = tfd.Categorical(logits=np.float32(rng.normal(size=[3, 3])))
    step = tfd.MultivariateNormalDiag(np.float32(rng.normal(size=[2, 3, 4])))
    chain = tfd.HiddenMarkovModel(initial, transition, step, 6)
    model = HiddenSemiMarkovModel(initial, transition, tfd.Categorical(probs=[1.0]), step, 6)
    data = model.sample(5, seed=SEED)
    assert (model.batch_shape, model.event_shape) == (chain.batch_shape, chain.event_shape)
    assert data.shape == (5, 2, 6, 4)
    np.testing.assert_allclose(model.log_prob(data), chain.log_prob(data), rtol=1e-5)
    np.testing.assert_allclose(model.log_prob(data[0, 0]), chain.log_prob(data[0, 0]), rtol=1e-5)
    np.testing.assert_array_equal(model.posterior_mode(data), chain.posterior_mode(data))
    marginals = [model.posterior_marginals(data).probs_parameter() for model in (model, chain)]
    np.testing.assert_allclose(*marginals, atol=1e-4)


def test_probabilities_sum_to_one_and_match_samples():
    outcomes = np.int32(list(itertools.product([0, 1], repeat=4)))
    probabilities = build_coin_model().prob(outcomes).numpy()
    drawn = build_coin_model().sample(10_000, seed=SEED).numpy() @ [8, 4, 2, 1]
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(np.bincount(drawn) / 10_000, probabilities, atol=0.015)


def test_step_marginals_add_up_the_spans_that_cover_each_step():
    data = [1, 0, 1, 1]
    spans, expected = build_coin_model().posterior_spans(data).numpy(), np.zeros([4, 2])
    for start, extra in np.ndindex(4, 3):
        expected[start : start + extra + 1] += spans[start, extra]
    np.testing.assert_allclose(
        build_coin_model().posterior_marginals(data).probs, expected, atol=1e-6
    )


def test_padded_observations_equal_unpadded_and_leave_gradients_finite():
    rate = tf.Variable([1.0, 5.0])
    model = build_coin_model(observation_distribution=tfd.Exponential(rate))
    padded, lengths = [[0.1, 2.0, np.nan, -1.0], [0.3, 0.1, 3.0, 1.0]], [2, 4]
    with tf.GradientTape() as tape:
        together = model.log_prob(padded, lengths=lengths)
    alone = [model.log_prob(row[:length]) for row, length in zip(padded, lengths, strict=True)]
    np.testing.assert_allclose(together, alone, rtol=1e-6)
    assert np.isfinite(tape.gradient(together, model.trainable_variables)).all()
    modes = model.posterior_mode(padded, lengths).numpy()
    assert modes[0].tolist() == [*model.posterior_mode(padded[0][:2]).numpy(), -1, -1]


def test_constraints_hold_in_inference_and_sampling():
    only_state_one = np.array([False, True])
    model = build_coin_model(observation_distribution=tfd.Deterministic([3.0, 7.0]))
    drawn = model.sample(5, seed=SEED, lengths=3, allowed=only_state_one)
    assert drawn.numpy().tolist() == [[7, 7, 7, 0]] * 5
    assert build_coin_model().posterior_mode(
        [0, 0, 0], allowed=only_state_one
    ).numpy().tolist() == [1, 1, 1]
    posterior = build_coin_model().posterior_sample([0, 0, 0], allowed=only_state_one, seed=SEED)
    assert posterior.starts.numpy().tolist() == [True, False, False]
    assert build_coin_model().log_prob([0, 0, 0, 0], allowed=only_state_one) == -np.inf


def test_whole_span_scores_with_a_chain_for_each_row_under_xla():
    initial, transition, spans = draw_scores(2, 5, 3, 3)
    durations = np.log(np.float32([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.3, 0.4, 0.3]]))

    @tf.function(jit_compile=True)
    def log_prob(spans):
        parts = [tfd.Categorical(logits) for logits in (initial, transition, durations)]
        with tf.GradientTape() as tape:
            tape.watch(spans)
            model = HiddenSemiMarkovModel(*parts, lambda _: spans, 5, censored=False)
            total = model.log_prob(tf.zeros([2, 5], tf.int32), lengths=tf.constant([5, 3]))
        return total, tape.gradient(total, spans)

    totals, gradients = log_prob(tf.constant(spans))
    for row, length in enumerate([5, 3]):
        chain = [tf.nn.log_softmax(array[row]).numpy() for array in (initial, transition)]
        total, _, posterior = oracle.enumerate_all(*chain, spans[row] + durations.T, length)
        assert totals.numpy()[row] == pytest.approx(total, abs=1e-4)
        np.testing.assert_allclose(gradients[row], posterior, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "probs"),
    [
        ("initial_distribution", [1.0, 0.0]),
        ("transition_distribution", [[0.0, 1.0], [1.0, 0.0]]),
        ("duration_distribution", [[0.5, 0.0, 0.5], [0.4, 0.6, 0.0]]),
        ("observation_distribution", [[1.0, 0.0], [0.3, 0.7]]),
    ],
)
def test_zero_probs_have_the_gradient_of_masked_logits(name, probs):
    is_allowed = np.array(probs) > 0
    logits = tf.Variable(np.log(np.float32(probs) + ~is_allowed))

    def compute_gradient(make_categorical):
        with tf.GradientTape() as tape:
            total = build_coin_model(**{name: make_categorical()}).log_prob([0, 1, 1, 0])
        return tape.gradient(total, logits)

    actual = compute_gradient(lambda: tfd.Categorical(probs=tf.exp(logits) * is_allowed))
    expected = compute_gradient(lambda: tfd.Categorical(tf.where(is_allowed, logits, -60.0)))
    assert np.isfinite(actual).all()
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_invalid_arguments_are_named():
    with pytest.raises(ValueError, match="has 2 states"):
        build_coin_model(observation_distribution=tfd.Bernoulli(probs=[0.1, 0.2, 0.3]))
    with pytest.raises(ValueError, match="max_duration"):
        build_coin_model(max_duration=None)
    with pytest.raises(tf.errors.InvalidArgumentError, match="lengths exceed"):
        build_coin_model().log_prob([0, 1], lengths=3)


def test_docstring_example_runs():
    result = doctest.testmod(distribution)
    assert result.attempted and not result.failed
