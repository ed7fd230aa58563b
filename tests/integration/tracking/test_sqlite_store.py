"""Creating, copying and moving the local store."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from mlflow import MlflowClient

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.mlflow_plugin import create_sqlite_store
from cicy_mlflow.tracking import store
from cicy_mlflow.tracking.sqlite_store import format_sqlite_uri, prepare_database
from tests.support.cli import invoke_cicy
from tests.support.stores import SPECIAL_DIRECTORY_NAME, get_modification_times


def execute_sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def copy_empty_store(empty_store_path, directory, artifact_location):
    """Return the path of a new store in `directory`, whose experiment uses `artifact_location`."""
    path = directory / "mlflow.db"
    shutil.copy(empty_store_path, path)
    execute_sql(path, "UPDATE experiments SET artifact_location = ?", artifact_location)
    return path


def use_store(monkeypatch, directory):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", format_sqlite_uri(directory / "mlflow.db"))


def test_special_characters_in_directory_are_supported(
    empty_store_path, fast_params, tmp_path, monkeypatch
):
    directory = tmp_path / SPECIAL_DIRECTORY_NAME
    directory.mkdir()
    copy_empty_store(empty_store_path, directory, "mlflow-artifacts:/0")  # as `mlflow ui` does
    use_store(monkeypatch, directory)
    result = cicy_mlflow.train("linear", **fast_params)
    assert "linear" in invoke_cicy("leaderboard").stdout
    assert "P2 x P2" in invoke_cicy("predict", "[[3], [3]]", "--model", result.model_uri).stdout
    assert list(tmp_path.iterdir()) == [directory]


@pytest.mark.usefixtures("populated_client")
def test_training_in_copy_does_not_change_original(versions, fast_params):
    expected = get_modification_times(versions.store_path.parent)
    cicy_mlflow.train("linear", **fast_params)
    assert get_modification_times(versions.store_path.parent) == expected


@pytest.fixture
def moved_directory(versions, tmp_path, monkeypatch):
    """The directory of the active store, which was opened elsewhere and then moved."""
    directory = tmp_path / SPECIAL_DIRECTORY_NAME
    shutil.copytree(versions.store_path.parent, directory)
    prepare_database(directory / "mlflow.db")
    directory = directory.rename(tmp_path / "moved (2)")
    use_store(monkeypatch, directory)
    return directory


def test_moved_store_loads_its_models(moved_directory, versions):
    assert "h11_exact" in invoke_cicy("predict", "[[5]]", "--model", versions.name).stdout
    assert list(moved_directory.parent.iterdir()) == [moved_directory]


def test_descriptions_name_moved_store(moved_directory, versions):
    client = store.open_store()
    expected_uri = format_sqlite_uri(moved_directory / "mlflow.db")
    assert f'"{expected_uri}"' in client.get_model_version(versions.name, "1").description
    assert f'"{expected_uri}"' in client.get_registered_model(versions.name).description


@pytest.mark.parametrize("is_mounted", [True, False])
def test_external_artifact_location_is_kept(empty_store_path, tmp_path, is_mounted):
    expected = f"{tmp_path}/external/mlruns/0"
    path = copy_empty_store(empty_store_path, tmp_path, expected)
    (tmp_path / "mlruns" / "0").mkdir(parents=True)  # it belongs to another store
    client = MlflowClient(format_sqlite_uri(path))
    if is_mounted:
        (tmp_path / "external").mkdir()
    else:
        client.set_terminated(client.create_run("0").info.run_id)
    prepare_database(path)
    assert client.get_experiment("0").artifact_location == expected


def test_incomplete_store_is_created_again(tmp_path):
    path = tmp_path / "mlflow.db"
    execute_sql(path, "CREATE TABLE experiments (name)")  # as an interrupted MLflow leaves it
    prepare_database(path)
    assert MlflowClient(format_sqlite_uri(path)).get_experiment("0").name == "Default"


def test_corrupt_store_is_reported_and_kept(tmp_path):
    path = tmp_path / "mlflow.db"
    content = b"garbage" * 1000
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"is corrupt.*rename it"):
        prepare_database(path)
    assert path.read_bytes() == content


def test_plugin_changes_no_setting(empty_store_path, tmp_path, monkeypatch):
    uri = format_sqlite_uri(copy_empty_store(empty_store_path, tmp_path, str(tmp_path)))
    # Restore the state of a process that has not imported `tracking`.
    for name in [name for name in sys.modules if name.startswith("cicy_mlflow.tracking")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES")
    assert create_sqlite_store(uri, None).get_experiment("0").name == "Default"
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ
