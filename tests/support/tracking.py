"""Creating stores, and finding runs and their files in them."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


def isolate_environment(patch, directory):
    """Make `directory` the working directory, and the home of the store and of CICY_HOME."""
    patch.chdir(directory)
    patch.setenv("CICY_HOME", str(directory / "home"))
    patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{directory}/mlflow.db")


def copy_store(store_path, directory):
    """Copy the store at `store_path` and its artifacts into `directory`, and open the copy."""
    from cicy_mlflow.tracking import store

    shutil.copytree(store_path.parent, directory, dirs_exist_ok=True)
    return store.open_store()


@contextmanager
def create_template_store(empty_store_path, tmp_path_factory):
    """Yield the path of a new, active store, for a fixture of wide scope to fill with runs."""
    directory = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        isolate_environment(patch, directory)
        copy_store(empty_store_path, directory)
        yield directory / "mlflow.db"


def get_child_runs(client, run_id):
    experiment_id = client.get_run(run_id).info.experiment_id
    query = f"tags.mlflow.parentRunId = '{run_id}'"
    return client.search_runs([experiment_id], query, order_by=["attributes.start_time"])


def get_only_run(client, job):
    """Return the one run of the default experiment whose tag `cicy.job` is `job`."""
    (run,) = client.search_runs(["0"], f"tags.`cicy.job` = '{job}'")
    return run


def get_artifact_directory(client, run_id):
    return Path(client.get_run(run_id).info.artifact_uri.removeprefix("file://"))
