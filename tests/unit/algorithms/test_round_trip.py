"""Fitting, saving and loading each built-in algorithm, a custom estimator and a custom network."""

import random
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from cicy_mlflow import hodge_numbers
from cicy_mlflow.algorithms import list_algorithm_names, load_algorithm
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import predict_matrices
from cicy_mlflow.training.base import FitContext, FitResult
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from cicy_mlflow.workflows.train.job import TrainingJob
from tests.support.matrices import rewrite_matrix, shuffle_matrix
from tests.support.training import FAST_PARAMS, create_job, run_eagerly
from tests.unit.training.helpers import (
    build_linear_network,
    create_bundle,
    fit_job,
    train_bundle,
)

CUSTOM_MODELS = {
    "custom_estimator": (KNeighborsRegressor(), {"features": "all"}),
    "custom_network": (build_linear_network, {"epochs": 2}),
}


class RoundTrip(NamedTuple):
    """A fitted model. `predictions` is the loaded bundle's table for `test_samples`."""

    job: TrainingJob
    context: FitContext
    result: FitResult
    bundle: ModelBundle
    loaded_bundle: ModelBundle
    test_samples: pd.DataFrame
    predictions: pd.DataFrame


def create_fast_job(name, dataset_path):
    if name in CUSTOM_MODELS:
        model, params = CUSTOM_MODELS[name]
        algorithm = resolve_algorithm(model, name)
    else:
        params = FAST_PARAMS[name]
        algorithm = load_algorithm(name)
    if "curve" in algorithm.params_class.model_fields:  # the default depends on the fit's duration
        params = params | {"curve": "true"}
    if "batch_size" in algorithm.params_class.model_fields:
        params = params | {"batch_size": 100, "rare_rows": 0}  # two steps in an epoch
    return create_job(algorithm, dataset=dataset_path, target="both", **params)


@pytest.fixture(scope="module", autouse=True)
def eager_execution():
    """tests/e2e/test_compiled_training.py trains the same networks with XLA."""
    with run_eagerly():
        yield


@pytest.fixture(scope="module", params=[*list_algorithm_names(), *CUSTOM_MODELS])
def round_trip(request, small_dataset_path, tmp_path_factory):
    job = create_fast_job(request.param, small_dataset_path)
    base_models = {
        name: train_bundle(create_fast_job(name, small_dataset_path))
        for name in job.member_config.references
    }
    context = job.create_fit_context(list(base_models.values()))
    result = fit_job(job, context)
    bundle = create_bundle(job, context, result, base_models)
    bundle_directory = tmp_path_factory.mktemp("model") / "bundle"
    bundle.save(bundle_directory)
    loaded_bundle = ModelBundle.load(bundle_directory)
    data = job.split_dataset
    test_samples = data.dataset.to_dataframe().take(data.split.get_indices("test"))
    predictions = predict_matrices(loaded_bundle, test_samples)
    return RoundTrip(job, context, result, bundle, loaded_bundle, test_samples, predictions)


def assert_predictions_unchanged(round_trip, transform_matrix):
    matrices = [transform_matrix(matrix) for matrix in round_trip.test_samples["matrix"]]
    actual = predict_matrices(round_trip.loaded_bundle, matrices)
    expected = round_trip.predictions.reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_loading_preserves_predictions(round_trip):
    expected = predict_matrices(round_trip.bundle, round_trip.test_samples)
    pd.testing.assert_frame_equal(round_trip.predictions, expected, check_exact=True)


def test_inference_outputs_equal_evaluation_outputs(round_trip):
    """Inference reduces and orders its input again, and evaluation does not."""
    data = round_trip.job.split_dataset
    expected = round_trip.bundle.predict_raw(data.get_matrices(data.split.get_indices("test")))
    np.testing.assert_allclose(round_trip.predictions[["h11_raw", "h21_raw"]], expected, atol=1e-3)


def test_predictions_keep_input_index(round_trip):
    assert round_trip.predictions.index.equals(round_trip.test_samples.index)


def test_euler_numbers_are_exact(round_trip):
    expected = [hodge_numbers(matrix).euler for matrix in round_trip.test_samples["matrix"]]
    assert round_trip.predictions["euler"].tolist() == expected


def test_test_samples_are_not_seen(round_trip):
    assert not round_trip.predictions["seen"].any()


def test_fitted_samples_are_seen(round_trip):
    matrices = round_trip.context.train.inputs.batch[:20].tolist()
    assert predict_matrices(round_trip.loaded_bundle, matrices)["seen"].all()


def test_shuffling_and_padding_preserve_predictions(round_trip):
    generator = random.Random(0)
    assert_predictions_unchanged(
        round_trip, lambda matrix: np.pad(shuffle_matrix(matrix, generator), (0, 2))
    )


def test_rewriting_preserves_predictions(round_trip):
    generator = random.Random(0)
    assert_predictions_unchanged(
        round_trip, lambda matrix: rewrite_matrix(matrix, generator, max_split_count=0)
    )


def test_sample_order_preserves_predictions(round_trip):
    actual = predict_matrices(round_trip.loaded_bundle, round_trip.test_samples[::-1])[::-1]
    pd.testing.assert_frame_equal(actual, round_trip.predictions, atol=1e-3)


def test_result_has_training_table(round_trip):
    result = round_trip.result
    if result.regressor.kind == "network":
        expected = {"history"}
    elif round_trip.job.fit_data_spec.is_meta_learner:
        expected = {"trials"}
    else:
        expected = {"importances", "learning_curve"}
    assert expected <= (result.tables | result.compute_diagnostics()).keys()


def test_seed_reproduces_fit(round_trip):
    expected = round_trip.loaded_bundle.regressor
    actual = fit_job(round_trip.job, round_trip.context).regressor
    if actual.kind == "network":
        np.testing.assert_equal(actual.model.get_weights(), expected.model.get_weights())
    else:
        inputs = round_trip.context.val.inputs
        np.testing.assert_array_equal(actual.predict(inputs), expected.predict(inputs))
