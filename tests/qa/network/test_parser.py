import keras
import numpy as np
import pytest
import tensorflow as tf

from tfkg.ops.indexing import gather_rows
from tfkg.qa.execution.action_space import ActionSpace
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.network import calibration
from tfkg.qa.network.decoding import decode_layouts
from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.link_predictor import LinkPredictor, infer_parallel_facts
from tfkg.qa.network.parser import Parser
from tfkg.qa.network.question_reader import QuestionReader
from tfkg.qa.network.shipped_weights import WEIGHTS_FILE, load_shipped_weights
from tfkg.qa.program.features import Targets
from tfkg.text.countries import load_country_facts
from tfkg.text.graphs import Graph


def test_beam_scores_equal_teacher_forced_scores(vectors):
    reader = QuestionReader(GraphIndex(Graph.from_facts(load_country_facts())), vectors)
    parser, space = Parser(vectors.width, 128, 3, 192), ActionSpace(reader.index)
    assert load_shipped_weights(parser, vectors.table)
    reading = reader.read_chunk(
        tf.constant(["capital of Peru", "which countries have over 5 neighbours"])
    )
    rows, scores, actions, _ = decode_layouts(parser, vectors, space, reading, 4, 20.0)
    frames, fits = space.replay_actions(reading.context, rows, actions)
    is_present = np.cumsum(actions == 0, 1) - (actions == 0).numpy() == 0
    columns = actions, frames[..., 0], frames[..., 1], fits * is_present[..., None]
    targets = Targets(*(column[:, None] for column in columns))
    losses = parser.compute_losses(gather_rows(reading.features, rows), targets, vectors, Dropout())
    assert set(rows.numpy()) == {0, 1}
    np.testing.assert_allclose(-losses, scores, atol=1e-3)


def test_shipped_weights_are_small_and_fit_only_their_sizes(vectors):
    keras.utils.set_random_seed(0)
    assert WEIGHTS_FILE.stat().st_size < 10_000_000
    assert not load_shipped_weights(Parser(vectors.width, 64, 3, 192), vectors.table)


def test_calibration_recovers_known_weights():
    rng, expected = np.random.default_rng(0), np.array([-0.7, 0.9, -1.2, 0.4])
    inputs = np.column_stack(
        [np.ones(40_000), rng.normal(1, 2, 40_000), rng.random([40_000, 2]) < 0.3]
    )
    is_right = rng.random(len(inputs)) < 1 / (1 + np.exp(-inputs @ expected))
    np.testing.assert_allclose(calibration.fit_weights(inputs, is_right), expected, atol=0.08)


def test_parallel_relation_fills_only_missing_subjects():
    facts = np.array([[0, 0, 9], [0, 1, 9], [1, 0, 8], [1, 1, 8], [2, 1, 7], [3, 0, 6], [3, 1, 5]])
    assert infer_parallel_facts(facts, 2, facts[:0]).tolist() == [[2, 0, 7]]


@pytest.mark.parametrize("town", range(4))
def test_link_predictor_guesses_what_neighbours_have(town):
    people = [(f"p{town}_{index}", town) for town in range(4) for index in range(12)]
    facts = [(name, "lives_in", f"town{home}") for name, home in people]
    facts += [
        (name, "speaks", f"language{home}") for name, home in people if not name.endswith("_0")
    ]
    graph = Graph.from_facts(facts)
    topic, path = graph.entities.index(f"p{town}_0"), [2 * graph.relations.index("speaks")]
    entities, probabilities = LinkPredictor(GraphIndex(graph), 8).predict_objects(
        tf.constant([topic]), tf.constant([0]), tf.constant([path])
    )
    assert graph.entities[entities[0, np.argmax(probabilities[0])]] == f"language{town}"
