"""Muon (Jordan et al. 2024) for the hidden matrices, and Adam for the other weights.

Keras's own Muon takes kernels of two axes only, which excludes attention's.
"""

from typing import Any

import keras
from keras import ops

MOMENTUM = 0.92


def orthogonalize_matrix(matrix: Any, iteration_count: int) -> Any:
    """Moves every singular value near 1, by Newton-Schulz iterations on the shorter axis."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = ops.transpose(matrix) if is_tall else matrix
    x = x / (ops.sqrt(ops.sum(ops.square(x))) + 1e-12)
    for _ in range(iteration_count):
        gram = x @ ops.transpose(x)
        x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
    return ops.transpose(x) if is_tall else x


class Muon(keras.optimizers.Adam):
    """Orthogonalises the momentum of each weight whose path ends in `kernel`.

    Args:
        schedule: Adam's learning rate.
        decay: Decoupled weight decay of the kernels and embeddings.
        matrix_rate: The kernels' learning rate, as a multiple of Adam's.
        scale: A factor on `schedule`.
        iteration_count: Number of Newton-Schulz iterations that orthogonalise each update. With
            fewer, the smallest singular values stay below 1.
    """

    def __init__(
        self,
        schedule: Any,
        decay: float,
        matrix_rate: float,
        scale: float = 1.0,
        iteration_count: int = 5,
    ) -> None:
        super().__init__(schedule, beta_2=0.99, epsilon=1e-9)
        self.decay, self.matrix_rate, self.scale = decay, matrix_rate, scale
        self.iteration_count = iteration_count

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        path, shape = self._trainable_variables[index].path, tuple(variable.shape)
        rate = self.scale * ops.cast(learning_rate, variable.dtype)
        if len(shape) > 1:
            self.assign_sub(variable, ops.multiply(rate * self.decay, variable))
        if not path.endswith("kernel"):
            super().update_step(gradient, variable, rate)
            return
        momentum = MOMENTUM * self._momentums[index] + gradient
        self.assign(self._momentums[index], momentum)
        # An attention kernel has a head axis: part of its input for the output projection, and
        # part of its output for the others.
        matrix_shape = (-1, shape[-1]) if "attention_output" in path else (shape[0], -1)
        matrix = ops.reshape(gradient + MOMENTUM * momentum, matrix_shape)
        update = orthogonalize_matrix(matrix, self.iteration_count)
        gain = max(1, update.shape[1] / update.shape[0]) ** 0.5
        self.assign_sub(variable, rate * self.matrix_rate * gain * ops.reshape(update, shape))
