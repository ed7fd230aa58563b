"""Naming, describing and ending runs, also when they are concurrent."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlflow import MlflowClient
from sqlalchemy import Engine, event

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking.runs import Run, start_run


@pytest.mark.parametrize(
    ("initial_name", "requested_name", "expected"),
    [
        ("nebulous-calf-309", "", "default"),
        ("quintic-sweep-3", "", "quintic-sweep-3"),
        ("quintic-sweep-3", "requested", "requested"),
    ],
)
def test_default_name_replaces_only_generated_name(client, initial_name, requested_name, expected):
    run_id = client.create_run("0", run_name=initial_name).info.run_id
    Run(run_id).set_name("default", requested_name)
    assert client.get_run(run_id).info.run_name == expected


def test_run_note_survives_description(client):
    with start_run("test", {}) as run:
        client.set_tag(run.id, "mlflow.note.content", "My note.")
        run.set_description("Scores.")
        run.set_description("Scores.")
    assert client.get_run(run.id).data.tags["mlflow.note.content"] == "My note.\n\nScores."


@pytest.mark.parametrize("experiment_name", [None, "Default"])
def test_deleted_experiment_error_names_remedy(client, monkeypatch, experiment_name):
    if experiment_name:
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", experiment_name)
    client.delete_experiment("0")
    with pytest.raises(UserError, match="mlflow experiments restore"), start_run("test", {}):
        pass


@pytest.fixture
def pending_errors():
    """A list of exceptions, each of which is raised in the middle of one SELECT query."""
    errors = []

    def raise_pending_error(_connection, _cursor, statement, *_):
        if errors and statement.startswith("SELECT"):
            raise errors.pop()

    event.listen(Engine, "after_cursor_execute", raise_pending_error)
    yield errors
    event.remove(Engine, "after_cursor_execute", raise_pending_error)


def test_interrupt_during_query_ends_run(client, pending_errors):
    with pytest.raises(KeyboardInterrupt), start_run("test", {}) as run:
        pending_errors.append(KeyboardInterrupt)
        run.log_params({"late": "1"})
    assert client.get_run(run.id).info.status == "KILLED"


def test_concurrent_runs_all_log_new_dataset(client):
    runs = [Run(client.create_run("0").info.run_id) for _ in range(4)]
    barrier = threading.Barrier(len(runs), timeout=30)

    def log_datasets(run):
        for index in range(5):
            barrier.wait()
            run.log_dataset(f"new-{index}", "0" * 32, None)

    with ThreadPoolExecutor(len(runs)) as executor:
        list(executor.map(log_datasets, runs))
    assert [len(client.get_run(run.id).inputs.dataset_inputs) for run in runs] == [5] * 4


def test_run_joins_concurrently_created_experiment(client, monkeypatch):
    get_experiment = MlflowClient.get_experiment_by_name

    def create_after_lookup(self, name):
        experiment = get_experiment(self, name)
        if experiment is None:
            client.create_experiment(name)
        return experiment

    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "new")
    monkeypatch.setattr(MlflowClient, "get_experiment_by_name", create_after_lookup)
    with start_run("test", {}) as run:
        assert run.as_parent.experiment_id == get_experiment(client, "new").experiment_id
