"""A model that is temporarily unavailable is distinguished from one that is corrupt."""

import errno
import shutil
import sys
from types import SimpleNamespace

import pytest

import cicy_mlflow
from cicy_mlflow.errors import UnavailableModelError
from cicy_mlflow.tracking import model_io, store
from cicy_mlflow.tracking.model_uri import load_model
from tests.integration.tracking.helpers import (
    WORST_PARAMS,
    get_champion_uri,
    get_model_id,
    get_model_name,
)
from tests.support.artifact_server import serve_artifacts
from tests.support.tracking import copy_store, create_template_store


@pytest.fixture(scope="module")
def template(empty_store_path, tmp_path_factory, fast_params):
    """A store with one model, whose experiment keeps its artifacts on `server`."""
    with serve_artifacts(tmp_path_factory.mktemp("served")) as server:
        with (
            create_template_store(empty_store_path, tmp_path_factory) as store_path,
            pytest.MonkeyPatch.context() as patch,
        ):
            experiment_id = store.get_client().create_experiment("served", server.uri)
            patch.setenv("MLFLOW_EXPERIMENT_ID", experiment_id)
            result = cicy_mlflow.train("linear", **fast_params)
        yield SimpleNamespace(
            store_path=store_path, experiment_id=experiment_id, server=server, result=result
        )


@pytest.fixture
def client(template, working_directory):
    return copy_store(template.store_path, working_directory)


@pytest.fixture
def artifact_server(template, client, tmp_path, monkeypatch):
    """The server of the active experiment, with a copy of the template's artifacts."""
    server = template.server
    monkeypatch.setattr(server, "directory", shutil.copytree(server.directory, tmp_path / "served"))
    monkeypatch.setattr(server, "failing_paths", [])
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", template.experiment_id)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    return server


@pytest.fixture
def champion(template, artifact_server):
    return template.result


def raise_disk_full(*_arguments, **_options):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_server_error_does_not_move_champion(artifact_server, champion, client, fast_params):
    artifact_server.failing_paths.append(get_model_id(client, champion))
    cicy_mlflow.train("linear", **fast_params, **WORST_PARAMS)
    with pytest.raises(UnavailableModelError, match="503"):
        load_model(get_model_name(champion))
    assert get_champion_uri(client, get_model_name(champion)) == champion.model_uri


def test_missing_files_move_champion(artifact_server, champion, client, fast_params):
    models_directory = artifact_server.directory / "experiment" / "models"
    shutil.rmtree(models_directory / get_model_id(client, champion))
    worse = cicy_mlflow.train("linear", **fast_params, **WORST_PARAMS)
    assert get_champion_uri(client, get_model_name(champion)) == worse.model_uri


def test_full_disk_is_not_corruption(champion, monkeypatch):
    monkeypatch.setattr(model_io, "TemporaryDirectory", raise_disk_full)
    with pytest.raises(UnavailableModelError, match="No space left"):
        load_model(get_model_name(champion))


def test_missing_boto3_is_not_corruption(artifact_server, client, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    # No request is expected. These settings keep one on the local server if that changes.
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", artifact_server.uri)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    client.create_registered_model("on-s3")
    client.create_model_version("on-s3", "s3://bucket/model", tags={"default_split": "True"})
    with pytest.raises(UnavailableModelError, match=r"ModuleNotFoundError.*boto"):
        load_model("on-s3")


def test_unmounted_disk_is_not_corruption(client, fast_params, tmp_path, monkeypatch):
    experiment_id = client.create_experiment("external", str(tmp_path / "disk"))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", experiment_id)
    result = cicy_mlflow.train("linear", **fast_params, target="h21")  # a new registered name
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    with pytest.raises(UnavailableModelError, match="absent"):
        load_model(get_model_name(result))
