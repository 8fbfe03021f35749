"""Constant arrays that an export keeps in its variables file."""

import numpy as np
import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable


class StoredArray:
    """A constant held in a variable, because a graph's constants share a 2 GB limit.

    Call it to get the tensor. Indexing a variable directly would switch it to copy-on-read mode,
    in which every whole read copies it.
    """

    def __init__(self, values: np.ndarray | tf.Tensor) -> None:
        # Under a distribution strategy, `tf.Variable` would broadcast the value to every worker.
        self._variable = ResourceVariable(values, trainable=False, name="stored")

    def __call__(self) -> tf.Tensor:
        return tf.convert_to_tensor(self._variable)

    def gather(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(self(), indices)
