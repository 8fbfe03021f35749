"""Scores entities as the objects of facts that the graph lacks. Only `guess` uses it.

Entities get spectral embeddings of the adjacency matrix. Each directed relation is the affine map,
fitted by ridge regression, from its subjects' embeddings to its objects'.
"""

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfkg.ops.control_flow import run_while_loop
from tfkg.ops.stored_array import StoredArray
from tfkg.qa.execution.graph_index import GraphIndex
from tfkg.qa.execution.memory import NO_FACTS

MAX_ENTITIES = 50_000
"""This many entities, those with the most facts, have an embedding."""
MAX_MAPS = 2_000
"""This many directed relations, those with the most facts, have a map."""
POWER_ITERATIONS = 6
RIDGE_PENALTY = 1.0
CANDIDATE_COUNT = 200
SIMILARITY_SCALE = 8.0
MIN_PARALLEL_FRACTION = 0.05
"""A relation parallels another if it repeats this fraction of that one's pairs."""


def infer_parallel_facts(facts: np.ndarray, relation_count: int, implied: np.ndarray) -> np.ndarray:
    """Where a subject lacks a relation in `facts` and `implied`, the facts of the relation that
    most often joins the same pairs of entities, as a film's writer often is its director."""
    facts = np.concatenate([facts, implied])
    pairs = facts[:, 0].astype(np.int64) << 32 | facts[:, 2]
    order = np.argsort(pairs)
    repeats = np.flatnonzero(pairs[order[1:]] == pairs[order[:-1]])
    first, second = facts[order[repeats], 1], facts[order[repeats + 1], 1]
    shape = (relation_count, relation_count)
    counts = sparse.coo_array((np.ones(len(first)), (first, second)), shape).tocsr()
    counts += counts.T
    sizes, inferred = np.bincount(facts[:, 1], minlength=relation_count), [NO_FACTS]
    best_counts = counts.max(axis=1).toarray().ravel()
    for relation in np.flatnonzero(best_counts >= np.maximum(MIN_PARALLEL_FRACTION * sizes, 2)):
        parallel = facts[facts[:, 1] == counts[[relation]].argmax()]
        parallel = parallel[~np.isin(parallel[:, 0], facts[facts[:, 1] == relation, 0])]
        parallel[:, 1] = relation
        inferred.append(parallel)
    return np.concatenate(inferred)


class LinkPredictor:
    def __init__(self, index: GraphIndex, width: int) -> None:
        facts, entity_count = index.graph.facts, len(index.graph.entities)
        degrees = np.bincount(facts[:, ::2].ravel(), minlength=entity_count)
        self.entities = np.argsort(-degrees, kind="stable")[:MAX_ENTITIES].astype(np.int32)
        rows = np.full(entity_count, len(self.entities), np.int32)  # The last row is zeros.
        rows[self.entities] = np.arange(len(self.entities))
        facts = facts[(rows[facts[:, ::2]] < len(self.entities)).all(1)]
        subjects, objects = rows[facts[:, 0]], rows[facts[:, 2]]
        self.embeddings = _embed_entities(subjects, objects, len(self.entities), width)
        map_ids, maps = _fit_maps(
            self.embeddings,
            np.concatenate([subjects, objects]),
            np.concatenate([2 * facts[:, 1], 2 * facts[:, 1] + 1]),
            np.concatenate([objects, subjects]),
            index.slots.directed_count,
        )
        self._memory = index.memory
        self._entities, self._rows = StoredArray(self.entities), StoredArray(rows)
        self._embeddings = StoredArray(np.pad(self.embeddings, [[0, 1], [0, 0]]))
        self._map_ids, self._maps = StoredArray(map_ids), StoredArray(maps)

    def predict_objects(
        self, topics: tf.Tensor, topic_rows: tf.Tensor, paths: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Candidate entities and their probabilities, `[row, candidate]`.

        Args:
            topics: The entities that the rows start from, with the row of each in `topic_rows`.
            paths: Directed relations, `[row, hop]`, with -1 where there is none.
        """
        embedded = self._embeddings.gather(self._rows.gather(topics))
        queries = tf.math.unsorted_segment_sum(embedded, topic_rows, tf.shape(paths)[0])

        def follow_hop(hop: tf.Tensor, queries: tf.Tensor, last: tf.Tensor) -> tuple:
            relations = paths[:, hop]
            maps = self._maps.gather(self._map_ids.gather(tf.maximum(relations, 0)))
            moved = tf.reduce_sum(maps[:, :-1] * queries[..., None], 1) + maps[:, -1]
            queries = tf.where((relations >= 0)[:, None], tf.math.l2_normalize(moved, 1), queries)
            return hop + 1, queries, tf.where(relations >= 0, relations, last)

        _, queries, last = run_while_loop(
            lambda hop, *_: hop < tf.shape(paths)[1],
            follow_hop,
            0,
            tf.math.l2_normalize(queries, 1),
            tf.fill([tf.shape(paths)[0]], -1),
        )
        similarities = tf.matmul(queries, self._embeddings(), transpose_b=True)[:, :-1]
        similarities, rows = tf.math.top_k(similarities, min(CANDIDATE_COUNT, len(self.entities)))
        candidates = self._entities.gather(rows)
        inverses = tf.bitwise.bitwise_xor(tf.maximum(last, 0), 1)[:, None]
        _, counts = self._memory.find_slots(candidates, inverses, tf.constant(True))
        weights = tf.exp(SIMILARITY_SCALE * similarities) * tf.sqrt(tf.cast(counts, tf.float32))
        weights = tf.where((last >= 0)[:, None], weights, 0.0)
        return candidates, tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, keepdims=True))


def _embed_entities(
    subjects: np.ndarray, objects: np.ndarray, count: int, width: int
) -> np.ndarray:
    """Unit vectors from the normalised adjacency's leading eigenvectors, by power iteration."""
    adjacency = sparse.csr_array(
        (np.ones(len(subjects), np.float32), (subjects, objects)), (count, count)
    )
    adjacency += adjacency.T
    scales = sparse.diags_array((adjacency.sum(1) + 1) ** -0.5)
    adjacency = scales @ adjacency @ scales
    vectors = np.random.default_rng(0).standard_normal([count, width], np.float32)
    for _ in range(POWER_ITERATIONS):
        vectors = tf.linalg.qr(vectors + adjacency @ vectors).q.numpy()
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return np.pad(vectors, [[0, 0], [0, width - vectors.shape[1]]]).astype(np.float32)


def _fit_maps(
    embeddings: np.ndarray,
    sources: np.ndarray,
    relations: np.ndarray,
    targets: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each directed relation's index into the maps, and the maps. Map 0 is the identity."""
    width, sizes = embeddings.shape[1], np.bincount(relations, minlength=count)
    groups = np.split(np.argsort(relations, kind="stable"), np.cumsum(sizes)[:-1])
    map_ids, maps = np.zeros(count, np.int32), [np.eye(width + 1, width)]
    for relation in np.argsort(-sizes, kind="stable")[: min(MAX_MAPS, np.count_nonzero(sizes))]:
        inputs = np.pad(embeddings[sources[groups[relation]]], [[0, 0], [0, 1]], constant_values=1)
        map_ids[relation] = len(maps)
        maps.append(tf.linalg.lstsq(inputs, embeddings[targets[groups[relation]]], RIDGE_PENALTY))
    return map_ids, np.array(maps, np.float32)
