"""Times the hidden semi-Markov model beside tfd.HiddenMarkovModel and torch-struct.

    python benchmarks/distribution.py [--torch_python PYTHON_WITH_TORCH_STRUCT]

Each peer solves the same problem, and the run fails if its likelihood differs from ours.
"""

import argparse
import json
import statistics
import subprocess
import time

import numpy as np

SPAN_SIZE = (16, 25, 4, 55)
MODEL_SIZES = [(16, 25, 1, 55), (16, 25, 4, 55), (1, 2000, 20, 4)]
"""Batch, steps, longest segment, states."""


def measure_milliseconds(call, seconds=0.7):
    """The median of the calls that fit in `seconds`."""
    times = []
    while sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def draw_arrays(*shapes, scale=1):
    rng = np.random.default_rng(0)
    return [scale * rng.standard_normal(shape, np.float32) for shape in shapes]


def draw_span_scores(size, scale=1):
    batch, _, _, states = size
    return draw_arrays((batch, states), (batch, states, states), size, scale=scale)


def time_torch_struct(size):
    """A row at a time: its chart for the whole batch would take over 10 GB."""
    import torch
    import torch_struct

    scores = [torch.tensor(array, requires_grad=True) for array in draw_span_scores(size)]
    totals = {}

    def compute_likelihood_and_gradient():
        for row, (initial, transition, spans) in enumerate(zip(*scores, strict=True)):
            first = (initial[:, None] - np.log(len(initial))).expand_as(transition)
            transitions = torch.stack([first, *[transition.T] * (len(spans) - 1)])
            edges = torch.nn.functional.pad(spans, (0, 0, 1, 0))[..., None] + transitions[:, None]
            total = torch_struct.SemiMarkov().sum(edges[None])
            torch.autograd.grad(total.sum(), scores)
            totals[row] = total.item()

    return measure_milliseconds(compute_likelihood_and_gradient), list(totals.values())


def time_graph(function, arrays, xla):
    import tensorflow as tf

    compiled, tensors = tf.function(function, jit_compile=xla), [*map(tf.constant, arrays)]
    result = compiled(*tensors)
    return measure_milliseconds(lambda: compiled(*tensors)), result


def add_gradient(function):
    import tensorflow as tf

    def compute_value_and_gradient(*tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            value = function(*tensors)
        return value, tape.gradient(value, tensors, unconnected_gradients="zero")

    return compute_value_and_gradient


def time_span_likelihood(size, torch_python):
    from tfkg.hsmm import semi_markov

    lengths = [size[1]] * size[0]
    function = add_gradient(lambda *scores: semi_markov.log_likelihood(*scores, lengths))
    compiled, (totals, _) = time_graph(function, draw_span_scores(size), xla=True)
    row = {
        "size": size,
        "tfkg, XLA": compiled,
        "very peaked, XLA": time_graph(function, draw_span_scores(size, 100), xla=True)[0],
        "no XLA": time_graph(function, draw_span_scores(size), xla=False)[0],
    }
    if torch_python:
        command = [torch_python, __file__, "--torch_size", *map(str, size)]
        row["torch-struct"], peer_totals = json.loads(subprocess.check_output(command))
        np.testing.assert_allclose(totals, peer_totals, rtol=1e-4)
    return row


def time_model_methods(size):
    import tensorflow as tf
    from tensorflow_probability import distributions as tfd

    from tfkg.hsmm.distribution import HiddenSemiMarkovModel

    batch, steps, max_length, states = size
    data, *parameters = draw_arrays(
        (batch, steps), states, (states, states), (states, max_length), states
    )

    def build_semi_markov_model(initial, transition, duration, means):
        chain = map(tfd.Categorical, (initial, transition, duration))
        return HiddenSemiMarkovModel(*chain, tfd.Normal(means, 1), steps)

    def build_markov_model(initial, transition, duration, means):
        """The same model as a plain chain, with a state for each state and steps remaining."""
        initial, transition, duration = map(tf.nn.softmax, (initial, transition, duration))
        ending = tf.one_hot(0, max_length)[:, None, None] * transition[:, None, :, None] * duration
        waiting = np.kron(np.eye(states), np.eye(max_length, k=-1))
        transitions = tf.reshape(ending, waiting.shape) + waiting + 1e-30
        first = tf.reshape(initial[:, None] * duration, [-1])
        chain = tfd.Categorical(probs=first), tfd.Categorical(probs=transitions)
        return tfd.HiddenMarkovModel(*chain, tfd.Normal(tf.repeat(means, max_length), 1), steps)

    def list_operations(build):
        return {
            "log_prob and gradient": add_gradient(lambda x, *p: build(*p).log_prob(x)),
            "posterior_marginals": lambda x, *p: build(*p).posterior_marginals(x).probs_parameter(),
            "posterior_mode": lambda x, *p: build(*p).posterior_mode(x),
            "sample": lambda x, *p: build(*p).sample(batch, seed=(1, 2)),
        }

    for name, function in list_operations(build_semi_markov_model).items():
        arrays, peer = [data, *parameters], list_operations(build_markov_model)[name]
        elapsed, actual = time_graph(function, arrays, xla=True)
        compiled, expected = time_graph(peer, arrays, xla=True)
        if name.startswith("log_prob"):
            np.testing.assert_allclose(actual[0], expected[0], rtol=1e-4)
        best = min(compiled, time_graph(peer, arrays, xla=False)[0])
        yield {"size": size, "method": name, "tfkg": elapsed, "tfd.HiddenMarkovModel": best}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch_python", help="an interpreter that has torch and torch-struct")
    parser.add_argument("--torch_size", type=int, nargs=4, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.torch_size:
        print(json.dumps(time_torch_struct(flags.torch_size)))
        return
    from tabulate import tabulate

    spans = [time_span_likelihood(SPAN_SIZE, flags.torch_python)]
    for rows in spans, [row for size in MODEL_SIZES for row in time_model_methods(size)]:
        print(tabulate(rows, "keys", "github", floatfmt=",.2f"), end="\n\n")


if __name__ == "__main__":
    main()
