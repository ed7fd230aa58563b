"""The project under MLflow's own commands: `mlflow run` and `mlflow models serve`."""

import os
import shutil
import subprocess

import pytest
import requests

from cicy_mlflow.tracking import store
from tests.support.cli import invoke_cicy
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import find_free_port, is_reachable, wait_until
from tests.support.tracking import create_template_store, get_only_run

SHELL_SYNTAX_FILE_NAME = 'it\'s $(a) "file"; x.jsonl'
MATRICES = [[[5]], [[1, 1], [4, 1]]]
RECORDS = [{"id": 1, "matrix": matrix} for matrix in MATRICES]
REQUEST_OPTIONS = {
    "nested_lists": {"json": {"inputs": MATRICES}},
    "text": {"json": {"inputs": ["[[5]]", "1 1; 4 1"]}},
    "instances": {"json": {"instances": MATRICES}},
    "instance_records": {"json": {"instances": [{"matrix": matrix} for matrix in MATRICES]}},
    "input_records": {"json": {"inputs": RECORDS}},
    "dataframe_records": {"json": {"dataframe_records": RECORDS}},
    "dataframe_split": {
        "json": {
            "dataframe_split": {"columns": ["id", "matrix"], "data": list(enumerate(MATRICES))}
        }
    },
    "csv": {
        "data": 'id,matrix\n1,[[5]]\n2,"[[1,1],[4,1]]"\n',
        "headers": {"Content-Type": "text/csv"},
    },
}


def run_entry_point(name, params, *options):
    """Run the entry point `name` with `params` and `options`, and return its standard output."""
    command = ["mlflow", "run", PROJECT_ROOT, "--env-manager", "local", "-e", name, *options]
    for key, value in params.items():
        command += ["-P", f"{key}={value}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def named_run_client(empty_store_path, tmp_path_factory, fast_params):
    """A client of a store with one run, which `mlflow run --run-name` has logged."""
    dataset_path = tmp_path_factory.mktemp("data") / SHELL_SYNTAX_FILE_NAME
    shutil.copy(fast_params["dataset"], dataset_path)
    params = fast_params | {"dataset": dataset_path, "alpha": "1e-2"}
    with create_template_store(empty_store_path, tmp_path_factory):
        run_entry_point("linear", params, "--run-name", "my-run-1")
        return store.get_client()


@pytest.fixture(scope="module")
def named_run(named_run_client):
    return get_only_run(named_run_client, "train")


def test_run_finishes(named_run):
    assert named_run.info.status == "FINISHED"


def test_run_name_is_kept(named_run):
    assert named_run.info.run_name == "my-run-1"


def test_shell_syntax_is_not_expanded(named_run):
    assert named_run.data.params["resolved.dataset"].endswith(SHELL_SYNTAX_FILE_NAME)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("features", "num_cp"), ("resolved.features", "num_cp"), ("resolved.alpha", "0.01")],
)
def test_param_is_logged(named_run, name, expected):
    assert named_run.data.params[name] == expected


def test_experiment_kind_is_set(named_run_client):
    tags = named_run_client.get_experiment("0").tags
    assert tags["mlflow.experimentKind"] == "custom_model_development"


@pytest.fixture(scope="module")
def equivalent_runs(empty_store_path, tmp_path_factory, fast_params):
    """The runs of one job under `mlflow run` and under `cicy train`, in that order."""
    params = fast_params | {"train-fraction": 0.5, "figures": "false"}
    with create_template_store(empty_store_path, tmp_path_factory):
        run_entry_point("linear", params)
        invoke_cicy("train", "linear", *(f"--{name}={value}" for name, value in params.items()))
        return store.get_client().search_runs(["0"], order_by=["attributes.start_time"])


def test_both_commands_log_same_params(equivalent_runs):
    mlflow_run, cicy_run = equivalent_runs
    assert mlflow_run.data.params == cicy_run.data.params | {"train-fraction": "0.5"}


def test_dashed_param_is_logged_with_underscore(equivalent_runs):
    assert [run.data.params["train_fraction"] for run in equivalent_runs] == ["0.5", "0.5"]


def test_both_commands_log_same_fingerprint(equivalent_runs):
    mlflow_run, cicy_run = equivalent_runs
    assert mlflow_run.data.tags["cicy.fingerprint"] == cicy_run.data.tags["cicy.fingerprint"]


def test_generated_run_name_is_replaced(equivalent_runs):
    mlflow_run, cicy_run = equivalent_runs
    assert mlflow_run.info.run_name.startswith("linear h11 50%")
    assert mlflow_run.info.run_name == cicy_run.info.run_name


@pytest.mark.usefixtures("linear_model_uri")
def test_predict_entry_point_prints_table():
    run_id = get_only_run(store.get_client(), "train").info.run_id
    params = {"input": "{{3}, {3}}", "model": run_id, "format": "markdown"}
    output = run_entry_point("predict", params)
    assert "h11_exact" in output
    assert "P2 x P2" in output


@pytest.fixture(scope="module")
def invocations_url(named_run_client, named_run, module_spawn):
    """The endpoint of a scoring server for the model of `named_run`."""
    port = find_free_port()
    options = ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    environment = os.environ | {"MLFLOW_TRACKING_URI": named_run_client.tracking_uri}
    model_uri = named_run.data.tags["cicy.model"]
    process = module_spawn("mlflow", "models", "serve", "-m", model_uri, *options, env=environment)
    wait_until(lambda: process.poll() is not None or is_reachable(f"http://127.0.0.1:{port}/ping"))
    assert process.poll() is None
    return f"http://127.0.0.1:{port}/invocations"


@pytest.mark.parametrize("request_format", REQUEST_OPTIONS)
def test_served_model_accepts_request_format(invocations_url, request_format):
    response = requests.post(invocations_url, timeout=60, **REQUEST_OPTIONS[request_format])
    assert response.status_code == 200, response.text
    actual = [(record["euler"], record["h21_exact"]) for record in response.json()["predictions"]]
    assert actual == [(-200, 101), (-168, 86)]


def test_served_model_names_invalid_matrix(invocations_url):
    response = requests.post(invocations_url, json={"inputs": [[[5]], [[1, 1], [4]]]}, timeout=60)
    assert response.status_code == 400
    assert "matrix 2 (index 1): the matrix rows are jagged" in response.text


def test_sweep_of_filters_runs_in_worker_processes(client, small_dataset_path):
    grid = "train_filter=num_cp <= 4,num_cp <= 5; features=num_cp"
    params = {"algorithm": "linear", "grid": grid, "dataset": small_dataset_path, "n_iter": 0}
    lines = run_entry_point("sweep", params | {"format": "csv"}).splitlines()
    assert [line.partition(",")[0] for line in lines] == [
        "train_filter",
        "num_cp <= 4",
        "num_cp <= 5",
    ]


def test_evaluate_entry_point_filters_rows(linear_model_uri):
    run_entry_point(
        "evaluate", {"model": linear_model_uri, "test_filter": "num_cp > 4", "figures": False}
    )
    run = get_only_run(store.get_client(), "evaluate")
    assert run.data.params["resolved.test_filter"] == "num_cp > 4"


def test_error_before_job_is_shown_on_run(client):
    with pytest.raises(AssertionError, match="cannot read"):
        run_entry_point("custom", {"file": "missing.py"})
    (run,) = client.search_runs(["0"])
    assert run.info.run_name == "train missing.py"
    assert "cannot read" in run.data.tags["mlflow.note.content"]
