"""Finding runs in the store, and reading their artifacts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.delimited import unescape_csv_formula
from cicy_mlflow.tracking import store


def search_finished_runs(
    tags: Mapping[str, str], experiment_id: str | None = None
) -> list[mlflow.entities.Run]:
    """Return the finished runs with `tags`, oldest first, in `experiment_id` or else in all."""
    if not store.has_store():
        return []
    conditions = [f"tags.`{name}` = '{value}'" for name, value in tags.items()]
    with store.translate_store_errors():
        store.open_store()
        return mlflow.search_runs(
            [experiment_id] if experiment_id else None,
            " and ".join([*conditions, "attributes.status = 'FINISHED'"]),
            order_by=["attributes.start_time ASC"],
            output_format="list",
            search_all_experiments=experiment_id is None,
        )


def get_run(run_id: str) -> mlflow.entities.Run:
    """Return the run `run_id`, or raise a UserError if the store does not have it."""
    if not store.has_store():
        raise UserError(
            f"there is no run {run_id}: the store {store.get_store_name()} does not exist"
        )
    with store.translate_store_errors():
        return store.open_store().get_run(run_id)


def read_run_table(run_id: str, stem: str, text_columns: Sequence[str] = ()) -> pd.DataFrame | None:
    """Return the table that the run `run_id` logged with the file name `stem`, or None.

    Parquet is preferred, since the CSV file of a long table is truncated. `text_columns` are
    never parsed as numbers.
    """
    with TemporaryDirectory() as temp_directory:
        if path := download_artifact(run_id, f"{stem}.parquet", Path(temp_directory)):
            return pd.read_parquet(path)
        if path := download_artifact(run_id, f"{stem}.csv", Path(temp_directory)):
            dtypes = dict.fromkeys(["id", *text_columns], str)
            table = pd.read_csv(
                path,
                dtype=dtypes,
                keep_default_na=False,
                na_values="",
            )
            names = table.columns.intersection(list(dtypes))
            return table.assign(**table[names].map(unescape_csv_formula, na_action="ignore"))
    return None


def download_artifact(run_id: str, artifact: str, output_directory: Path) -> Path | None:
    """Copy `artifact` of the run `run_id` into `output_directory`; return its path, or None."""
    with store.translate_store_errors():
        client = store.get_client()
        listing = client.list_artifacts(run_id, artifact.rpartition("/")[0] or None)
        if artifact not in {file.path for file in listing}:
            return None
        output_directory.mkdir(parents=True, exist_ok=True)
        return Path(client.download_artifacts(run_id, artifact, str(output_directory)))


def is_run_id(text: str) -> bool:
    """Return whether `text` has the form of a run id."""
    return bool(re.fullmatch(r"[0-9a-f]{32}", text))
