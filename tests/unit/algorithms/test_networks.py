"""The architectures of the networks, and their ability to learn."""

import random

import numpy as np
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import create_inputs
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from tests.support.matrices import create_batch, shuffle_matrix
from tests.support.training import FAST_PARAMS, create_job, run_eagerly
from tests.unit.training.helpers import (
    build_linear_network,
    compute_row_count_accuracy,
    compute_validation_accuracy,
    fit_job,
)


def create_regressor(job):
    return job.algorithm.create_regressor(job.create_fit_context(), job.hyperparameters.params[0])


def predict_outputs(regressor, matrices):
    return regressor.predict(create_inputs(create_batch(matrices), (12, 15), ())).ravel()


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("inception", "h11", 234_849),
        ("dense", "h11", 1_560_202),
        ("convnet", "h21", 2_090_751),
    ],
)
def test_parameter_count_equals_study(name, target, expected, recipe):
    regressor = create_regressor(create_job(name, target=target, recipe=recipe))
    assert regressor.model.count_params() == expected


@pytest.mark.parametrize(("recipe", "expected"), [("paper", 1_123_777), ("fast", 234_849)])
def test_inception_parameter_count_for_h21(recipe, expected):
    regressor = create_regressor(create_job("inception", target="h21", recipe=recipe))
    assert regressor.model.count_params() == expected


def test_valid_padding_shrinks_convnet_to_one_cell():
    job = create_job("convnet", padding="valid", filters="180,100,75,40,20")
    assert create_regressor(job).model.get_layer("output").input.shape == (None, 20)


@pytest.mark.parametrize("model", ["equivariant", "dense", build_linear_network])
@run_eagerly()
def test_relu_head_gives_no_negative_output(small_dataset_path, model):
    params = FAST_PARAMS.get(model, {}) | {"dataset": small_dataset_path, "head": "relu"}
    job = create_job(resolve_algorithm(model), **params)
    regressor = create_regressor(job)
    output_bias = [weight for weight in regressor.model.weights if weight.name == "bias"][-1]
    output_bias.assign([-1e6])
    assert np.unique(regressor.predict(job.create_fit_context().val.inputs)).tolist() == [0]


@pytest.mark.parametrize("pooling", ["sum", "mean"])
@run_eagerly()
def test_equivariant_output_is_invariant_to_order_and_packing(
    threefold_matrices, small_dataset_path, pooling
):
    job = create_job("equivariant", dataset=small_dataset_path, width=8, blocks=2, pooling=pooling)
    regressor = create_regressor(job)
    generator = np.random.default_rng(0)
    model = regressor.model
    model.set_weights([generator.normal(0, 0.3, weight.shape) for weight in model.weights])
    matrices = threefold_matrices[::800]
    expected = np.concatenate([predict_outputs(regressor, [matrix]) for matrix in matrices])
    assert len(np.unique(expected)) == len(matrices)  # a constant would be invariant too
    shuffled_matrices = [shuffle_matrix(matrix, random.Random(0)) for matrix in matrices]
    actual = predict_outputs(regressor, shuffled_matrices[::-1])[::-1]
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("equivariant", {"epochs": 2, "width": 16, "blocks": 1, "batch_size": 32}),
        ("inception", {"epochs": 3, "filters": "8,4", "settle": 0}),
    ],
    ids=["equivariant", "inception"],
)
def test_network_learns_h11(name, params):
    """The baseline h11 = m has a validation accuracy of 0.66."""
    job = create_job(name, learning_rate=0.01, **params)
    context = job.create_fit_context()
    actual = compute_validation_accuracy(context, fit_job(job, context))
    assert actual > compute_row_count_accuracy(context.val) + 0.1


@pytest.mark.parametrize(
    ("kernels", "expected"),
    [("rows", [(1, 15)]), ("Columns", [(12, 1)]), ("3x3, 5X2", [(3, 3), (5, 2)])],
)
def test_inception_kernel_shapes(kernels, expected):
    layers = create_regressor(create_job("inception", filters=2, kernels=kernels)).model.layers
    assert [layer.kernel_size for layer in layers if hasattr(layer, "kernel_size")] == expected


@pytest.mark.parametrize("kernels", ["", "row", "3", "0x3", "65x1", "3x3x3"])
def test_invalid_kernel_shape_is_refused(kernels):
    with pytest.raises(UserError, match="kernels must be 1 to 4 of rows, columns and shapes"):
        create_job("inception", kernels=kernels)


@pytest.mark.parametrize("name", [name for name in FAST_PARAMS if "epochs" in FAST_PARAMS[name]])
@run_eagerly()
def test_seed_reproduces_fit(small_dataset_path, name):
    params = FAST_PARAMS[name] | {"epochs": 1, "max_rows": 32, "batch_size": 16}
    job = create_job(name, dataset=small_dataset_path, **params)
    expected, actual = (fit_job(job).regressor.model.get_weights() for _ in range(2))
    np.testing.assert_equal(actual, expected)


def test_defaults_follow_max_rows():
    limited, full = (create_job("equivariant", max_rows=count) for count in (500, 0))
    assert limited.hyperparameters.params[0].epochs > full.hyperparameters.params[0].epochs
