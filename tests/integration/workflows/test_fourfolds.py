"""Models of four-folds: the published table, the metrics and the predictions."""

import re
from types import SimpleNamespace

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import store
from cicy_mlflow.tracking.adapter import PyfuncAdapter
from cicy_mlflow.tracking.model_uri import load_model
from cicy_mlflow.workflows.experiments import reproduce
from tests.integration.logged_runs import predict_records, read_logged_run, train_logged_run
from tests.support.cli import invoke_cicy
from tests.support.tracking import copy_store, create_template_store, get_only_run
from tests.support.training import run_eagerly


@pytest.fixture(scope="module")
def table(empty_store_path, tmp_path_factory, small_fourfold_dataset_path):
    """One column of the four-fold table, and its network's prediction for the sextic."""
    small_network_cells = [
        cell._replace(params=cell.params | {"width": 4, "blocks": 1})
        for cell in reproduce.iter_published_results()
    ]
    with (
        create_template_store(empty_store_path, tmp_path_factory),
        pytest.MonkeyPatch.context() as patch,
        run_eagerly(),
    ):
        patch.setattr(reproduce, "iter_published_results", lambda: small_network_cells)
        result = invoke_cicy(
            "reproduce",
            "--tables=fourfolds",
            f"--fourfolds={small_fourfold_dataset_path}",
            "--only=30%",
            "--steps=2",
            "--figures=false",
        )
        run = read_logged_run(get_only_run(store.get_client(), "reproduce").info.run_id)
        (record,) = predict_records([[6, 1]], run.children[0].model_uri)
    return SimpleNamespace(stdout=result.stdout, run=run, record=record)


@pytest.fixture(scope="module")
def linear(empty_store_path, tmp_path_factory, small_fourfold_dataset_path, fast_params):
    params = fast_params | {"dataset": small_fourfold_dataset_path, "target": "h21"}
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        run = train_logged_run("linear", **params)
        model = PyfuncAdapter(load_model(run.model_uri).bundle)
    return SimpleNamespace(store_path=path, run=run, model=model)


def test_four_cells_share_one_run(table):
    (child,) = table.run.children
    assert table.run.read_table("report")["run_id"].tolist() == [child.run_id] * 4


def test_report_shows_published_accuracy(table):
    assert re.search(r"\| fourfolds \| h22 \| [\d.]+ \(49\)", table.stdout)


@pytest.mark.parametrize("target", ["h11", "h21", "h31", "h22"])
def test_accuracy_matches_logged_predictions(table, target):
    (child,) = table.run.children
    predictions = child.read_table("test_predictions")
    expected = (predictions[target] == predictions[f"{target}_exact"]).mean()
    assert child.metrics[f"test_accuracy_{target}"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["h22_via_relation", "h31_via_euler", "h31_resplit"])
def test_qualified_accuracy_is_logged(table, name):
    assert f"test_accuracy_{name}" in table.run.children[0].metrics


@pytest.mark.parametrize(
    ("column", "expected"), [("dimension", 4), ("h22_exact", 1752), ("learned", "all")]
)
def test_prediction_columns(table, column, expected):
    assert table.record[column] == expected


def test_outputs_satisfy_linear_relation(table):
    h11, h21, h31, h22 = (table.record[f"{name}_raw"] for name in ("h11", "h21", "h31", "h22"))
    assert h22 == pytest.approx(44 + 4 * h11 - 2 * h21 + 4 * h31, abs=0.01)


def test_threefold_input_is_refused(linear, working_directory):
    copy_store(linear.store_path, working_directory)
    with pytest.raises(UserError, match=r"holds threefolds, and .* takes four-folds"):
        predict_records([[5]], linear.run.model_uri)


def test_h22_accuracy_follows_from_h21(linear):
    metrics = linear.run.metrics
    assert metrics["test_accuracy_h22_via_euler"] == metrics["test_accuracy_h21"]


def test_h21_model_also_predicts_h22(linear):
    assert list(linear.model.predict([[6]]))[:3] == ["h21", "h22", "euler"]
