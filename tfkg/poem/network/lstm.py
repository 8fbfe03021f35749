"""The character LSTM of the four routes to a keyword.

rejection      an unconditional decoder, sampled until the keyword appears
keyword_lstm   a second LSTM reads the keyword, and its state starts the decoder
weighted_loss  the same, with the keyword's characters weighted more in the loss
reinforce      the same as keyword_lstm, then rewarded for samples that hold the keyword
"""

import keras
import numpy as np
import tensorflow as tf

from tfkg.poem.network.cues import NUM_CUES, Tensors, encode_cues, shift_positions
from tfkg.poem.network.softmax import (
    compute_cross_entropy,
    compute_log_frequencies,
    project_features,
)
from tfkg.poem.prosody.forms import MAX_KEYWORD_LENGTH
from tfkg.poem.prosody.layout import Layout
from tfkg.poem.prosody.spans import gather_spans


class KeywordLSTM(keras.Model):
    """A batch row is one poem. A keyword is ids plus one, `[row, character]`, padded with 0."""

    def __init__(self, counts: np.ndarray, dim: int, reads_keyword: bool) -> None:
        super().__init__()
        self.dim = dim
        normal = keras.initializers.RandomNormal
        self.embeddings = self.add_weight((len(counts), dim), normal(0, 0.5), name="embeddings")
        self.cue_embeddings = self.add_weight((NUM_CUES, dim), normal(0, 0.15), name="cues")
        self.bias = self.add_weight((len(counts),), "zeros", name="bias")
        self.bias.assign(compute_log_frequencies(counts))
        self.decoder = keras.layers.LSTM(dim, return_sequences=True, use_cudnn=False)
        self.decoder.build((None, None, dim))
        self.encoder = keras.layers.LSTMCell(dim) if reads_keyword else None
        if self.encoder:
            self.encoder.build((None, dim))
        self.built = True

    def call(self, batch: Tensors, keyword: tf.Tensor | None = None) -> tf.Tensor:
        """Each character's negative log-probability, `[row, position]`; 0 at padding.

        `keyword` defaults to the span that `batch["planned"]` marks.
        """
        targets = batch["characters"]
        inputs = shift_positions(self.embed_characters(targets), -1) + self.embed_layout(batch)
        keyword = extract_keyword(batch) if keyword is None else keyword
        losses = compute_cross_entropy(
            self.decoder(inputs, initial_state=self.encode_keyword(keyword)),
            targets,
            self.gather_output_embeddings,
            self.bias,
            batch["candidates"],
            batch["corrections"],
        )
        return tf.where(batch["width"] > 0, losses, 0.0)

    def encode_keyword(self, keyword: tf.Tensor) -> list[tf.Tensor]:
        """The decoder's initial state."""
        state = [tf.zeros([tf.shape(keyword)[0], self.dim])] * 2
        if self.encoder is None:
            return state
        for ids in tf.unstack(keyword, MAX_KEYWORD_LENGTH, axis=1):
            _, read = self.encoder(self.embed_characters(tf.maximum(ids - 1, 0)), state)
            state = [tf.where(ids[:, None] > 0, *pair) for pair in zip(read, state, strict=True)]
        return state

    def embed_characters(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.embeddings), ids)

    def gather_output_embeddings(self, ids: tf.Tensor) -> tf.Tensor:
        return self.embed_characters(ids) * (6 * self.dim**-0.5)

    def embed_layout(self, inputs: Tensors) -> tf.Tensor:
        """`[row, position, dim]` from the fields of a `Layout`. The decoder gets no plan."""
        plan = dict.fromkeys(("planned", "kinds", "tones", "rhymes"), tf.zeros_like(inputs["line"]))
        cues = encode_cues({name: inputs[name] for name in Layout._fields} | plan)
        return project_features(cues, self.cue_embeddings)


def extract_keyword(batch: Tensors) -> tf.Tensor:
    """The one span of each row that `planned` marks."""
    marked = tf.where(batch["planned"], batch["characters"] + 1, 0)
    return tf.gather(gather_spans(marked), tf.argmax(tf.sign(marked), 1, tf.int32), batch_dims=1)
