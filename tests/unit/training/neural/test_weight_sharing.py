"""Folding shared weights into a network, against a direct computation from the coordinates."""

import numpy as np
import pytest

from cicy_mlflow.models.neural.backend import tf
from cicy_mlflow.training.neural.weight_sharing import WeightSharing
from tests.support.training import create_job

L1 = 0.01


@pytest.fixture(scope="module")
def network(small_dataset_path):
    """A network of one layer with random coordinates, its sharing, and a batch of matrices."""
    job = create_job("inception", dataset=small_dataset_path, filters=3, head="relu", l1=L1)
    context = job.create_fit_context()
    params = job.hyperparameters.params[0]
    model = job.algorithm.create_regressor(context, params).model
    sharing = WeightSharing(model, params, seed=0)
    generator = np.random.default_rng(0)
    for variable in sharing.variables:
        variable.assign(generator.normal(0.5, 1, variable.shape))
    sharing.fold_weights()
    return model, sharing, context.train.inputs.to_floats()[:8].astype(np.float32)


def compute_unfolded_outputs(sharing, matrices):
    """Apply the free, the shared and the centre part of each layer separately."""
    x = tf.constant(matrices[..., None])
    row_count, column_count = matrices.shape[1:]
    *convolutions, output = sharing.kernels
    branches = []
    for kernel, shape in zip(convolutions, [(row_count, 1), (1, column_count)], strict=True):
        centre, shared = tf.split(kernel.shared, 2)
        free_part = tf.nn.conv2d(x, tf.reshape(kernel.free, (*shape, 1, -1)), 1, "SAME")
        window_sums = tf.nn.conv2d(x, tf.ones((*shape, 1, 1)), 1, "SAME")
        branches.append(0.15 * free_part + 0.3 * window_sums @ shared + x @ centre)
    features = tf.nn.relu(tf.concat(branches, -1)) / 1.001**0.5  # an untrained batch norm
    free_part = tf.reshape(features, (len(matrices), -1)) @ output.free
    return 0.2 * free_part + tf.reduce_sum(features, (1, 2)) @ output.shared


def test_folding_changes_no_output(network):
    model, sharing, matrices = network
    np.testing.assert_allclose(model(matrices), compute_unfolded_outputs(sharing, matrices), 1e-4)


def test_converted_gradients_equal_direct_gradients(network):
    model, sharing, matrices = network
    with tf.GradientTape(persistent=True) as tape:
        loss = tf.reduce_sum(model(matrices)) + sum(model.losses)
        penalty = sum(L1 * tf.reduce_sum(abs(0.15 * k.free)) for k in sharing.kernels[:-1])
        direct_loss = tf.reduce_sum(compute_unfolded_outputs(sharing, matrices)) + penalty
    actual = sharing.convert_gradients(tape.gradient(loss, sharing.model_weights))
    expected = tape.gradient(direct_loss, sharing.variables)
    for pair in zip(actual[-len(expected) :], expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4)
