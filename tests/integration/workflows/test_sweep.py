"""Sweeps, their reuse of finished runs, and repeating a run."""

import shutil
from statistics import mean, stdev
from types import SimpleNamespace

import joblib
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import store
from tests.integration.logged_runs import read_logged_run, train_logged_run
from tests.support.cli import invoke_cicy
from tests.support.tracking import copy_store, create_template_store

GRID = {"n_estimators": [2, 3]}


@pytest.fixture(scope="module", autouse=True)
def sequential_jobs():
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.fixture(scope="module")
def sweep(empty_store_path, tmp_path_factory, small_dataset_path):
    params = {"dataset": small_dataset_path, "n_iter": 0}
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        result = cicy_mlflow.run_sweep("random_forest", GRID, seeds=2, **params)
        run = read_logged_run(result.run_id)
    return SimpleNamespace(store_path=path, table=result.table, run=run, params=params)


@pytest.fixture
def sweep_client(sweep, working_directory):
    return copy_store(sweep.store_path, working_directory)


def test_cells_are_child_runs(sweep):
    actual = [(child.params["n_estimators"], child.params["seed"]) for child in sweep.run.children]
    assert actual == [("2", "0"), ("2", "1"), ("3", "0"), ("3", "1")]


def test_table_has_mean_and_std(sweep):
    scores = [child.metrics["test_accuracy_h11"] for child in sweep.run.children[2:]]
    actual = sweep.table.loc[1, ["n_estimators", "test_h11_mean", "test_h11_std"]].tolist()
    assert actual == pytest.approx([3, mean(scores), stdev(scores)])


def test_table_is_logged_in_every_format(sweep):
    extensions = ("txt", "csv", "json", "jsonl", "md", "tex", "m")
    assert sweep.run.list_files("sweep.*") == {f"sweep.{extension}" for extension in extensions}
    assert sweep.run.list_files("plots/*") == {"sweep.png", "sweep.pdf"}


def test_page_links_runs(sweep):
    assert all(f"/runs/{child.run_id}?" in sweep.run.description for child in sweep.run.children)


def test_dataset_is_copied_once(sweep):
    copies = [run.list_files("dataset/*") for run in (sweep.run, *sweep.run.children)]
    assert copies == [{"small.jsonl"}, *[set()] * 4]


def test_repeated_sweep_trains_only_missing_cells(sweep, sweep_client):
    result = cicy_mlflow.run_sweep("random_forest", {"n_estimators": "3"}, seeds=3, **sweep.params)
    (child,) = read_logged_run(result.run_id).children
    assert (result.metrics["reused"], child.params["seed"]) == (2, "2")


def test_failed_cell_keeps_the_rest(sweep, sweep_client, tmp_path):
    grids = ("--grid", "n_estimators=2", "--grid", "target=h11,h31")
    options = ("--dataset", sweep.params["dataset"], "--n-iter", 0, "-o", tmp_path / "table.tex")
    with pytest.raises(UserError, match="1 of the sweep's 2 runs failed"):
        invoke_cicy("sweep", "random_forest", *grids, *options)
    assert (
        f"{100 * sweep.run.children[0].metrics['test_accuracy_h11']:.2f}"
        in (tmp_path / "table.tex").read_text()
    )


@pytest.mark.parametrize(
    ("grid", "params", "message"),
    [
        ({"n_estimators": range(1, 10**9)}, {}, "more than the limit of 500"),
        ({"n_estimators": [2, 0]}, {}, "n_estimators must be a whole number"),
        ({"trees": [2]}, {}, "there is no parameter 'trees'"),
        (GRID, {"n_estimators": 5}, "set for the whole sweep"),
    ],
)
def test_invalid_sweep_trains_nothing(client, grid, params, message):
    with pytest.raises(UserError, match=message):
        cicy_mlflow.run_sweep("random_forest", grid, **params)
    assert len(client.search_runs(["0"])) == 1


def test_rerun_of_cell_matches(sweep, sweep_client):
    assert cicy_mlflow.repeat_run(sweep.run.children[1].run_id).metrics["metrics_match"] == 1


def test_rerun_matches_after_dataset_is_deleted(client, fast_params, tmp_path, monkeypatch):
    dataset = shutil.copy(fast_params["dataset"], "mine.jsonl")
    run = train_logged_run(
        "random_forest", **fast_params | {"dataset": dataset}, n_estimators=2, seed=3
    )
    shutil.move(dataset, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    result = invoke_cicy("rerun", run.run_id)
    assert (result.exit_code, "The metrics match" in result.stderr) == (0, True)


def test_rerun_names_differing_metric_and_version(sweep, sweep_client):
    run_id = sweep.run.children[0].run_id
    store.get_client().log_metric(run_id, "test_accuracy_h11", 2, step=1)
    store.get_client().set_tag(run_id, "cicy.libraries", "numpy==1.0")
    result = invoke_cicy("rerun", run_id)
    assert result.exit_code == 1
    assert "test_accuracy_h11 was 2.0" in result.stderr
    assert "numpy was 1.0" in result.stderr


def test_last_axis_may_be_target(sweep, sweep_client):
    grid = "n_estimators=2; target=h11,[h21]"
    result = cicy_mlflow.run_sweep("random_forest", grid, seeds=2, **sweep.params)
    assert result.table["target"].tolist() == ["h11", "h21"]
    assert "differ in their test rows" in result.result_table.groups[0].title


def test_rerun_of_learning_curve_matches(client, fast_params):
    run_id = cicy_mlflow.learning_curve("linear", **fast_params, fractions=[0.2, 0.4]).run_id
    assert cicy_mlflow.repeat_run(run_id).metrics["metrics_match"] == 1


def test_rerun_never_runs_file_that_run_names(sweep, sweep_client, tmp_path):
    path = tmp_path / "idea.py"
    path.write_text(f"open({str(tmp_path / 'traced')!r}, 'w')")
    run_id = sweep_client.create_run("0", tags={"cicy.job": "train"}).info.run_id
    sweep_client.log_param(run_id, "algorithm", path)
    sweep_client.log_dict(run_id, {"params": {}, "has_code": False}, "rerun.json")
    with pytest.raises(UserError, match="there is no algorithm"):
        cicy_mlflow.repeat_run(run_id)
    assert not (tmp_path / "traced").exists()
