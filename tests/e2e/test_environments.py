"""Compiler caches, Python environments and concurrent processes."""

import os
import shutil
import subprocess
import sys
import tomllib

import mlflow
import pytest
import yaml

from tests.support.paths import PROJECT_ROOT
from tests.support.processes import UNPRIVILEGED_PREFIX

COMPILE_SCRIPT = """
from cicy_mlflow.geometry.validation import validate_matrices
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    assert len(validate_matrices([[[5]]] * 600).batch) == 600
print("compiled" if recorder.buffer else "loaded", end="")
"""
LOAD_SCRIPT = """
import sys
import mlflow
print(mlflow.pyfunc.load_model(sys.argv[1]).predict([[5]])["h21_exact"][0])
import cicy_mlflow
print(cicy_mlflow.__file__)
"""


def run_python(*arguments, prefix=(), **options):
    command = [*prefix, sys.executable, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert result.returncode == 0, result.stderr
    return result


def validate_large_batch(cache_directory, prefix=()):
    """Return the result of a process whose standard output is "compiled" or "loaded"."""
    environment = os.environ | {"CICY_CACHE": str(cache_directory)}
    return run_python("-c", COMPILE_SCRIPT, prefix=prefix, env=environment)


@pytest.fixture(scope="module")
def first_compilation(tmp_path_factory):
    """A cache directory, and the result of the process that filled it."""
    directory = tmp_path_factory.mktemp("cache")
    return directory, validate_large_batch(directory)


@pytest.fixture
def cache_directory(first_compilation, tmp_path):
    """The test's own copy of a filled cache."""
    directory, _ = first_compilation
    return shutil.copytree(directory, tmp_path / "cache")


def test_compilation_is_logged_once(first_compilation):
    _, result = first_compilation
    assert result.stdout == "compiled"
    assert result.stderr.count("Compiling") == 1


def test_cache_is_loaded_silently(cache_directory):
    result = validate_large_batch(cache_directory)
    assert result.stdout == "loaded"
    assert "Compiling" not in result.stderr


def test_compilation_needs_no_cache_directory(tmp_path):
    (tmp_path / "file").touch()
    assert validate_large_batch(tmp_path / "file" / "cache").stderr.count("Compiling") == 1


@pytest.mark.parametrize(("pattern", "size"), [("*.nbi", 0), ("*.nbc", 100)])
def test_truncated_cache_is_rebuilt(cache_directory, pattern, size):
    (path,) = cache_directory.rglob(pattern)
    os.truncate(path, size)
    assert validate_large_batch(cache_directory).stdout == "compiled"
    assert validate_large_batch(cache_directory).stdout == "loaded"


def test_read_only_cache_is_loaded(cache_directory):
    subprocess.run(["chmod", "-R", "a-w", cache_directory], check=True)
    assert validate_large_batch(cache_directory, UNPRIVILEGED_PREFIX).stdout == "loaded"


def test_loading_model_keeps_installed_package(linear_model_uri):
    output = run_python("-c", LOAD_SCRIPT, linear_model_uri).stdout
    assert output.splitlines() == ["101", str(PROJECT_ROOT / "cicy_mlflow" / "__init__.py")]


def test_model_loads_after_older_release_was_imported(linear_model_uri, tmp_path):
    init_path = tmp_path / "cicy_mlflow" / "__init__.py"
    init_path.parent.mkdir()
    init_path.write_text('__version__ = "0.1.0"')
    script = f"import cicy_mlflow{LOAD_SCRIPT}"
    output = run_python("-c", script, linear_model_uri, cwd=tmp_path).stdout
    assert output.splitlines() == ["101", str(init_path)]


def test_concurrent_mlflow_runs_create_one_store(spawn, working_directory, monkeypatch):
    (working_directory / "MLproject").write_text("entry_points: {main: {command: 'true'}}")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    processes = [spawn("mlflow", "run", ".", "--env-manager", "local") for _ in range(3)]
    assert [process.wait(200) for process in processes] == [0, 0, 0]
    client = mlflow.MlflowClient(f"sqlite:///{working_directory}/mlflow.db")
    assert len(client.search_runs(["0"])) == 3


@pytest.mark.parametrize(
    ("environment_name", "expected_prefix"), [(f"mlflow-{'0' * 40}", "conda"), ("base", "Usage")]
)
def test_entry_point_switches_to_project_conda_environment(
    tmp_path, monkeypatch, environment_name, expected_prefix
):
    python_path = tmp_path / environment_name / "bin" / "python"
    python_path.parent.mkdir(parents=True)
    python_path.write_text('#!/bin/sh\necho conda "$@"\n')
    python_path.chmod(0o755)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / environment_name))
    result = run_python("-m", "entrypoints.train", "--help", cwd=PROJECT_ROOT)
    assert result.stdout.startswith(expected_prefix)


def test_conda_file_lists_project_dependencies():
    """MLflow caches the environment by the text of conda.yaml, which must change with them."""
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    environment = yaml.safe_load((PROJECT_ROOT / "conda.yaml").read_text())
    assert environment["dependencies"][-1]["pip"] == [*project["dependencies"], "-e ."]
