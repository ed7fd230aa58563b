"""The server command of docker-compose.yml, against a real PostgreSQL but without Docker."""

import glob
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from http.client import RemoteDisconnected
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from packaging.requirements import Requirement
from urllib3.connection import HTTPConnection

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation import results
from cicy_mlflow.workflows.train.run_metadata import get_model_name
from tests.support.cli import invoke_cicy
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import find_free_port, wait_until
from tests.support.server import (
    COMPOSE,
    COMPOSE_TEXT,
    HOST_NAME,
    PASSWORDS,
    SECRETS,
    SERVICES,
    USERNAMES,
    Server,
    expand_variables,
)
from tests.support.training import create_job

FAST_OPTIONS = ["--curve=false", "--figures=false"]


def find_postgres_directory():
    candidates = glob.glob("/usr/lib/postgresql/*/bin/initdb")
    initdb_path = shutil.which("initdb") or max(candidates, default=None)
    if not initdb_path:
        pytest.skip("PostgreSQL is not installed")
    return Path(initdb_path).resolve().parent


@pytest.fixture(scope="module")
def postgres_port():
    """The port of a PostgreSQL server with the user and the database of docker-compose.yml."""
    program_directory = find_postgres_directory()
    port = find_free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    environment = os.environ | {"PGPASSWORD": SECRETS["POSTGRES_PASSWORD"]}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "password").write_text(SECRETS["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [program_directory / name, *arguments]
            options = {"user": user, "cwd": directory, "env": environment}
            subprocess.run(command, check=True, timeout=120, **options)

        login_options = ["--username=mlflow", "--auth=scram-sha-256", "--pwfile=password"]
        run_program("initdb", "data", "--no-sync", *login_options)
        server_options = f"-h 127.0.0.1 -p {port} -k {directory} -c fsync=off"
        run_program("pg_ctl", "start", "-D", "data", "-l", "log", "-o", server_options)
        try:
            run_program("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "mlflow", "mlflow")
            yield port
        finally:
            run_program("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture(scope="module")
def server(module_spawn, postgres_port, tmp_path_factory):
    """The server as docker-compose.yml configures it."""
    auth_config = COMPOSE["configs"]["auth"]["content"]
    server = Server(module_spawn, postgres_port, tmp_path_factory.mktemp("server"), auth_config)
    server.start_process()
    server.create_users()
    return server


@pytest.fixture(scope="module")
def restricted_server(module_spawn, postgres_port, tmp_path_factory):
    """A server of the same database, whose default permission is READ."""
    auth_config = COMPOSE["configs"]["auth"]["content"].replace("= EDIT", "= READ")
    directory = tmp_path_factory.mktemp("restricted_server")
    server = Server(module_spawn, postgres_port, directory, auth_config, "--workers=1")
    server.start_process()
    server.create_users()
    return server


def test_database_port_is_not_published():
    assert "ports" not in SERVICES["postgres"]


def test_server_port_is_published_on_loopback():
    assert list(map(expand_variables, SERVICES["mlflow"]["ports"])) == ["127.0.0.1:5000:5000"]


@pytest.mark.parametrize("name", SECRETS)
def test_secret_has_no_default(name):
    assert set(re.findall(rf"\$\{{{name}(:.)?", COMPOSE_TEXT)) == {":?"}


def test_server_release_satisfies_project():
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    specifiers = {item.name: item.specifier for item in map(Requirement, project["dependencies"])}
    assert re.search(r"mlflow\[auth\]==([\d.]+)", COMPOSE_TEXT)[1] in specifiers["mlflow"]


@pytest.mark.parametrize("login", [None, ("admin", "password1234")], ids=["none", "incorrect"])
@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "mlflow/experiments/get?experiment_id=0"),
        ("GET", "mlflow/registered-models/search"),
        ("GET", "mlflow-artifacts/artifacts"),
        ("POST", "mlflow/runs/create"),
        ("PUT", "mlflow-artifacts/artifacts/0/file"),
    ],
)
def test_request_needs_login(server, method, path, login):
    url = f"{server.url}/api/2.0/{path}"
    assert requests.request(method, url, json={}, auth=login, timeout=60).status_code == 401


@pytest.mark.parametrize(("origin", "expected_status"), [(HOST_NAME, 200), ("other.example", 403)])
def test_ui_search_needs_server_origin(server, origin, expected_status):
    response = requests.post(
        f"{server.url}/ajax-api/2.0/mlflow/runs/search",
        json={"experiment_ids": ["0"]},
        headers={"Host": f"{HOST_NAME}:5000", "Origin": f"http://{origin}:5000"},
        auth=("ada", PASSWORDS["ada"]),
        timeout=60,
    )
    assert response.status_code == expected_status


@pytest.fixture(scope="module")
def concurrent_training(server, module_spawn, small_dataset_path, tmp_path_factory):
    """The state after two users have trained four versions of one model at the same time."""
    temp_directory = tmp_path_factory.mktemp("temp")
    command = ["cicy", "train", "linear", "--dataset", small_dataset_path, *FAST_OPTIONS]
    command += ["--n-iter=0", "--features=matrix"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(temp_directory))
        processes = []
        for index, username in enumerate(USERNAMES * 2):
            client = server.log_in(patch, username)
            options = {"stderr": subprocess.PIPE, "text": True}
            processes.append(module_spawn(*command, "--alpha", 9.0**-index, **options))
        for process in processes:
            _, messages = process.communicate(timeout=200)
            assert process.returncode == 0, f"{messages}\n{server.read_error_lines()}"
        model_name = get_model_name(create_job("linear", dataset=small_dataset_path))
        return SimpleNamespace(
            temp_directory=temp_directory,
            runs=client.search_runs(["0"], "params.features = 'matrix'"),
            versions=client.search_model_versions(f"name = '{model_name}'"),
            champion=client.get_model_version_by_alias(model_name, "champion"),
        )


def test_concurrent_runs_get_distinct_versions(concurrent_training):
    assert sorted(int(version.version) for version in concurrent_training.versions) == [1, 2, 3, 4]


def test_concurrent_runs_log_every_metric(concurrent_training):
    metric_names = [set(run.data.metrics) for run in concurrent_training.runs]
    assert metric_names == [metric_names[0]] * 4


def test_best_concurrent_run_is_champion(concurrent_training):
    expected = max(run.data.metrics["val_accuracy_h11"] for run in concurrent_training.runs)
    assert float(concurrent_training.champion.tags["val_accuracy"]) == expected


def test_temporary_models_are_deleted(concurrent_training):
    assert list(concurrent_training.temp_directory.rglob("MLmodel")) == []


@pytest.fixture(scope="module")
def stack_result(server, concurrent_training, small_dataset_path):
    """The result of `cicy stack` over the concurrent runs, with a login in the tracking URI."""
    arguments = ["--dataset", small_dataset_path, "--n-iter=0", "--members=linear"]
    with pytest.MonkeyPatch.context() as patch:
        server.log_in(patch, "emmy")
        tracking_uri = server.url.replace("//", f"//emmy:{PASSWORDS['emmy']}@")
        patch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
        result = invoke_cicy("stack", *arguments, "--figures=false")
    assert result.exit_code == 0
    return result


def test_other_user_predicts_with_stack(server, stack_result, monkeypatch):
    server.log_in(monkeypatch, "ada")
    model_uri = re.search(r"now (models:\S+@champion)", stack_result.stderr)[1]
    assert "P2 x P2" in invoke_cicy("predict", "[[3], [3]]", "--model", model_uri).stdout


def test_secrets_are_neither_printed_nor_stored(server, stack_result, monkeypatch):
    client = server.log_in(monkeypatch, "admin")
    files = [path.read_bytes() for path in server.directory.rglob("*") if path.is_file()]
    records = [client.search_runs(["0"]), client.search_model_versions()]
    text = str([stack_result.stdout, stack_result.stderr, records, files])
    assert [name for name, secret in (SECRETS | PASSWORDS).items() if secret in text] == []


def test_long_text_fits_postgresql_columns(server, fast_params, monkeypatch):
    client = server.log_in(monkeypatch, "admin")
    monkeypatch.setattr(results, "describe_scores", lambda *_: ["score " * 50] * 40)
    result = cicy_mlflow.train("linear_svr", **fast_params, run_name="n" * 300)
    _, name, version = result.model_uri.split("/")
    assert client.get_run(result.run_id).info.run_name == "n" * 250
    assert len(client.get_model_version(name, version).description) == 5000


def test_run_survives_closed_connections(server, fast_params, monkeypatch):
    client = server.log_in(monkeypatch, "admin")
    send_request = HTTPConnection.request
    # One request for each kind of record that a run creates.
    pending_paths = ["runs/create", "log-inputs", "logged-models", "model-versions/create"]

    def reset_first_request(connection, method, url, *arguments, **options):
        for path in pending_paths:
            if method == "POST" and url.endswith(path):
                pending_paths.remove(path)
                raise RemoteDisconnected
        return send_request(connection, method, url, *arguments, **options)

    monkeypatch.setattr(HTTPConnection, "request", reset_first_request)
    result = cicy_mlflow.train("svr", **fast_params, target="h21")
    assert pending_paths == []
    assert len(client.search_model_versions(f"run_id = '{result.run_id}'")) == 1


def test_model_is_uploaded_after_outage(restricted_server, spawn, small_dataset_path, monkeypatch):
    client = restricted_server.log_in(monkeypatch, "admin")
    command = ["cicy", "train", "linear", "--dataset", small_dataset_path, *FAST_OPTIONS]
    # The search keeps the process busy until the server is down.
    command += ["--target=h21", "--n-iter=13"]
    no_retry_environment = os.environ | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    process = spawn(*command, stderr=subprocess.PIPE, text=True, env=no_retry_environment)
    query = "params.n_iter = '13' and tags.`cicy.registers` = 'True'"  # set as fitting starts
    (run,) = wait_until(lambda: client.search_runs(["0"], query))
    run_id = run.info.run_id
    restricted_server.kill_process()
    try:
        _, messages = process.communicate(timeout=200)
    finally:
        restricted_server.start_process()
    assert process.returncode == 1
    assert "Traceback" not in messages
    assert f"cicy upload {run_id}" in messages

    assert invoke_cicy("upload", run_id).exit_code == 0
    run = client.get_run(run_id)
    assert run.info.status == "FINISHED"
    assert "test_accuracy_h21" in run.data.metrics
    assert len(client.search_model_versions(f"run_id = '{run_id}'")) == 1


def test_experiment_permission_is_checked_before_training(
    restricted_server, fast_params, monkeypatch, capsys
):
    restricted_server.log_in(monkeypatch, "ada")
    with pytest.raises(UserError, match="EDIT permission on the experiment"):
        cicy_mlflow.train("linear", **fast_params, target="h21")
    assert "Learned" not in capsys.readouterr().err


def test_model_permission_is_checked_before_training(
    restricted_server, fast_params, monkeypatch, capsys
):
    model_name = get_model_name(create_job("svr", **fast_params))
    restricted_server.log_in(monkeypatch, "admin").create_registered_model(model_name)
    restricted_server.log_in(monkeypatch, "ada")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "created_by_ada")
    with pytest.raises(UserError, match="may not add a version"):
        cicy_mlflow.train("svr", **fast_params)
    assert "Learned" not in capsys.readouterr().err


def test_password_in_query_string_is_not_printed(postgres_port, small_dataset_path, monkeypatch):
    password = SECRETS["POSTGRES_PASSWORD"]
    address = f"127.0.0.1:{postgres_port}/postgres"
    tracking_uri = f"postgresql+psycopg2://mlflow@{address}?password={password}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    result = invoke_cicy(
        "train", "linear", "--dataset", small_dataset_path, "--n-iter=0", *FAST_OPTIONS
    )
    assert f"postgresql+psycopg2://***@{address}?password=***" in result.stderr
    assert password not in result.stdout + result.stderr
