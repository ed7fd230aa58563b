"""The store in the working directory, as separate processes create and use it."""

import os
import shutil
import subprocess

import pytest
from mlflow import MlflowClient

from cicy_mlflow.tracking.mlflow_compat import initialize_schema
from cicy_mlflow.tracking.sqlite_store import format_sqlite_uri
from tests.support.processes import (
    UNPRIVILEGED_PREFIX,
    find_free_port,
    is_reachable,
    kill_process_group,
    run_cicy,
    wait_until,
)
from tests.support.stores import SPECIAL_DIRECTORY_NAME, get_modification_times

FAST_OPTIONS = ["--n-iter=0", "--curve=false", "--figures=false"]


def create_default_environment(**variables):
    """Return the environment of a user who configures no store, with `variables` added."""
    return {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"} | variables


def run_command(*command, directory=None):
    environment = create_default_environment()
    return subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=200
    )


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory):
    """A directory with special characters, whose store `mlflow ui` created before the first run."""
    directory = tmp_path_factory.mktemp("home") / SPECIAL_DIRECTORY_NAME
    directory.mkdir()
    initialize_schema(format_sqlite_uri(directory / "mlflow.db"), "mlflow-artifacts:/")
    command = ["cicy", "train", "linear", "--train-fraction=0.05", *FAST_OPTIONS]
    result = run_command(*command, directory=directory)
    assert result.returncode == 0, result.stderr
    return directory


def test_training_writes_only_inside_project_directory(project_directory):
    assert list(project_directory.parent.iterdir()) == [project_directory]


@pytest.mark.parametrize(
    ("arguments", "stream", "expected"),
    [
        (["predict", "[[5]]"], "stdout", "h11_exact"),
        (["leaderboard"], "stdout", "linear"),
        (["train", "linear"], "stderr", "is read-only"),
    ],
    ids=["predict", "leaderboard", "train"],
)
def test_read_only_store_is_only_read(project_directory, tmp_path, arguments, stream, expected):
    directory = shutil.copytree(project_directory, tmp_path / SPECIAL_DIRECTORY_NAME)
    subprocess.run(["chmod", "-R", "a-w", directory], check=True, timeout=60)
    expected_times = get_modification_times(directory)
    result = run_command(*UNPRIVILEGED_PREFIX, "cicy", *arguments, directory=directory)
    assert expected in getattr(result, stream), result.stderr
    assert get_modification_times(directory) == expected_times


def test_ui_serves_store_that_runs_can_write(spawn, working_directory):
    port = find_free_port()
    environment = create_default_environment()
    process = spawn(
        "cicy", "ui", "--port", port, env=environment, stdout=subprocess.PIPE, text=True
    )
    assert f"localhost:{port}/" in process.stdout.readline()
    wait_until(lambda: is_reachable(f"http://127.0.0.1:{port}/health"))
    assert f"PORT={port + 1}" in run_cicy("ui", "--port", port).stderr
    kill_process_group(process)
    assert MlflowClient().get_experiment("0").artifact_location == f"{working_directory}/mlruns/0"


def test_store_is_created_atomically(spawn, working_directory):
    process = spawn("cicy", "prepare-store", env=create_default_environment())
    wait_until(lambda: any(p.stat().st_size for p in working_directory.glob(".*/mlflow.db")))
    kill_process_group(process)
    assert not (working_directory / "mlflow.db").exists()
    result = run_command("bash", "-c", "ulimit -f 100; cicy prepare-store")  # a full disk
    assert "cannot create the store" in result.stderr
    assert not (working_directory / "mlflow.db").exists()
    assert list(working_directory.glob(".*")) == []


def test_concurrent_first_runs_agree_on_champion(spawn, small_dataset_path):
    command = ["cicy", "train", "linear", "--dataset", small_dataset_path, *FAST_OPTIONS]
    environment = create_default_environment(MLFLOW_EXPERIMENT_NAME="new")
    processes = [spawn(*command, "--features", name, env=environment) for name in ("matrix", "pca")]
    assert [process.wait(200) for process in processes] == [0, 0]
    client = MlflowClient()
    worse, better = sorted(
        client.search_model_versions(), key=lambda version: float(version.tags["val_accuracy"])
    )
    assert worse.tags["val_accuracy"] != better.tags["val_accuracy"]
    assert client.get_model_version_by_alias(better.name, "champion").version == better.version
