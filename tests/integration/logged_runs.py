"""Reading what a run has logged, and predicting with its model."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import cicy_mlflow
from cicy_mlflow.tracking import store
from cicy_mlflow.workflows.analysis.leaderboard import build_leaderboard
from tests.support.cli import invoke_cicy
from tests.support.tracking import get_artifact_directory, get_child_runs


class LoggedRun(NamedTuple):
    """A snapshot of a run, which stays readable once another store is active."""

    run_id: str
    name: str
    status: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    inputs: Any
    artifact_directory: Path
    children: list[LoggedRun]

    @property
    def model_uri(self):
        return self.tags["cicy.model"]

    @property
    def description(self):
        return self.tags["mlflow.note.content"]

    def read_table(self, stem, **options):
        return pd.read_csv(self.artifact_directory / f"{stem}.csv", **options)

    def list_files(self, pattern="*"):
        return {path.name for path in self.artifact_directory.glob(pattern)}


def read_logged_run(run_id):
    client = store.get_client()
    run = client.get_run(run_id)
    return LoggedRun(
        run_id,
        run.info.run_name,
        run.info.status,
        run.data.params,
        run.data.metrics,
        run.data.tags,
        run.inputs,
        get_artifact_directory(client, run_id),
        [read_logged_run(child.info.run_id) for child in get_child_runs(client, run_id)],
    )


def train_logged_run(model, **params):
    """Train `model` in the active store, without figures unless `params` request them."""
    return read_logged_run(cicy_mlflow.train(model, **{"figures": False} | params).run_id)


def predict_records(matrices, model, *options):
    """Return the records that `cicy predict` writes for `matrices`."""
    result = invoke_cicy("predict", matrices, "--model", model, "--format", "json", *options)
    return json.loads(result.stdout)


def list_leaderboard_records(filters=None):
    return [entry.record for group in build_leaderboard(filters) for entry in group.entries]
