import numpy as np
import pytest
import tensorflow as tf

from tfkg.ops.beam_search import run_beam_search
from tfkg.ops.constants import MASKED_LOGIT

END_TOKEN = 0
MAX_STEPS = 4


def search_with_lists(transitions, beam_size):
    """Beam search over a Markov chain that starts in token 1."""
    beams = [(0.0, ())]
    for _ in range(MAX_STEPS):
        candidates = []
        for score, tokens in beams:
            if END_TOKEN in tokens:
                candidates.append((score, tokens))
                continue
            for token, token_score in enumerate(transitions[tokens[-1] if tokens else 1]):
                if token_score > MASKED_LOGIT:
                    candidates.append((score + token_score, (*tokens, token)))
        beams = sorted(candidates, reverse=True)[:beam_size]
    return [(score, tokens[:-1]) for score, tokens in beams if END_TOKEN in tokens]


@pytest.mark.parametrize("beam_size", [1, 3, 200])
def test_beam_search_equals_search_with_lists(beam_size):
    rng = np.random.default_rng(beam_size)
    transitions = -rng.random([12, 4, 4], np.float32)
    transitions[rng.random(transitions.shape) < 0.3] = MASKED_LOGIT

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def run_search(first_tokens):
        return run_beam_search(
            lambda last, rows: (tf.gather_nd(transitions, tf.stack([rows, last], 1)), last),
            lambda _, tokens, rows: tokens,
            first_tokens,
            beam_size=beam_size,
            max_steps=MAX_STEPS,
            end_token=END_TOKEN,
            select_result=lambda last: last,
        )

    rows, scores, tokens, states = (x.numpy() for x in run_search([1] * len(transitions)))
    assert states.tolist() == [END_TOKEN] * len(rows)
    for row, row_transitions in enumerate(transitions):
        expected = search_with_lists(row_transitions, beam_size)
        actual = [tuple(sequence[sequence != END_TOKEN]) for sequence in tokens[rows == row]]
        assert sorted(actual) == sorted(sequence for _, sequence in expected)
        np.testing.assert_allclose(scores[rows == row], [score for score, _ in expected], 1e-5)
    assert run_search(tf.zeros([0], tf.int32)).rows.shape == [0]
