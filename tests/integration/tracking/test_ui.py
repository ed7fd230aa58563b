"""What the UI shows of a run: its name, its error, its parameters and its links."""

import re

import mlflow
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import ui
from cicy_mlflow.tracking.runs import Run
from tests.integration.logged_runs import read_logged_run, train_logged_run
from tests.support.tracking import get_only_run


def test_failed_run_has_name_and_error(client):
    with pytest.raises(UserError):
        cicy_mlflow.train("linear", target="h21", alpha="```<b>")
    run = read_logged_run(get_only_run(client, "train").info.run_id)
    assert (run.name, run.params["alpha"]) == ("linear h21", "```<b>")
    assert re.fullmatch(r"This run failed:\n\n````\nalpha must be .*\n````", run.description)


def test_spelling_is_no_difference_in_parameters(client):
    spellings = {"Target": "H11", "dataset": "Original", "train_fraction": ".80", "n_iter": "auto"}
    params = {"curve": False, "max_iter": 1, "units": 2, "max_rows": 50}
    first = train_logged_run("mlp", **params, n_iter=0)
    second = train_logged_run("mlp", **params, **spellings)
    assert first.params == second.params


def test_saved_view_has_short_headers_that_runs_log(client, fast_params):
    run = train_logged_run("linear", **fast_params, repeats=2)
    names = [column.split("`")[1] for column in ui._VIEW_COLUMNS]
    assert max(map(len, names)) <= 12
    assert {"test_score", "val_score", "test_h11"} <= run.metrics.keys() & set(names)
    assert "split" in run.params.keys() & set(names)


def test_link_opens_experiment_of_latest_run(client):
    experiment_id = client.create_experiment("mine")
    client.create_run(experiment_id)
    assert ui.find_experiment_in_use() == experiment_id


def test_link_opens_named_experiment(client, monkeypatch):
    experiment_id = client.create_experiment("mine")
    client.create_run("0")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    assert ui.find_experiment_in_use() == experiment_id


def test_address_of_remote_artifact_is_its_uri(client):
    run_id = client.create_run(mlflow.create_experiment("remote", "s3://bucket/runs")).info.run_id
    expected = f"s3://bucket/runs/{run_id}/artifacts/report.html"
    assert Run(run_id).get_artifact_address("report.html") == expected
