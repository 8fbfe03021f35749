"""A segmental language model with one state (Sun and Deng 2018, arXiv:1810.03167).

Each segment is a candidate word, scored given its prefix by a mixture of softmaxes:

    p(word | prefix) = sum over c of  p(c | prefix) p(word | c)

The softmaxes do not depend on the prefix, so a batch normalises each of them only once.
"""

import keras
import numpy as np
import tensorflow as tf

from tfkg.hsmm.data.candidates import Candidates
from tfkg.hsmm.network.lattice import Lattice
from tfkg.hsmm.semi_markov import LOG_ZERO

CLASS_COUNT = 8
CONTEXT_LENGTH = 2
EMBEDDING_DIM = 16
FREQUENCY_SCALE, CLASS_SCALE = 10.0, 3.0
"""Factors on the two tables of logits, and so on their learning rates."""
LENGTH_PENALTY = 0.024
"""A word's prior is `exp(-LENGTH_PENALTY * information ** 2)`, where `information` is its length
times the units' entropy. Maximum likelihood alone joins words into frequent phrases."""


class WordModel(keras.Model):
    def __init__(self, candidates: Candidates) -> None:
        super().__init__(name="word_model")
        word_count = len(candidates.words)
        initial_logits = np.log(candidates.counts)[:, None] / FREQUENCY_SCALE
        self.frequency_logits = self.add_weight(
            shape=(word_count, 1), initializer=lambda *_, **__: initial_logits, name="frequencies"
        )
        self.class_logits = self.add_weight(
            shape=(word_count, CLASS_COUNT), initializer="random_normal", name="classes"
        )
        self.unit_embedding = keras.layers.Embedding(candidates.unit_count + 1, EMBEDDING_DIM)
        self.unit_embedding.build()
        self.context_layer = keras.layers.Dense(CLASS_COUNT)
        self.context_layer.build((None, CONTEXT_LENGTH * EMBEDDING_DIM))
        information = candidates.unit_entropy * np.arange(1, candidates.max_length + 1)
        self._penalties = np.float32(LENGTH_PENALTY * information**2)
        self.built = True

    def build_lattice(self, span_ids: tf.Tensor, lengths: tf.Tensor, has_prior: bool) -> Lattice:
        """Scores the candidates `span_ids` `[batch, start, length]`, in which -1 is none."""
        time = tf.shape(span_ids)[1]
        units = self.unit_embedding(tf.pad(span_ids[..., 0] + 1, [[0, 0], [CONTEXT_LENGTH, 0]]))
        context = tf.concat([units[:, i : i + time] for i in range(CONTEXT_LENGTH)], 2)
        classes = tf.nn.softmax(self.context_layer(context))
        weights = tf.exp(FREQUENCY_SCALE * self.frequency_logits + CLASS_SCALE * self.class_logits)
        classes /= tf.reduce_sum(weights, 0)
        words = tf.gather(weights, tf.maximum(span_ids, 0))
        spans = tf.math.log(tf.reduce_sum(words * classes[:, :, None], 3) + 1e-30)
        spans = tf.where(span_ids < 0, LOG_ZERO, spans - has_prior * self._penalties)
        return Lattice(tf.zeros([1, 1]), tf.zeros([1, 1, 1]), spans[..., None], lengths)
