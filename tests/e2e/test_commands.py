"""`cicy` as a process: its imports, its pipes and its exit status."""

import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.processes import run_cicy

IMPORT_SCRIPT = """
import atexit, sys
atexit.register(lambda: print("\\n", *sys.modules))
from cicy_mlflow.cli import main
main()
"""


def list_imported_modules(*arguments):
    """Return the names of the modules that `cicy ARGUMENTS` imports."""
    command = [sys.executable, "-c", IMPORT_SCRIPT, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    modules = set(result.stdout.splitlines()[-1].split())
    assert "cicy_mlflow.cli" in modules
    return modules


def test_help_imports_no_numpy():
    assert "numpy" not in list_imported_modules("--help")


@pytest.mark.parametrize(
    ("command", "matrix"), [("hodge", "[[5]]"), ("hodge", "[[6]]"), ("info", "[[5]]")]
)
def test_geometry_command_imports_no_slow_library(command, matrix):
    modules = list_imported_modules(command, matrix)
    assert modules & {"numba", "pandas", "mlflow", "tensorflow"} == set()


def test_shallow_prediction_imports_no_training_library(linear_model_uri):
    modules = list_imported_modules("predict", "[[5]]", "--model", linear_model_uri)
    assert modules & {"numba", "tensorflow", "sklearn"} == set()


def test_data_and_warnings_use_separate_streams():
    mislabelled_record = '{"id": 7, "matrix": [[5]], "h11": 2}'
    result = run_cicy("hodge", "-", "--format", "jsonl", input=mislabelled_record)
    expected = {"id": "7", "h21": 101, "proved": True, "listed": "original+favourable"}
    record = json.loads(result.stdout)
    assert {name: record[name] for name in expected} == expected
    assert "1 contradict" in result.stderr


def test_closed_pipe_is_not_an_error():
    command = ["bash", "-c", "set -o pipefail; cicy data export Original | head -1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert result.stderr == ""
    assert result.returncode == 0
    assert result.stdout.startswith("id,ambient")


def test_gzipped_parquet_on_stdin_keeps_index():
    table = pd.DataFrame({"matrix": [[[1, 1], [4, 1]]]}, pd.Index(["conifold"], name="key"))
    result = subprocess.run(
        ["cicy", "hodge", "-", "--format", "jsonl"],
        input=gzip.compress(table.to_parquet()),
        capture_output=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["id"] == "conifold"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hodge", "[[7]]"], "five-fold"),
        (["hodge", "missing.csv"], "missing.csv: No such file"),
        (["hodge", "[[[5]], [[6]]]"], "record 2: the matrix is a four-fold"),
        (["train", "incepton"], "valid ones are convnet, dense"),
    ],
)
def test_error_exits_with_one_message(arguments, message, working_directory):
    result = run_cicy(*arguments)
    assert result.returncode == 1
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert message in line
    assert list(working_directory.iterdir()) == []
