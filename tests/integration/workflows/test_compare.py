"""Comparison of logged runs."""

from types import SimpleNamespace

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import store
from cicy_mlflow.workflows.analysis.compare import compare_runs
from tests.integration.logged_runs import read_logged_run, train_logged_run
from tests.support.matrices import write_records
from tests.support.tracking import create_template_store, get_only_run


@pytest.fixture(scope="module")
def comparison(linear_store, tmp_path_factory, fast_params):
    """A linear run, named by its id, against an SVR run, named by its model."""
    with create_template_store(linear_store.path, tmp_path_factory):
        svr_run = train_logged_run("svr", **fast_params)
        (record,) = compare_runs([linear_store.small_run.run_id, svr_run.model_uri]).records
        run = read_logged_run(get_only_run(store.get_client(), "compare").info.run_id)
    return SimpleNamespace(record=record, run=run, svr_run=svr_run)


def test_counts_give_difference_in_accuracy(comparison, linear_store):
    record = comparison.record
    actual = (record["only_second_right"] - record["only_first_right"]) / record["rows"]
    svr_accuracy = comparison.svr_run.metrics["test_accuracy_h11"]
    linear_accuracy = linear_store.small_run.metrics["test_accuracy_h11"]
    assert actual == pytest.approx(svr_accuracy - linear_accuracy)


def test_differences_list_disagreements(comparison, linear_store):
    linear_table = linear_store.small_run.read_table("test_predictions")
    svr_table = comparison.svr_run.read_table("test_predictions")
    expected = set(linear_table["id"][linear_table["h11"] != svr_table["h11"]])
    assert expected
    assert set(comparison.run.read_table("differences")["id"]) == expected


def test_figure_file_names(comparison):
    assert comparison.run.list_files("plots/*.pdf") == {"residuals.pdf", "learning_curves.pdf"}


def test_page_states_result_and_links_runs(comparison):
    description = comparison.run.description
    assert f"{100 * comparison.record['second_accuracy']:.2f}" in description
    assert f"(#/experiments/0/runs/{comparison.svr_run.run_id}?" in description


def test_different_labels_are_refused(client, threefold_matrices, tmp_path, fast_params):
    run_ids = []
    for shift in (0, 1):
        records = ({"matrix": m, "size": len(m) + shift} for m in threefold_matrices[:200])
        dataset = write_records(tmp_path / f"{shift}.jsonl", records)
        params = fast_params | {"dataset": dataset, "target": "size"}
        run_ids.append(train_logged_run("linear", **params).run_id)
    with pytest.raises(UserError, match="different size labels"):
        compare_runs(run_ids)
