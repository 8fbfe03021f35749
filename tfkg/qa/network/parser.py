"""The parser: a Keras model from a question's features to a distribution over layouts."""

import keras
import tensorflow as tf
from keras import ops

from tfkg.ops.constants import MASKED_LOGIT
from tfkg.qa.config import QAConfig
from tfkg.qa.network.decoder import Decoder, DecoderMemory
from tfkg.qa.network.encoder import Encoder
from tfkg.qa.network.layers import Dropout
from tfkg.qa.network.word_vectors import PieceTable, WordVectors
from tfkg.qa.program.features import Features, Targets


class Parser(keras.Model):
    def __init__(self, piece_width: int, width: int, layer_count: int, lstm_width: int) -> None:
        super().__init__(name="parser")
        self.encoder = Encoder(piece_width, width, layer_count)
        self.decoder = Decoder(width, lstm_width)
        self.calibration = self.add_weight([4], "zeros", trainable=False, name="calibration")
        """The weights of `calibration.compute_confidence`."""
        self.built = True

    def encode_questions(
        self, features: Features, vectors: WordVectors, dropout: Dropout
    ) -> DecoderMemory:
        return self.decoder.build_memory(self.encoder.encode_features(features, vectors, dropout))

    def score_steps(
        self, features: Features, targets: Targets, vectors: WordVectors, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`Decoder.score_actions` under teacher forcing. The step axis is layout by step."""
        memory = self.encode_questions(features, vectors, dropout)
        batch_size, layout_count, step_count, action_count = ops.shape(targets.fits)
        flat_shape = [batch_size, layout_count * step_count]
        previous = ops.pad(targets.actions[..., :-1], [[0, 0], [0, 0], [1, 0]])
        ids = (
            ops.reshape(each, flat_shape) for each in (previous, targets.states, targets.contexts)
        )
        inputs = dropout(self.decoder.embed_inputs(memory, *ids))
        sequences = ops.reshape(inputs, [batch_size * layout_count, step_count, inputs.shape[-1]])
        outputs = ops.reshape(self.decoder.lstm(sequences), [*flat_shape, self.decoder.lstm.units])
        use_counts = tf.cumsum(tf.one_hot(targets.actions, action_count), 2, exclusive=True)
        fits, is_used = (
            ops.reshape(each, [*flat_shape, action_count])
            for each in (targets.fits, use_counts > 0)
        )
        return self.decoder.score_actions(memory, outputs, fits, is_used, dropout)

    def compute_losses(
        self, features: Features, targets: Targets, vectors: WordVectors, dropout: Dropout
    ) -> tf.Tensor:
        """The negative log of the summed probability of each question's layouts, `[batch]`."""
        log_probabilities, _ = self.score_steps(features, targets, vectors, dropout)
        log_probabilities = ops.reshape(log_probabilities, ops.shape(targets.fits))
        is_target = targets.actions[..., None] == ops.arange(
            ops.shape(targets.fits)[-1], dtype="int32"
        )
        is_target &= targets.fits > 0  # A padding step allows no action.
        scores = ops.sum(ops.where(is_target, log_probabilities, 0.0), [2, 3])
        return -ops.logsumexp(ops.where(ops.any(is_target, [2, 3]), scores, MASKED_LOGIT), 1)


def build_parser(config: QAConfig, table: PieceTable) -> Parser:
    """A parser of the sizes in `config`, with random weights."""
    return Parser(table.vectors.shape[1], config.embed_dim_txt, config.num_layers, config.lstm_dim)
