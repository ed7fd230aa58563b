"""Opening the tracking store, and translating its errors."""

import atexit
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException, RestException
from sqlalchemy.engine import make_url
from sqlalchemy.exc import SQLAlchemyError

from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.console import URI_LOGIN, redact_credentials
from cicy_mlflow.tracking.sqlite_store import (
    create_database_error,
    format_sqlite_uri,
    prepare_database,
    relocate_artifacts,
)

DELETED_EXPERIMENT_HINT = (
    "is deleted; restore it with `mlflow experiments restore --experiment-id ID`, or set "
    "MLFLOW_EXPERIMENT_NAME to another name"
)

_prepared_paths: set[Path] = set()
_original_path_by_uri: dict[str, Path] = {}
"""The path of each read-only store, by the URI of its temporary copy."""


class PermissionDeniedError(UserError):
    """The tracking server does not let this user write."""


def get_store_name() -> str:
    """Return the path of the store, or its URI with credentials redacted, for messages."""
    path = get_sqlite_path()
    return str(path) if path else redact_credentials(mlflow.get_tracking_uri())


def get_shareable_uri() -> str:
    """Return a tracking URI that works from any directory and contains no credentials."""
    if path := get_sqlite_path():
        return format_sqlite_uri(path)
    return URI_LOGIN.sub("", mlflow.get_tracking_uri()).partition("?")[0]


def get_sqlite_path() -> Path | None:
    """Return the absolute path of the store's SQLite file, or None for any other store."""
    uri = mlflow.get_tracking_uri()
    if uri in _original_path_by_uri or not uri.startswith("sqlite"):
        return _original_path_by_uri.get(uri)
    return Path(make_url(uri).database or "").absolute()


def has_store() -> bool:
    """Return whether the store exists. Even a query would create a missing local store."""
    path = get_sqlite_path()
    return path is None or path.exists()


def is_read_only() -> bool:
    """Return whether the store is local, and its file or its directory is not writable."""
    path = get_sqlite_path()
    return path is not None and any(
        entry.exists() and not os.access(entry, os.W_OK) for entry in (path, path.parent)
    )


def get_client() -> mlflow.MlflowClient:
    """Return a client of the store, which `open_store` has opened."""
    return mlflow.MlflowClient()


def open_store() -> mlflow.MlflowClient:
    """Prepare the store for use, once in a process, and return a client.

    A local store is created if it is missing, and its artifact paths are repaired if it has moved.
    For a read-only one, the tracking URI is switched to a repaired temporary copy.
    """
    path = get_sqlite_path()
    if path and is_read_only():
        if mlflow.get_tracking_uri() not in _original_path_by_uri:
            _switch_to_copy(path)
    elif path and (path not in _prepared_paths or not path.exists()):
        prepare_database(path)
        _prepared_paths.add(path)
    return get_client()


def _switch_to_copy(path: Path) -> None:
    """Use a temporary copy of the read-only store at `path`, so its paths can be repaired."""
    temp_directory = mkdtemp(prefix="cicy-")
    atexit.register(shutil.rmtree, temp_directory, ignore_errors=True)
    copy_path = Path(shutil.copyfile(path, Path(temp_directory, path.name)))
    relocate_artifacts(copy_path, path)
    _original_path_by_uri[format_sqlite_uri(copy_path)] = path
    mlflow.set_tracking_uri(format_sqlite_uri(copy_path))


def retry_write[Result](write: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Return the result of `write` for `arguments` and `options`, retrying a transient error once.

    MLflow checks for a record and then inserts it, so concurrent runs that share it can conflict.
    Its client also never repeats a request that creates a record, even if the server closed the
    idle connection just as that request was sent.
    """
    try:
        return write(*arguments, **options)
    except MlflowException as error:
        is_conflict = error.error_code in ("BAD_REQUEST", "RESOURCE_ALREADY_EXISTS")
        is_server_error = isinstance(error, RestException) and error.get_http_status_code() >= 500
        if not (is_conflict or is_server_error or "Connection aborted" in str(error)):
            raise
        return write(*arguments, **options)


def is_permission_error(error: MlflowException) -> bool:
    """Return whether `error` reports a denied permission."""
    return error.error_code == "PERMISSION_DENIED" or "Permission denied" in str(error)


@contextmanager
def translate_store_errors() -> Iterator[None]:
    """Convert an MLflow or SQLAlchemy error to a UserError that names the store and any remedy."""
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        path = get_sqlite_path()
        if path and re.search(r"malformed|not a database|no such (table|column)", str(error)):
            raise create_database_error(path, error) from error
        hint = ""
        error_type = UserError
        if not path and isinstance(error, MlflowException) and is_permission_error(error):
            hint = "; ask the server's admin for EDIT permission on the experiment and the model"
            error_type = PermissionDeniedError
        elif re.search(
            r"experiment.* must be in the 'active' state|deleted experiment", str(error)
        ):
            hint = f" The experiment {DELETED_EXPERIMENT_HINT}"
        message = redact_credentials(f"the MLflow store {get_store_name()} failed: {error}{hint}")
        raise error_type(message) from error
