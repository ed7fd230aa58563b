"""An MLflow plugin that lets several processes open a new SQLite store at once.

`mlflow run` opens the store before any entry point starts, and MLflow's first migration takes no
lock. MLflow imports this module in every process, so it must load fast and change no setting.
"""

import os
from contextlib import ExitStack
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any


def create_sqlite_store(store_uri: str, artifact_uri: str | None) -> Any:
    """Return MLflow's store for `store_uri` and `artifact_uri`, created under a file lock."""
    from filelock import FileLock
    from sqlalchemy.engine import make_url

    path = make_url(store_uri).database
    with ExitStack() as stack:
        if path and not path.startswith((":memory:", "file:")) and _is_writable(path):
            stack.enter_context(FileLock(f"{path}.lock"))
        return _load_compat_module().create_sqlalchemy_store(store_uri, artifact_uri)


def _load_compat_module() -> ModuleType:
    """Load mlflow_compat.py by path, since importing `tracking` changes MLflow's settings."""
    path = os.path.join(os.path.dirname(__file__), "tracking", "mlflow_compat.py")
    spec: Any = spec_from_file_location("mlflow_compat", path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_writable(path: str) -> bool:
    directory = os.path.dirname(os.path.abspath(path))
    return os.access(directory, os.W_OK) or not os.path.exists(directory)
