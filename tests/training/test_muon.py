"""The optimizer's maths."""

import numpy as np
import pytest
import tensorflow as tf

from tfkg.training.muon import orthogonalize_matrix


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_orthogonalization_moves_singular_values_near_one(shape):
    matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalize_matrix(tf.constant(matrix), 5).numpy() @ right.T
    np.testing.assert_allclose(values, np.eye(8), atol=0.35)
