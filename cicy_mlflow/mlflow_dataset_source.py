"""An MLflow plugin with which `mlflow.data.get_source(dataset).load()` gives a run's dataset.

MLflow imports this module in every process, so it must load fast and change no setting.
"""

from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from mlflow.data.dataset_source import DatasetSource


class LoggedDatasetSource(DatasetSource):
    """The built-in list `name`, or a file's logged copy at `uri`. MLflow calls these by name."""

    def __init__(self, name: str, uri: str = "") -> None:
        self.name = name
        self.uri = uri

    def load(self, dst_path: str | None = None) -> str:
        """Write the file, or the list as CSV, into the directory `dst_path`; return its path."""
        from mlflow.artifacts import download_artifacts

        from cicy_mlflow.constants import BUILT_IN_CATALOGS
        from cicy_mlflow.formats.output import open_output
        from cicy_mlflow.formats.writers import write_chunks
        from cicy_mlflow.workflows.catalogs import iter_catalog_chunks

        if self.uri:
            return download_artifacts(self.uri, dst_path=dst_path)
        if self.name not in BUILT_IN_CATALOGS:
            raise ValueError(f"this release has no built-in list {self.name!r}")
        path = Path(dst_path or mkdtemp(), f"{self.name}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_output(path) as file:
            write_chunks(iter_catalog_chunks(self.name), "csv", file)
        return str(path)

    def to_dict(self) -> dict[str, str]:
        """Return what MLflow stores."""
        return {"name": self.name, "uri": self.uri}

    @classmethod
    def from_dict(cls, source_dict: dict[str, str]) -> LoggedDatasetSource:
        """Return the source that `source_dict` stores."""
        return cls(source_dict["name"], source_dict.get("uri", ""))

    @staticmethod
    def _get_source_type() -> str:
        return "cicy"

    @staticmethod
    def _can_resolve(raw_source: Any) -> bool:
        return False

    @classmethod
    def _resolve(cls, raw_source: Any) -> LoggedDatasetSource:
        return cls(raw_source)
