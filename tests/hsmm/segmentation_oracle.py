"""Semi-Markov inference for one row, in float64 NumPy, by enumeration."""

import numpy as np


def list_segmentations(length, max_length, states, start=0):
    """Yields every list of (start, size, state) that covers the steps from `start` to `length`."""
    if start == length:
        yield []
    for size in range(1, min(max_length, length - start) + 1):
        for rest in list_segmentations(length, max_length, states, start + size):
            for state in range(states):
                yield [(start, size, state), *rest]


def score_segments(initial, transition, spans, segments):
    total, previous = 0.0, None
    for start, size, state in segments:
        total += float(initial[state] if previous is None else transition[previous, state])
        total += float(spans[start, size - 1, state])
        previous = state
    return total


def enumerate_all(initial, transition, spans, length):
    """Returns the log-likelihood, the best score and the posterior of each span."""
    candidates = list(list_segmentations(length, *spans.shape[1:]))
    scores = np.array(
        [score_segments(initial, transition, spans, segments) for segments in candidates]
    )
    total = np.logaddexp.reduce(scores)
    posterior = np.zeros(spans.shape)
    if total > -np.inf:
        for segments, probability in zip(candidates, np.exp(scores - total), strict=True):
            for start, size, state in segments:
                posterior[start, size - 1, state] += probability
    return total, scores.max(), posterior


def run_backward(initial, transition, spans, combine=np.logaddexp):
    """Sums from the last step to the first, for rows too long to enumerate."""
    length, max_length, states = spans.shape
    after = np.zeros((length + 1, states))
    for start in reversed(range(length)):
        sizes = range(1, min(max_length, length - start) + 1)
        opening = combine.reduce([spans[start, size - 1] + after[start + size] for size in sizes])
        after[start] = combine.reduce(transition + opening, axis=1)
    return combine.reduce(initial + opening)


def list_segments(states, starts):
    """Turns per-step states and start flags into a list of (start, size, state)."""
    edges = [*np.flatnonzero(starts), np.sum(states >= 0)]
    return [(a, b - a, states[a]) for a, b in zip(edges, edges[1:], strict=False)]
