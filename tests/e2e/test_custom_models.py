"""Custom models and documented examples, in processes other than the one that trained them."""

import json
import math
import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from sklearn.neighbors import KNeighborsRegressor

from tests.integration.logged_runs import read_logged_run, train_logged_run
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import run_cicy
from tests.support.tracking import get_only_run

EXPONENT = 2
PREDICT_SCRIPT = """
import json, sys, mlflow
matrices = json.load(sys.stdin)
outputs = mlflow.pyfunc.load_model(sys.argv[1]).predict(matrices)["h11_raw"]
print(json.dumps(outputs.tolist()))
"""


def compute_size_features(matrix):
    return [*matrix.shape, math.log((matrix**EXPONENT).sum())]


def build_perceptron(shape, outputs):
    import keras

    class Power(keras.layers.Layer):
        def call(self, x):
            return x**EXPONENT

    layers = [keras.Input(shape), Power(), keras.layers.Flatten(), keras.layers.Dense(4, "relu")]
    return keras.Sequential([*layers, keras.layers.Dense(outputs)])


class NeighbourRegressor(KNeighborsRegressor):
    """A class of a local module, which the new process cannot import."""


def run_command(*command, **options):
    """Return the standard output of `command`, which must succeed."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (NeighbourRegressor(), {"features": compute_size_features, "curve": "false"}),
        (build_perceptron, {"epochs": 2}),
    ],
    ids=["estimator", "network"],
)
def test_new_process_gives_logged_outputs(client, small_dataset_path, model, params):
    run = train_logged_run(model, name="custom", dataset=small_dataset_path, **params)
    expected = run.read_table("test_predictions")
    matrices = json.dumps(expected["matrix"].tolist())
    stdout = run_command(sys.executable, "-c", PREDICT_SCRIPT, run.model_uri, input=matrices)
    assert json.loads(stdout) == pytest.approx(expected["h11_raw"].tolist(), abs=1e-3)


def test_model_file_trains_through_mlflow_run(client, small_dataset_path, tmp_path):
    source = "from sklearn.linear_model import Ridge\n\nmodel = Ridge()\n"
    path = tmp_path / "my idea.py"
    path.write_text(source)
    options = ["--env-manager", "local", "-e", "custom"]
    for param in (f"file={path}", f"dataset={small_dataset_path}", "figures=false"):
        options += ["-P", param]
    run_command("mlflow", "run", PROJECT_ROOT, *options)
    run = read_logged_run(get_only_run(client, "train").info.run_id)
    assert (run.artifact_directory / "my idea.py").read_text() == source


def test_example_in_model_description_needs_no_environment(client, fast_params, tmp_path):
    model_name = train_logged_run("linear", **fast_params).model_uri.split("/")[1]
    description = client.get_registered_model(model_name).description
    example = re.search(r"```python\n(.*?)```", description, re.DOTALL)[1]
    stdout = run_command(sys.executable, "-c", example, cwd=tmp_path, env={})
    assert [line.split()[0] for line in stdout.splitlines()[:3]] == ["h11", "0", "1"]


def test_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    notebook = nbformat.read(PROJECT_ROOT / "examples" / "your_own_model.ipynb", as_version=4)
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    assert "knn" in str(notebook.cells[-1].outputs)


def test_cell_that_kills_its_worker_keeps_the_rest(client, small_dataset_path, tmp_path):
    path = tmp_path / "crashing.py"
    path.write_text(
        "import os\nfrom sklearn.linear_model import Ridge\nclass Crashing(Ridge):\n"
        "    def fit(self, x, y):\n"
        "        return super().fit(x, y) if self.alpha else os._exit(1)\n"
        "model = Crashing()\n"
    )
    options = ["--grid", "alpha=1,0", "--dataset", small_dataset_path, "--format", "json"]
    result = run_cicy("sweep", path, *options)
    assert result.returncode == 1
    assert [record["failed"] for record in json.loads(result.stdout)] == [0, 1]
