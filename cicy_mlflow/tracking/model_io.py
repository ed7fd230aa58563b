"""Logging, verifying, loading and archiving the files of a model."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import numpy as np
import yaml
from mlflow.models import Model

from cicy_mlflow.errors import CorruptModelError, UnavailableModelError, UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.integrity import verify_bundle
from cicy_mlflow.runtime.console import redact_credentials
from cicy_mlflow.runtime.paths import write_atomically
from cicy_mlflow.tracking import flavor, store
from cicy_mlflow.tracking.mlflow_compat import MLMODEL_FILE_NAME, local_file_uri_to_path

RELOAD_TOLERANCES: dict[str, Any] = {"rtol": 1e-4, "atol": 1e-2}

_MAX_EXTRACTED_BYTES = 8 * 2**30


def log_model(
    name: str, bundle_directory: Path, libraries: list[str], sample: flavor.VerificationSample
) -> str:
    """Log the bundle in `bundle_directory` to the active run as `name`, and return its URI.

    `libraries` are the bundle's additional requirements. Raise a UserError unless the logged model
    reloads and reproduces the outputs in `sample`.
    """
    model_info = store.retry_write(
        Model.log,
        artifact_path=None,
        name=name,
        flavor=flavor,
        bundle_directory=bundle_directory,
        libraries=libraries,
        sample=sample,
    )
    # MLflow only warns when it logs a model whose loader is broken.
    with TemporaryDirectory() as temp_directory:
        reloaded_model = mlflow.pyfunc.load_model(model_info.model_uri, dst_path=temp_directory)
        predictions = reloaded_model.predict(sample.matrices)
    for column, expected in sample.outputs.items():
        if not np.allclose(predictions[column], expected, **RELOAD_TOLERANCES):
            raise UserError(
                f"the reloaded model {model_info.model_uri} was not registered: its {column} is "
                f"{predictions[column].tolist()}, expected {expected}"
            )
    return model_info.model_uri


def load_bundle(uri: str, trust_code: bool = False) -> ModelBundle:
    """Return the bundle of the model at `uri`, without running the package stored with it.

    A bundle with code is refused unless `trust_code` is true.
    """
    with _open_model_directory(uri) as directory:
        return ModelBundle.load(directory / flavor.BUNDLE_PATH, trust_code)


def verify_model(uri: str) -> None:
    """Raise CorruptModelError or UnavailableModelError unless the files at `uri` are intact."""
    with _open_model_directory(uri) as directory:
        verify_bundle(directory / flavor.BUNDLE_PATH)


def write_model_archive(uri: str, archive_path: Path) -> None:
    """Write the files of the model at `uri` to the zip file `archive_path`."""
    with write_atomically(archive_path) as temp_path, _open_model_directory(uri) as directory:
        zip_path = shutil.make_archive(str(temp_path.with_name("model")), "zip", directory)
        Path(zip_path).replace(temp_path)


@contextmanager
def _open_model_directory(uri: str) -> Iterator[Path]:
    """Yield a local directory with the files of `uri`, after checking its MLmodel file."""
    with ExitStack() as stack:
        try:
            directory = _fetch_files(uri, stack)
            mlmodel_content = (directory / MLMODEL_FILE_NAME).read_bytes()
        except UserError:
            raise
        except Exception as error:  # each artifact store raises different exception types
            raise _create_unavailable_error(uri, error) from error
        try:
            metadata = yaml.safe_load(mlmodel_content).get("metadata") or {}
        except (yaml.YAMLError, AttributeError) as error:
            raise CorruptModelError(f"the MLmodel file of {uri} is corrupt: {error}") from error
        if flavor.VERSION_KEY not in metadata:
            raise CorruptModelError(
                f"{uri} is not a cicy-mlflow model, or its MLmodel file is corrupt: expected the "
                f"metadata key {flavor.VERSION_KEY}"
            )
        try:
            yield directory
        except OSError as error:
            raise _create_unavailable_error(uri, error) from error


def _create_unavailable_error(uri: str, error: Exception) -> UnavailableModelError:
    message = f"cannot read {uri} from {store.get_store_name()}: {type(error).__name__}: {error}"
    return UnavailableModelError(redact_credentials(message))


def _fetch_files(uri: str, stack: ExitStack) -> Path:
    """Return a directory with the files of `uri`. `stack` deletes it if it is temporary."""
    if Path(uri).is_dir():
        return Path(uri)
    if Path(uri).is_file():
        return _extract_archive(uri, Path(stack.enter_context(TemporaryDirectory())))
    location = _get_storage_location(uri)
    if location.startswith(("/", "file:")):
        directory = Path(local_file_uri_to_path(location))
        if (directory / MLMODEL_FILE_NAME).exists():
            return directory
    if uri.startswith("models:/"):
        _check_mlmodel_exists(location)
    temp_directory = stack.enter_context(TemporaryDirectory())
    return Path(mlflow.artifacts.download_artifacts(location, dst_path=temp_directory))


def _get_storage_location(uri: str) -> str:
    if not uri.startswith("models:/"):
        return uri
    name, _, version_number = uri.removeprefix("models:/").partition("/")
    client = store.get_client()
    if version_number:
        return _get_storage_location(client.get_model_version_download_uri(name, version_number))
    return client.get_logged_model(name).artifact_location


def _check_mlmodel_exists(location: str) -> None:
    """Raise if `location` lists no MLmodel file. A failed download would not report the cause."""
    if MLMODEL_FILE_NAME in _list_file_names(location):
        return
    # The location is EXPERIMENT/models/ID/artifacts. An unmounted disk also lists no files.
    if not _list_file_names(location.rstrip("/").rsplit("/", 3)[0]):
        raise FileNotFoundError(f"{location} and the rest of its experiment's files are absent")
    raise CorruptModelError(f"the saved model is corrupt: {location} has no {MLMODEL_FILE_NAME}")


def _list_file_names(location: str) -> list[str]:
    if location.startswith(("/", "file:")):  # MLflow's listing would hide a denied permission
        try:
            return os.listdir(local_file_uri_to_path(location))
        except FileNotFoundError:
            return []
    return [Path(file.path).name for file in mlflow.artifacts.list_artifacts(location)]


def _extract_archive(path: str, output_directory: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
            if byte_count > _MAX_EXTRACTED_BYTES:
                raise UserError(
                    f"{path} unpacks to {byte_count:,} bytes, more than the limit of "
                    f"{_MAX_EXTRACTED_BYTES // 2**30} GB"
                )
            archive.extractall(output_directory)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise CorruptModelError(f"the saved model {path} is corrupt: {error}") from error
    return output_directory
