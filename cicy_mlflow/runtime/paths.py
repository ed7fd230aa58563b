"""The cache and data directories, and atomic file writes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cicy_mlflow.errors import UserError


def get_cache_directory() -> Path:
    """Return the directory for files that can be regenerated: CICY_CACHE, or the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CICY_CACHE") or user_cache_path("cicy-mlflow")).absolute()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block raises no exception.

    The new file has the permissions of the file that it replaces.
    """
    with TemporaryDirectory(prefix=f".{path.name[:100]}.", dir=path.parent) as temp_directory:
        temp_path = Path(temp_directory, path.name)
        yield temp_path
        if path.exists():
            shutil.copymode(path, temp_path)
        temp_path.replace(path)


def get_data_directory() -> Path:
    """Return the directory for files that cannot be regenerated: CICY_HOME, or ~/.cicy-mlflow.

    These files are the models that are not yet uploaded, and the user's catalogs.
    """
    return Path(os.environ.get("CICY_HOME") or Path.home() / ".cicy-mlflow").absolute()


def create_writable_directory(path: Path, variable: str = "CICY_HOME") -> None:
    """Create the writable directory `path`, or raise an error that names `variable` as the fix."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=path).cleanup()
    except OSError as error:
        raise UserError(
            f"cannot write to {path}: {error.strerror}; set {variable} to a writable directory"
        ) from error
