"""One shallow algorithm and one network, from training with figures to the loaded pyfunc model."""

import random
from typing import Any, NamedTuple

import mlflow
import numpy as np
import pandas as pd
import pytest

from cicy_mlflow import hodge_table, load_dataset
from cicy_mlflow.workflows.train.job import TrainingJob
from tests.integration.logged_runs import LoggedRun, train_logged_run
from tests.support.matrices import rewrite_matrix, shuffle_matrix
from tests.support.tracking import create_template_store
from tests.support.training import FAST_PARAMS, create_job, run_eagerly

COMMON_FIGURES = ["breakdown", "coverage", "residual_histogram", "residual_scatter"]
FIGURES_BY_ALGORITHM = {
    "linear": [*COMMON_FIGURES, "importances", "learning_curve", "trials"],
    "inception": [*COMMON_FIGURES, "history"],
}


class Trained(NamedTuple):
    job: TrainingJob
    run: LoggedRun
    model: Any


@pytest.fixture(scope="module", params=FIGURES_BY_ALGORITHM)
def trained(request, empty_store_path, tmp_path_factory, small_dataset_path):
    params = FAST_PARAMS[request.param] | {"dataset": small_dataset_path, "target": "both"}
    if request.param == "linear":  # by default, the curve depends on the duration of the fit
        params["curve"] = "true"
    with create_template_store(empty_store_path, tmp_path_factory), run_eagerly():
        run = train_logged_run(request.param, figures=True, **params)
        model = mlflow.pyfunc.load_model(run.model_uri)
    return Trained(create_job(request.param, **params), run, model)


@pytest.fixture(scope="module")
def test_samples(trained):
    data = trained.job.split_dataset
    return data.dataset.to_dataframe().take(data.split.get_indices("test"))


@pytest.fixture(scope="module")
def test_predictions(trained, test_samples):
    return trained.model.predict(test_samples)


@pytest.fixture(scope="module")
def matrices(small_dataset_path):
    return load_dataset(small_dataset_path)["matrix"].tolist()[:40]


def test_run_is_finished(trained):
    assert trained.run.status == "FINISHED"


def test_model_is_registered(trained):
    checksum = trained.job.split_dataset.dataset.checksum
    expected = f"models:/cicy-{trained.job.algorithm.name}-small-{checksum[:8]}-both/1"
    assert trained.run.model_uri == expected


def test_run_name(trained):
    assert trained.run.name.startswith(f"{trained.job.algorithm.name} both small-")


def test_dataset_is_logged(trained):
    (dataset_input,) = trained.run.inputs.dataset_inputs
    assert dataset_input.dataset.digest == trained.job.split_dataset.dataset.checksum[:32]


def test_default_is_logged_as_resolved_param(trained):
    assert trained.run.params["resolved.outliers"] == "keep"


def test_metric_names(trained):
    expected = {"wall_time_seconds", "test_baseline_h11_equals_m"} | {
        f"{partition}_accuracy_{target}"
        for partition in ("train", "val", "test")
        for target in ("h11", "h21")
    }
    assert expected - trained.run.metrics.keys() == set()


@pytest.mark.parametrize("target", ["h11", "h21"])
def test_interval_is_wilson_interval(trained, target):
    metrics = trained.run.metrics
    accuracy = metrics[f"test_accuracy_{target}"]
    bounds = np.array([metrics[f"test_accuracy_{target}_{bound}"] for bound in ("low", "high")])
    # The bounds are the two solutions p of (p - accuracy)² = z² p (1 - p) / n.
    ratio = 1.959964**2 / metrics["test_rows"]
    expected = np.sort(np.roots([1 + ratio, -2 * accuracy - ratio, accuracy**2]))
    assert bounds == pytest.approx(expected, abs=1e-6)


def test_tables_are_logged(trained):
    expected = {"split.csv", "mistakes.csv", "test_predictions.csv", "breakdown.csv"}
    assert expected - trained.run.list_files() == set()


def test_figure_file_names(trained):
    stems = FIGURES_BY_ALGORITHM[trained.job.algorithm.name]
    expected = {f"{stem}.{extension}" for stem in stems for extension in ("png", "pdf")}
    assert trained.run.list_files("plots/*") == expected


def test_signature_names_output_columns(trained):
    actual = list(trained.model.predict(trained.model.input_example))
    assert actual == trained.model.metadata.signature.outputs.input_names()


def test_predictions_keep_index(test_samples, test_predictions):
    assert test_predictions.index.equals(test_samples.index)


def test_loaded_model_gives_logged_outputs(trained, test_predictions):
    expected = trained.run.read_table("test_predictions")["h21_raw"].to_numpy()
    assert test_predictions["h21_raw"].to_numpy() == pytest.approx(expected, abs=1e-3)


def test_loaded_model_gives_logged_accuracy(trained, test_samples, test_predictions):
    accuracy = (test_predictions["h11"] == test_samples["h11"]).mean()
    assert accuracy == trained.run.metrics["test_accuracy_h11"]


def test_euler_number_is_exact(test_samples, test_predictions):
    assert test_predictions["euler"].tolist() == hodge_table(test_samples)["euler"].tolist()


def test_test_samples_are_unseen(test_predictions):
    assert not test_predictions["seen"].any()


def test_training_samples_are_seen(trained):
    batch = trained.job.split_dataset.get_matrices(trained.job.fit_indices[:3])
    assert trained.model.predict(batch.tolist())["seen"].all()


@pytest.mark.parametrize(
    "transform_matrix",
    [
        lambda matrix, generator: np.pad(shuffle_matrix(matrix, generator), (0, 2)),
        lambda matrix, generator: rewrite_matrix(matrix, generator, max_split_count=0),
    ],
    ids=["shuffled_and_padded", "rewritten"],
)
def test_equivalent_matrices_get_equal_predictions(trained, matrices, transform_matrix):
    generator = random.Random(0)
    actual = trained.model.predict([transform_matrix(matrix, generator) for matrix in matrices])
    pd.testing.assert_frame_equal(actual, trained.model.predict(matrices), check_exact=True)


def test_input_order_does_not_affect_predictions(trained, matrices):
    actual = trained.model.predict(matrices[::-1])[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, trained.model.predict(matrices), atol=1e-3)
