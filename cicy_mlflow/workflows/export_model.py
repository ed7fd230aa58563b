"""Exporting a model as one zip file."""

from pathlib import Path

from cicy_mlflow.formats.output import check_output_path
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import store
from cicy_mlflow.tracking.model_io import write_model_archive
from cicy_mlflow.tracking.model_uri import resolve_model_uri


def export_model(reference: str, archive_path: Path) -> None:
    """Write the model `reference` to the zip file `archive_path`, which loads without a store."""
    check_output_path(archive_path, [reference])
    with store.translate_store_errors():
        uri = resolve_model_uri(reference)
        write_model_archive(uri, archive_path)
    logger.info(f"Wrote {uri} to {archive_path.absolute()}")
