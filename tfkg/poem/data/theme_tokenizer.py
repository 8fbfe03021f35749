"""Splits text into theme words inside a graph. Titles in training and themes in serving use it."""

import tensorflow as tf

from tfkg.ops.indexing import search_sorted
from tfkg.poem.data.theme_words import KEY_BASE, MAX_WORD_LENGTH, to_key_digits


def tokenize_themes(code_points: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """The longest word that starts at each position, or 0 if it lies inside an earlier word.

    Args:
        code_points: Simplified text, `[row, position]`.
        keys: `ThemeWords.keys`.

    Returns:
        Indices into `keys`, `[row, position]`.
    """
    digits = to_key_digits(tf.cast(code_points, tf.int64))
    is_valid = (digits > 0) & (digits < KEY_BASE - 1)
    size, padding = tf.shape(digits)[1], [[0, 0], [0, MAX_WORD_LENGTH]]
    digits = tf.pad(tf.where(is_valid, digits, KEY_BASE - 1), padding, "CONSTANT", KEY_BASE - 1)
    key, words, lengths = 0, tf.zeros_like(code_points), tf.zeros_like(code_points)
    for length in range(1, MAX_WORD_LENGTH + 1):
        key = key * KEY_BASE + digits[:, length - 1 : length - 1 + size]
        found = tf.minimum(search_sorted(keys, key), tf.size(keys) - 1)
        is_word = tf.gather(keys, found) == key
        words, lengths = tf.where(is_word, found, words), tf.where(is_word, length, lengths)
    for distance in range(1, MAX_WORD_LENGTH):
        earlier = tf.pad(lengths, [[0, 0], [distance, 0]])[:, :size]
        words = tf.where(earlier - distance >= lengths, 0, words)
    return words
