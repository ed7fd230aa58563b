"""Logged predictions, filters, and evaluating a stored model."""

from types import SimpleNamespace

import mlflow
import pandas as pd
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.analysis.compare import compare_runs
from cicy_mlflow.workflows.analysis.leaderboard import build_leaderboard
from tests.integration.logged_runs import read_logged_run, train_logged_run
from tests.support.matrices import write_records
from tests.support.tracking import copy_store, create_template_store


def select_scores(metrics):
    """Return the validation and test metrics that need no model."""
    return {
        k: v for k, v in metrics.items() if k.startswith(("val_", "test_")) and "resplit" not in k
    }


@pytest.fixture(scope="module")
def scored_runs(empty_store_path, tmp_path_factory, fast_params, small_dataset_path):
    """A forest, its own outputs as logged predictions, its evaluation, and a filtered forest."""
    params = fast_params | {"n_estimators": 5, "target": "both"}
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        trained = train_logged_run("random_forest", **params)
        data = cicy_mlflow.load_split(small_dataset_path, "both")
        model = mlflow.pyfunc.load_model(trained.model_uri)
        outputs = {"val": model.predict(data.val.matrices)}
        outputs["test"] = model.predict(data.test.matrices).assign(id=data.test.ids)[::-1]
        result = cicy_mlflow.log_predictions(data, **outputs, name="gnn", params={"depth": 4})
        return SimpleNamespace(
            store_path=path,
            trained=trained,
            logged=read_logged_run(result.run_id),
            evaluated=read_logged_run(
                cicy_mlflow.evaluate_model(trained.run_id, figures=False).run_id
            ),
            filtered=train_logged_run(
                "random_forest", **params, train_filter="num_cp<=4", test_filter="num_cp > 4"
            ),
        )


@pytest.fixture
def scored_client(scored_runs, working_directory):
    return copy_store(scored_runs.store_path, working_directory)


@pytest.mark.parametrize("name", ["logged", "evaluated"])
def test_own_outputs_give_metrics_of_run(scored_runs, name):
    assert select_scores(getattr(scored_runs, name).metrics) == select_scores(
        scored_runs.trained.metrics
    )


def test_equal_test_rows_share_leaderboard_group(scored_runs, scored_client):
    run_ids = [{entry.run.run_id for entry in group.entries} for group in build_leaderboard()]
    expected = {scored_runs.trained.run_id, scored_runs.logged.run_id, scored_runs.evaluated.run_id}
    assert run_ids == [expected, {scored_runs.filtered.run_id}]


def test_logged_predictions_have_figures(scored_runs):
    assert scored_runs.logged.list_files("plots/*.png") >= {
        "breakdown.png",
        "residual_histogram.png",
    }


def test_run_says_that_training_was_not_seen(scored_runs):
    assert "We did not see the training" in scored_runs.logged.description


def test_params_of_logged_predictions_are_in_name(scored_runs):
    assert (scored_runs.logged.name, scored_runs.logged.params["depth"]) == (
        "gnn both depth=4",
        "4",
    )


def test_logged_predictions_are_compared_by_name(scored_runs, scored_client):
    records = compare_runs(["gnn", scored_runs.trained.run_id]).records
    assert [(r["only_first_right"], r["only_second_right"]) for r in records] == [(0, 0)] * 2


def test_compare_uses_shared_rows_of_filtered_run(scored_runs, scored_client):
    record = compare_runs([scored_runs.filtered.run_id, scored_runs.trained.run_id]).records[0]
    assert (
        record["rows"]
        == scored_runs.filtered.metrics["test_rows"]
        < scored_runs.trained.metrics["test_rows"]
    )


def test_filter_moves_no_row_between_partitions(scored_runs):
    whole, filtered = (
        run.read_table("split")["block"] for run in (scored_runs.trained, scored_runs.filtered)
    )
    assert set(filtered[filtered != whole]) == {"filtered"}


def test_filters_select_rows(scored_runs, small_dataset_path):
    data = cicy_mlflow.load_split(
        small_dataset_path, train_filter="num_cp<=4", test_filter="num_cp>4"
    )
    assert [max(map(len, part.matrices)) for part in (data.train, data.val)] == [4, 4]
    assert set(map(len, data.test.matrices)) == {5}


def test_filter_that_leaves_no_row_is_refused(small_dataset_path):
    with pytest.raises(UserError, match="test_filter='h11 > 99' leaves 0 test rows"):
        cicy_mlflow.load_split(small_dataset_path, test_filter="h11>99")


def test_evaluation_leaves_out_and_counts_seen_rows(
    scored_runs, scored_client, threefold_matrices, tmp_path
):
    matrices = [matrix for matrix in threefold_matrices if len(matrix) <= 4]
    dataset = write_records(tmp_path / "other.jsonl", ({"matrix": matrix} for matrix in matrices))
    result = cicy_mlflow.evaluate_model(
        scored_runs.trained.model_uri, dataset=dataset, figures=False
    )
    metrics = result.metrics
    is_seen = mlflow.pyfunc.load_model(scored_runs.trained.model_uri).predict(matrices)["seen"]
    assert 0 < metrics["seen_rows"] == is_seen.sum()
    assert metrics["seen_rows"] + metrics["val_rows"] + metrics["test_rows"] == len(matrices)
    assert not read_logged_run(result.run_id).read_table("test_predictions")["seen"].any()


def test_model_of_small_matrices_is_evaluated_on_all_large_ones(scored_runs, scored_client):
    result = cicy_mlflow.evaluate_model(
        scored_runs.filtered.run_id, test_filter="num_cp>4", figures=False
    )
    assert result.metrics["test_rows"] > 5 * scored_runs.filtered.metrics["test_rows"]


def test_oversized_rows_are_counted(scored_runs, scored_client):
    result = cicy_mlflow.evaluate_model(
        scored_runs.trained.run_id, dataset="original", figures=False
    )
    assert result.metrics["oversized_rows"] > 5000


def test_evaluation_without_unseen_row_is_refused(scored_runs, scored_client):
    with pytest.raises(UserError, match=r"no row of small-\w+ is left.*that fail the filter"):
        cicy_mlflow.evaluate_model(scored_runs.trained.run_id, test_filter="h11 > 99")


def test_source_of_file_loads(scored_runs, scored_client, small_dataset_path, tmp_path):
    path = mlflow.data.get_source(scored_runs.trained.inputs.dataset_inputs[0]).load(str(tmp_path))
    assert cicy_mlflow.load_dataset(path).equals(cicy_mlflow.load_dataset(small_dataset_path))


def test_source_of_builtin_list_loads(client, tmp_path):
    data = cicy_mlflow.load_split()
    run_id = cicy_mlflow.log_predictions(data, test=data.test.y, figures=False).run_id
    path = mlflow.data.get_source(client.get_run(run_id).inputs.dataset_inputs[0]).load(
        str(tmp_path)
    )
    assert len(pd.read_csv(path)) == 7868
