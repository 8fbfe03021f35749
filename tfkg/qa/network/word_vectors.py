"""The frozen word-piece embeddings of a pretrained BERT-style encoder."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from tfkg.errors import UserError
from tfkg.ops.folding import fold_text
from tfkg.ops.indexing import find_true_indices
from tfkg.ops.stored_array import StoredArray
from tfkg.qa.network.layers import reshape_like
from tfkg.training.downloads import MINILM, fetch_model_directory

UNKNOWN_PIECE, CONTINUATION = "[UNK]", "##"
PREFIX_LENGTH = 3
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


@dataclasses.dataclass(frozen=True)
class PieceTable:
    pieces: list[str]
    """The WordPiece vocabulary. Piece 0 is padding."""
    vectors: np.ndarray
    """Centred unit vectors in float16, `[piece, width]`. Padding has zeros."""


@functools.cache
def load_piece_table(source: str) -> PieceTable:
    """Loads the encoder that `--word_vectors` names: `auto`, a Hugging Face name or a directory."""
    import keras_hub

    if source == "auto" or Path(source).is_dir():
        directory = fetch_model_directory(
            MINILM, "" if source == "auto" else source, "word_vectors"
        )
    else:
        model = dataclasses.replace(MINILM, repository=source, revision="main")
        directory = fetch_model_directory(model, "", "word_vectors")
    try:
        backbone = keras_hub.models.BertBackbone.from_preset(str(directory), num_layers=0)
    except (ValueError, KeyError, OSError) as error:
        raise UserError(f"--word_vectors={source} is not a BERT-style model: {error}") from error
    pieces = (directory / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
    vectors = backbone.token_embedding.embeddings.numpy()[: len(pieces)]
    vectors -= vectors.mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[0] = 0
    return PieceTable(pieces, vectors.astype(np.float16))


class WordVectors:
    """Splits words into pieces and embeds them, inside the graph."""

    def __init__(self, table: PieceTable) -> None:
        self.table, self.width = table, table.vectors.shape[1]
        self._vectors = StoredArray(table.vectors)
        stems = [piece.removeprefix(CONTINUATION) for piece in table.pieces]
        prefixes = [stem[:PREFIX_LENGTH] if len(stem) >= PREFIX_LENGTH else "" for stem in stems]
        self._prefixes = StoredArray(
            np.unique(["", *prefixes[1:]], return_inverse=True)[1].astype(np.int32)
        )
        ids = {piece: index for index, piece in enumerate(table.pieces)}
        self._word_ids = np.array(
            [ids.get(stem, ids[piece]) for stem, piece in zip(stems, table.pieces, strict=True)]
        )
        self._tokenizer = tf_text.FastWordpieceTokenizer(
            table.pieces,
            token_out_type=tf.int32,
            unknown_token=UNKNOWN_PIECE,
            no_pretokenization=True,
        )

    def get_prefixes(self, pieces: tf.Tensor) -> tf.Tensor:
        """An id that pieces with the same first letters share, or 0."""
        return self._prefixes.gather(pieces)

    def split_words(self, words: tf.Tensor, width: int) -> tf.Tensor:
        """The first `width` pieces of each folded word, `[word, width]`."""
        pieces = self._tokenizer.tokenize(words)
        splits = tf.cast(pieces.row_splits, tf.int32)
        indices = splits[:-1, None] + tf.range(width)
        indices = tf.where(indices < splits[1:, None], indices + 1, 0)
        return tf.gather(tf.pad(pieces.values, [[1, 0]]), indices)

    def split_names(self, names: Sequence[str], width: int) -> np.ndarray:
        """The last `width` pieces of each identifier, `[name, width]`.

        A continuation piece that is also a word counts as that word, as in `clubname`.
        """
        words = [[fold_text(word) for word in _NAME_WORD.findall(name)] for name in names]
        flat_words = tf.constant([word for each in words for word in each], tf.string)
        pieces = self._tokenizer.tokenize(flat_words)
        splits = pieces.row_splits.numpy()[np.cumsum([0, *map(len, words)])]
        indices = np.maximum(splits[:-1], splits[1:] - width)[:, None] + np.arange(width)
        ids = np.append(self._word_ids[pieces.values.numpy()], 0)
        return ids[np.where(indices < splits[1:, None], indices, -1)].astype(np.int32)

    def embed_phrases(self, pieces: np.ndarray | tf.Tensor) -> tf.Tensor:
        """The normalised sum of the vectors along the last axis of `pieces`."""
        pieces = tf.convert_to_tensor(pieces)
        flat_pieces = tf.reshape(pieces, [-1])
        indices = find_true_indices(flat_pieces > 0)  # Most of `pieces` is padding.
        embedded = tf.cast(self._vectors.gather(tf.gather(flat_pieces, indices)), tf.float32)
        length = pieces.shape[-1]
        sums = tf.math.unsorted_segment_sum(embedded, indices // length, tf.size(pieces) // length)
        units = tf.math.l2_normalize(sums, -1, 1e-6) if length > 1 else sums
        return reshape_like(units, pieces, pieces.shape.rank - 1, [self.width])
