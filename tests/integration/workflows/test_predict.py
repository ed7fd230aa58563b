"""Predictions through `cicy predict`, the entry point and the pyfunc adapter."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

from cicy_mlflow import load_dataset
from cicy_mlflow.datasets import manifold_ids
from cicy_mlflow.errors import UserError
from cicy_mlflow.models import inference
from cicy_mlflow.tracking.adapter import PyfuncAdapter
from cicy_mlflow.tracking.model_uri import load_model
from tests.integration.logged_runs import (
    list_leaderboard_records,
    predict_records,
    read_logged_run,
    train_logged_run,
)
from tests.support.cli import invoke_cicy
from tests.support.paths import READER_CASES
from tests.support.tracking import create_template_store, get_only_run, isolate_environment

QUINTIC = [[5]]
BICUBIC = [[3], [3]]
SCHOEN = [[1, 1], [3, 0], [0, 3]]
PRODUCT = [[3, 0], [0, 4]]
OVERSIZED_QUINTIC = [[5] + [1] * 20]


@pytest.fixture(scope="module")
def baseline_model(linear_store, tmp_path_factory):
    with create_template_store(linear_store.path, tmp_path_factory):
        return PyfuncAdapter(load_model(linear_store.baseline_run.model_uri).bundle)


@pytest.fixture(scope="module")
def baseline_metrics(linear_store):
    return linear_store.baseline_run.metrics


@pytest.fixture(scope="module")
def favourable(empty_store_path, tmp_path_factory):
    """A favourable-list model on an oversized, a favourable and a non-favourable matrix."""
    table = load_dataset("original").query("5 <= h11 <= 8 and 20 <= h21 <= 40")
    is_favourable = table["h11"] == table["matrix"].map(len)
    matrices = [
        OVERSIZED_QUINTIC,
        table["matrix"][is_favourable].iloc[0],
        table["matrix"][~is_favourable].iloc[0],
    ]
    with create_template_store(empty_store_path, tmp_path_factory):
        run = train_logged_run(
            "linear", dataset="favourable", n_iter=0, curve="false", train_fraction=0.3
        )
        return SimpleNamespace(
            records=predict_records(matrices, run.model_uri),
            stderr=invoke_cicy("predict", matrices, "--model", run.model_uri).stderr,
        )


@pytest.fixture(scope="module")
def name_conflict(empty_store_path, tmp_path_factory, fast_params):
    """A run whose target has the name of a user catalog, and its prediction for the quintic."""
    with create_template_store(empty_store_path, tmp_path_factory):
        invoke_cicy("data", "add", "symmetry", READER_CASES / "symmetry.csv")
        params = fast_params | {"dataset": "symmetry", "target": "symmetry"}
        run = train_logged_run("linear", **params)
        (record,) = predict_records(QUINTIC, run.model_uri)
    return SimpleNamespace(run=run, record=record)


@pytest.mark.parametrize("name", ["test_baseline_h11_equals_m", "test_accuracy_h21_via_euler"])
def test_baseline_metric_equals_h11_accuracy(baseline_metrics, name):
    assert baseline_metrics[name] == pytest.approx(baseline_metrics["test_accuracy_h11"])


def test_baseline_fails_on_non_favourable_matrices(baseline_metrics):
    assert baseline_metrics["test_accuracy_h11_non_favourable"] == 0


def test_implied_number_has_no_plain_accuracy(baseline_metrics):
    assert "test_accuracy_h21" not in baseline_metrics


def test_only_some_test_samples_are_resplit(baseline_metrics):
    assert 0 < baseline_metrics["test_rows_resplit"] < baseline_metrics["test_rows"]


def test_leaderboard_separates_implied_number(baseline_run):
    (entry,) = list_leaderboard_records({"dataset": "original"})
    assert entry["test_h21"] is None
    assert entry["test_h21_via_euler"] == round(baseline_run.metrics["test_accuracy_h11"], 4)


def test_input_is_reduced(baseline_model):
    unreduced_bicubic = [[3] + [1] * 40, [3] + [0] * 40]
    pd.testing.assert_frame_equal(
        baseline_model.predict([unreduced_bicubic]), baseline_model.predict([BICUBIC])
    )


@pytest.mark.parametrize(
    ("matrix", "expected"), [(BICUBIC, True), (QUINTIC, False), (SCHOEN, False)]
)
def test_dropped_outliers_are_outside_domain(baseline_model, matrix, expected):
    assert baseline_model.predict([matrix])["in_domain"].tolist() == [expected]


def test_confidence_is_zero_outside_domain(baseline_model):
    confidence = baseline_model.predict([BICUBIC, QUINTIC, SCHOEN])["confidence"]
    assert (confidence > 0).tolist() == [True, False, False]


def test_agrees_compares_with_exact_values(baseline_model):
    actual = baseline_model.predict([BICUBIC, QUINTIC, SCHOEN])["agrees"].tolist()
    assert actual == [True, True, False]


@pytest.mark.parametrize(
    ("matrix", "message"), [([[7]], "five-fold"), (PRODUCT, "product"), ("[[5]", "never closed")]
)
def test_invalid_matrix_is_named_by_position(baseline_model, matrix, message):
    with pytest.raises(MlflowException, match=f"matrix 2.*{message}"):
        baseline_model.predict([QUINTIC, matrix])


def test_other_dimension_is_refused(baseline_model):
    with pytest.raises(MlflowException, match="is a four-fold, and this model takes threefolds"):
        baseline_model.predict([[6]])


@pytest.mark.parametrize(
    "model_input", [SCHOEN, np.array(SCHOEN), "{{1, 1}, {3, 0}, {0, 3}}", [str(SCHOEN)]]
)
def test_single_matrix_is_accepted(baseline_model, model_input):
    assert baseline_model.predict(model_input)["h11_exact"].tolist() == [19]


def test_exported_catalog_is_accepted(baseline_model, tmp_path):
    invoke_cicy("data", "export", "original", "-o", tmp_path / "original.csv")
    table = pd.read_csv(tmp_path / "original.csv", index_col="id")
    assert baseline_model.predict(table)["h21_exact"].equals(table["h21"])


def test_learned_columns_use_no_solver_and_no_catalog(
    baseline_model, threefold_matrices, monkeypatch
):
    matrices = [*threefold_matrices[::500], [[5, 1]]]
    learned_columns = ["h11", "h21", "h11_raw"]
    expected = baseline_model.predict(matrices)[learned_columns]
    compute_hodge_numbers = inference.compute_hodge_numbers
    zeros = dict.fromkeys(("h11", "h21"), np.zeros(len(matrices), int))
    monkeypatch.setattr(
        inference, "compute_hodge_numbers", lambda *args: compute_hodge_numbers(*args) | zeros
    )
    monkeypatch.setattr(manifold_ids, "read_threefold_catalog", None)
    monkeypatch.setattr(manifold_ids, "read_manifold_aliases", lambda _: {})
    actual = baseline_model.predict(matrices)
    assert not actual["h11_exact"].any()  # the replacement solver is in use
    pd.testing.assert_frame_equal(actual[learned_columns], expected)


def test_command_marks_disagreements(baseline_run):
    records = predict_records([BICUBIC, SCHOEN, PRODUCT], baseline_run.run_id)
    actual = [(record["h11"], record["h11_exact"], record["agrees"]) for record in records]
    assert actual == [(2, 2, True), (3, 19, False), (None, None, None)]


def test_summary_separates_seen_manifolds(baseline_run, baseline_model, threefold_matrices):
    matrices = threefold_matrices[:90]
    predictions = baseline_model.predict(matrices)
    expected = [
        ("in" if is_seen else "not in", str((~group["agrees"]).sum()), str(len(group)))
        for is_seen, group in predictions.groupby("seen")
    ]
    stderr = invoke_cicy("predict", matrices, "--model", baseline_run.run_id).stderr
    assert len(expected) == 2
    assert re.findall(r"Manifolds (not in|in) .* for (\d+) of (\d+)", stderr) == expected


def test_oversized_matrix_has_no_prediction(favourable):
    assert [record["h11"] is None for record in favourable.records] == [True, False, False]


def test_oversized_matrix_has_exact_values(favourable):
    assert favourable.records[0]["h21_exact"] == 101


@pytest.mark.parametrize(
    "expected", ["record 1: the matrix is 1 x 21, larger", "which get no prediction: 1."]
)
def test_oversized_matrix_is_reported(favourable, expected):
    assert expected in favourable.stderr


def test_non_favourable_matrix_is_outside_favourable_domain(favourable):
    assert [record["in_domain"] for record in favourable.records] == [None, True, False]


def test_catalog_id_does_not_replace_prediction(name_conflict):
    assert abs(name_conflict.record["symmetry"] - name_conflict.record["symmetry_raw"]) < 1


def test_conflicting_catalog_column_gets_suffix(name_conflict):
    assert name_conflict.record["symmetry_id"] == "1001"


def test_catalog_id_does_not_replace_logged_prediction(name_conflict):
    table = name_conflict.run.read_table("test_predictions")
    assert (table["symmetry"] - table["symmetry_raw"]).abs().max() < 1


def test_exported_model_needs_no_store(small_run, tmp_path, monkeypatch):
    invoke_cicy("model", "export", small_run.run_id, "-o", tmp_path / "model.zip")
    expected = predict_records(QUINTIC, small_run.run_id)
    isolate_environment(monkeypatch, tmp_path)
    assert predict_records(QUINTIC, "model.zip") == expected
    assert [path.name for path in tmp_path.iterdir()] == ["model.zip"]


def test_entry_point_logs_predictions(baseline_run, linear_client):
    invoke_cicy("predict-run", "--input", [BICUBIC, SCHOEN], "--model", baseline_run.run_id)
    run = read_logged_run(get_only_run(linear_client, "predict").info.run_id)
    assert run.read_table("predictions")["h11"].tolist() == [2, 3]


def test_entry_point_requires_input(client):
    with pytest.raises(UserError, match="input is empty"):
        invoke_cicy("predict-run")
