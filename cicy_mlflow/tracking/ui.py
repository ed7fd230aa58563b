"""Configuring MLflow's UI, and serving it on the local store."""

import json
import os
import socket
import sys
from contextlib import suppress
from typing import NoReturn

import mlflow
from mlflow.exceptions import MlflowException

from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.dimensions import ALL_HODGE_NUMBERS
from cicy_mlflow.tracking import store

TRAINING_VIEW_QUERY = "workflowType=machine_learning"
"""Without this query, a new browser opens the view for language models."""

_VIEW_KEY = "scores"
_OLD_VIEW_KEY = "accuracies"  # of earlier releases, whose runs lack the short names
# The UI cuts a header after about 15 characters, so these are the metrics' short names.
_VIEW_COLUMNS = [
    *(f"metrics.`{name}`" for name in ("test_score", "val_score")),
    *(f"metrics.`test_{name}`" for name in ALL_HODGE_NUMBERS),
    *(f"params.`{name}`" for name in ("dataset", "split")),
]
_EXPERIMENT_TAGS = {
    # Without this tag, the UI infers whether an experiment is about language models.
    "mlflow.experimentKind": "custom_model_development",
    f"mlflow.sharedViewState.{_VIEW_KEY}": json.dumps(
        {"name": "Scores", "createdAt": 0, "state": json.dumps({"selectedColumns": _VIEW_COLUMNS})}
    ),
}


def configure_experiment(experiment_id: str) -> None:
    """Tag `experiment_id` as a training experiment, and save a view of its scores."""
    client = store.get_client()
    for name in _EXPERIMENT_TAGS.keys() - client.get_experiment(experiment_id).tags.keys():
        with suppress(MlflowException):  # on a shared server, the user may lack the permission
            client.set_experiment_tag(experiment_id, name, _EXPERIMENT_TAGS[name])


def format_runs_url(port: int, experiment_id: str) -> str:
    """Return the URL of the runs of `experiment_id`, for a UI on `port`."""
    client = store.get_client()
    has_old_view = (
        f"mlflow.sharedViewState.{_OLD_VIEW_KEY}" in client.get_experiment(experiment_id).tags
    )
    is_old = has_old_view and not client.search_runs(
        [experiment_id], "metrics.test_score > -1e300", max_results=1
    )
    query = f"{TRAINING_VIEW_QUERY}&viewStateShareKey={_OLD_VIEW_KEY if is_old else _VIEW_KEY}"
    return f"http://localhost:{port}/#/experiments/{experiment_id}/runs?{query}"


def find_experiment_in_use() -> str:
    """Return the id of the experiment that MLflow's variables name, or else of the latest run's."""
    client = store.get_client()
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if name and (experiment := client.get_experiment_by_name(name)):
        return experiment.experiment_id
    if experiment_id := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return experiment_id
    latest_runs = mlflow.search_runs(
        max_results=1, output_format="list", search_all_experiments=True
    )
    return latest_runs[0].info.experiment_id if latest_runs else "0"


def serve_ui(port: int, options: list[str]) -> NoReturn:
    """Replace this process with `mlflow ui` on `port`, passing it the arguments `options`."""
    path = store.get_sqlite_path()
    if path is None:
        raise UserError(
            f"MLFLOW_TRACKING_URI names {store.get_store_name()}, which is not a local store; "
            "expected a sqlite: URI, or no value"
        )
    with socket.socket() as connection:
        if connection.connect_ex(("127.0.0.1", port)) == 0:
            raise UserError(f"port {port} is in use; choose another: make ui PORT={port + 1}")
    with store.translate_store_errors():
        store.open_store()
        experiment_id = find_experiment_in_use()
        configure_experiment(experiment_id)
        print(f"Open {format_runs_url(port, experiment_id)}", flush=True)
    # One worker and no job runner use a sixth of the memory. With served artifacts, runs could
    # not write to an experiment that was created in the UI.
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    command = [sys.executable, "-m", "mlflow", "ui", "--workers=1", f"--port={port}"]
    command += [f"--backend-store-uri={store.get_shareable_uri()}", "--no-serve-artifacts"]
    command += [f"--default-artifact-root={(path.parent / 'mlruns').as_uri()}", *options]
    os.execv(sys.executable, command)
