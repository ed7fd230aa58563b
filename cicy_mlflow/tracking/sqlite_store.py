"""Creating the local SQLite store atomically, and repairing its paths after it has moved."""

import glob
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy.engine import URL
from sqlalchemy.exc import SQLAlchemyError

from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.paths import write_atomically
from cicy_mlflow.tracking.mlflow_compat import initialize_schema, local_file_uri_to_path

# The tables and columns in which MLflow stores absolute paths.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
_EXPERIMENTS_QUERY = "SELECT experiment_id, artifact_location FROM experiments"
_RUNS_QUERY = "SELECT run_uuid, status FROM runs WHERE experiment_id = ?"
_PROXY_SCHEME = "mlflow-artifacts:"  # only a server can write there; `mlflow ui` uses it by default
_LOCATION_PATTERN = re.compile(r".*[/\\](?P<root>mlruns|mlartifacts)[/\\](?P<experiment_id>\d+)")
_TRANSIENT_ERROR_MARKERS = ("is full", "locked", "readonly", "I/O")
_TIMEOUT_SECONDS = 60


def format_sqlite_uri(path: Path) -> str:
    """Return the tracking URI of the SQLite file `path`, with special characters escaped."""
    return URL.create("sqlite", database=path.as_posix()).render_as_string()


def prepare_database(path: Path) -> None:
    """Create the store at `path` if it is missing or incomplete, and repair its artifact paths."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Processes that create one SQLite store concurrently would crash in its migration.
    with FileLock(f"{path}.lock"):
        if not path.exists() or _has_incomplete_schema(path):
            _create_database(path)
        relocate_artifacts(path, path)


def relocate_artifacts(database_path: Path, store_path: Path) -> None:
    """Update the artifact paths in `database_path` for a store that is now at `store_path`.

    The two paths differ for a temporary copy of a read-only store. Only artifacts that belong in
    the store's directory are affected.
    """
    try:
        with _connect_to_database(database_path) as connection, connection:
            relocations = []
            for experiment_id, old_location in connection.execute(_EXPERIMENTS_QUERY).fetchall():
                statuses = dict(connection.execute(_RUNS_QUERY, [experiment_id]))
                new_location = _find_new_location(old_location or "", store_path.parent, statuses)
                if new_location:
                    relocations.append((old_location, new_location))
            if relocations:  # MLflow raises for a schema version whose columns may differ
                initialize_schema(format_sqlite_uri(database_path), relocations[0][1])
            for old_location, new_location in relocations:
                _replace_location(connection, old_location, new_location, store_path)
    except sqlite3.DatabaseError as error:
        raise create_database_error(store_path, error) from error


def create_database_error(path: Path, error: object) -> UserError:
    """Return a UserError for `error` in the store at `path`, with a remedy if that is corrupt."""
    if any(marker in str(error) for marker in _TRANSIENT_ERROR_MARKERS):
        return UserError(f"the store {path} is temporarily unavailable: {error}")
    return UserError(
        f"the store {path} is corrupt ({str(error).splitlines()[0]}). Restore it from a backup, or "
        f"rename it to {path.name}.corrupt to start a new store. The models are still in "
        f"{path.parent / 'mlruns'}, and `cicy predict --model DIRECTORY` accepts any directory "
        "there that contains an MLmodel file"
    )


def _connect_to_database(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS))


def _create_database(path: Path) -> None:
    """Create the store in a temporary file, since MLflow's first migration is not atomic."""
    # A killed process leaves its temporary directory behind.
    for stale_directory in path.parent.glob(f".{glob.escape(path.name)}.*/"):
        shutil.rmtree(stale_directory, ignore_errors=True)
    try:
        with write_atomically(path) as temp_path:
            artifact_root = _format_location(path.parent / "mlruns")
            initialize_schema(format_sqlite_uri(temp_path), artifact_root)
            # SQLite would apply the journal of an incomplete file to the new one.
            Path(f"{path}-journal").unlink(missing_ok=True)
    except SQLAlchemyError as error:
        raise UserError(
            f"cannot create the store {path}: {getattr(error, 'orig', error)}"
        ) from error


def _has_incomplete_schema(path: Path) -> bool:
    """Return whether MLflow was interrupted while creating `path`, which then contains no data."""
    try:
        with _connect_to_database(path) as connection:
            cursor = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            tables = {name for (name,) in cursor.fetchall()}
            return not any(
                connection.execute(f'SELECT 1 FROM "{table}" LIMIT 1').fetchone()
                for table in tables - {"alembic_version", "workspaces"}
            )
    except sqlite3.DatabaseError as error:
        raise create_database_error(path, error) from error


def _find_new_location(
    old_location: str, store_directory: Path, status_by_run_id: dict[str, str]
) -> str | None:
    """Return the new artifact location of one experiment, or None if it has not moved."""
    if old_location.startswith(_PROXY_SCHEME):
        # A server that was started in the store's directory writes to this location.
        return _format_location(store_directory / "mlartifacts" / old_location.rpartition("/")[2])
    match = _LOCATION_PATTERN.fullmatch(old_location)
    if not match or re.match(r"(?!file:)\w\w+:", old_location):
        return None
    new_path = store_directory / match["root"] / match["experiment_id"]
    old_path = Path(local_file_uri_to_path(old_location))
    old_store_directory = old_path.parent.parent
    # With no files at either path, the location changes only if it was beside a store that has
    # been copied, or if no run has finished. Missing results may be on an unmounted disk.
    is_unused = not old_path.exists() and (old_store_directory / "mlflow.db").exists()
    is_unused |= not old_store_directory.exists() and "FINISHED" not in status_by_run_id.values()
    has_moved = is_unused or any((new_path / run_id).exists() for run_id in status_by_run_id)
    if has_moved and new_path.resolve() != old_path.resolve():
        return _format_location(new_path)
    return None


def _format_location(path: Path) -> str:
    """Return `path` as an artifact location. MLflow parses even a plain path as a URL."""
    return path.as_uri() if re.search(r"[%#?;\\]", str(path)) else str(path)


def _replace_location(
    connection: sqlite3.Connection, old_location: str, new_location: str, store_path: Path
) -> None:
    for table, column in _PATH_COLUMNS:
        connection.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
            {"old": old_location, "new": new_location},
        )
    # The example code in a model's description contains the store's URI.
    old_store_directory = Path(local_file_uri_to_path(old_location)).parent.parent
    old_uri = format_sqlite_uri(old_store_directory / store_path.name)
    for table in ("registered_models", "model_versions"):
        query = f"UPDATE {table} SET description = replace(description, ?, ?)"
        connection.execute(query, (f'"{old_uri}"', f'"{format_sqlite_uri(store_path)}"'))
