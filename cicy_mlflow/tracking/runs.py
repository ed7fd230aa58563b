"""Starting, logging to and ending MLflow runs."""

import json
import os
import re
import shutil
import textwrap
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from cicy_mlflow import __version__
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.markdown import format_code_block
from cicy_mlflow.runtime.console import logger, redact_credentials
from cicy_mlflow.runtime.signals import release_interrupted_frames
from cicy_mlflow.runtime.versions import format_versions
from cicy_mlflow.tracking import store, ui
from cicy_mlflow.tracking.mlflow_compat import is_generated_run_name, local_file_uri_to_path
from cicy_mlflow.tracking.notes import merge_description

ERROR_TAG = "cicy.error"
DATASET_COPY_TAG = "cicy.dataset_copy"
LIBRARIES_TAG = "cicy.libraries"
VERSION_TAG = "cicy.version"
MAX_COPIED_BYTES = 20 * 10**6

_NOTE_TAG = "mlflow.note.content"
_PARAM_NAME = re.compile(r"\w{1,99}")
# The lengths of MLflow's columns. PostgreSQL enforces them, and SQLite ignores them.
_MAX_NAME_LENGTH = 250
_MAX_NOTE_LENGTH = 7900
_MAX_PARAM_LENGTH = 6000
_MAX_DIGEST_LENGTH = 32
_MAX_ERROR_LENGTH = 2000

MetricRecord = tuple[str, float, int, int]
"""A metric's name, value, time in milliseconds and step."""


class ParentRun(NamedTuple):
    """The identifiers that another process needs to start a child of a run.

    `copy_uri_by_path` has the dataset files that the run has logged, and its children need not.
    """

    tracking_uri: str
    experiment_id: str
    run_id: str
    copy_uri_by_path: Mapping[Path, str] = {}


class Run:
    """Logs names, parameters, tags, metrics and artifacts to the existing run `run_id`.

    The run may be a child of `parent`.
    """

    def __init__(self, run_id: str, parent: ParentRun | None = None) -> None:
        self.id = run_id
        self._copy_uri_by_path = dict(parent.copy_uri_by_path) if parent else {}
        self._client = store.get_client()
        initial_run = self._client.get_run(run_id)
        self._initial_info = initial_run.info
        self._name = initial_run.info.run_name or ""
        self._logged_param_names = set(initial_run.data.params)
        self._executor = ThreadPoolExecutor(max_workers=1)

    @property
    def as_parent(self) -> ParentRun:
        """The identifiers with which `start_run` starts a child of this run."""
        experiment_id = self._initial_info.experiment_id
        return ParentRun(mlflow.get_tracking_uri(), experiment_id, self.id, self._copy_uri_by_path)

    def set_name(self, default_name: str, requested_name: str = "") -> None:
        """Rename the run to `requested_name`, or to `default_name` if that is empty.

        `default_name` replaces only a name that MLflow generated, never one that a user chose.
        """
        if requested_name or is_generated_run_name(self._name):
            self._name = redact_credentials(requested_name or default_name)[:_MAX_NAME_LENGTH]
            self._client.update_run(self.id, name=self._name)

    def set_description(self, markdown: str) -> None:
        """Set the run's description to `markdown`, after any note that a user has written."""
        current = self._client.get_run(self.id).data.tags.get(_NOTE_TAG, "")
        self.set_tags({_NOTE_TAG: merge_description(current, markdown, (), _MAX_NOTE_LENGTH)})

    def prepend_description(self, markdown: str) -> None:
        """Put `markdown` before the run's description."""
        current = self._client.get_run(self.id).data.tags.get(_NOTE_TAG, "")
        self.set_tags({_NOTE_TAG: f"{markdown}\n\n{current}"[:_MAX_NOTE_LENGTH]})

    def log_failure(
        self, error: BaseException, job_type: str, raw_params: Mapping[str, Any]
    ) -> None:
        """Show `error` on the run's page, with the `raw_params` of its job of `job_type`."""
        subject = raw_params.get("algorithm") or raw_params.get("model") or ""
        words = [subject] if job_type == "train" else [job_type.replace("_", " "), subject]
        name = " ".join(map(str, filter(None, [*words, raw_params.get("target")])))
        self.set_name(name or job_type, str(raw_params.get("run_name") or ""))
        self.log_params({k: v for k, v in raw_params.items() if _PARAM_NAME.fullmatch(k)})
        if not isinstance(error, KeyboardInterrupt):
            message = str(error) if isinstance(error, UserError) else repr(error)
            message = redact_credentials(message)[:_MAX_ERROR_LENGTH]
            self.set_tags({ERROR_TAG: message})
            block = format_code_block(textwrap.fill(message, 110, break_on_hyphens=False))
            self.set_description(f"This run failed:\n\n{block}")

    def log_params(self, params: Mapping[str, Any]) -> None:
        """Log `params`, except any that are already logged, as by `mlflow run` in another form."""
        new_params = [
            Param(name, redact_credentials(str(value))[:_MAX_PARAM_LENGTH])
            for name, value in params.items()
            if name not in self._logged_param_names
        ]
        self._client.log_batch(self.id, params=new_params)
        self._logged_param_names.update(params)

    def set_tags(self, tags: Mapping[str, Any]) -> None:
        """Set `tags`, with their values converted to text."""
        self._client.log_batch(self.id, tags=[RunTag(k, str(v)) for k, v in tags.items()])

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        """Log `metrics` at `step`."""
        self.log_metric_records(create_metric_records(metrics, step))

    def log_metric_records(self, records: list[MetricRecord]) -> None:
        """Log the metric values in `records`."""
        self._client.log_batch(self.id, metrics=[Metric(*record) for record in records])

    def log_metrics_async(self, records: list[MetricRecord]) -> None:
        """Log `records` in a background thread, ignoring any failure, so training never blocks."""
        self._executor.submit(self.log_metric_records, records)

    def log_model_metrics(
        self, model_uri: str, records: list[MetricRecord], dataset: tuple[str, str]
    ) -> None:
        """Log `records`, linked to the logged model `model_uri` and to `dataset`.

        `dataset` is a name and a checksum.
        """
        dataset_name, checksum = dataset
        links = {
            "model_id": model_uri.removeprefix("models:/"),
            "run_id": self.id,
            "dataset_name": dataset_name,
            "dataset_digest": checksum[:_MAX_DIGEST_LENGTH],
        }
        self._client.log_batch(self.id, metrics=[Metric(*record, **links) for record in records])

    def log_dataset(
        self, name: str, checksum: str, path: Path | None, context: str = "training"
    ) -> None:
        """Log the dataset `name` with its `checksum`, as an input for `context`.

        `path` is its file, which is copied if it is small enough, or None for a built-in list.
        """
        source_type, source = "cicy", {"name": name}
        if path and (copy_uri := self.copy_dataset_file(path)):
            self.set_tags({DATASET_COPY_TAG: copy_uri})
            source["uri"] = copy_uri
        elif path:
            source_type, source = "local", {"uri": str(path)}
        # MLflow's digest of a table does not distinguish columns of matrices.
        dataset = Dataset(name, checksum[:_MAX_DIGEST_LENGTH], source_type, json.dumps(source))
        tags = [InputTag("mlflow.data.context", context)]
        store.retry_write(self._client.log_inputs, self.id, [DatasetInput(dataset, tags)])

    def copy_dataset_file(self, path: Path) -> str | None:
        """Return the URI of the logged copy of the file `path`, or None if it is too large."""
        is_small_file = path.is_file() and path.stat().st_size <= MAX_COPIED_BYTES
        if path not in self._copy_uri_by_path and is_small_file:
            names = {uri.rpartition("/")[2] for uri in self._copy_uri_by_path.values()}
            file_name = re.sub(r"[^\w.-]+", "_", path.name, flags=re.ASCII)
            directory = (
                f"dataset/{len(self._copy_uri_by_path)}" if file_name in names else "dataset"
            )
            with TemporaryDirectory() as temp_directory:
                copy_path = shutil.copyfile(path, Path(temp_directory, file_name))
                self._client.log_artifact(self.id, str(copy_path), directory)
            self._copy_uri_by_path[path] = f"runs:/{self.id}/{directory}/{file_name}"
        return self._copy_uri_by_path.get(path)

    def log_artifacts(self, directory: Path) -> None:
        """Log the files in `directory` as artifacts."""
        self._client.log_artifacts(self.id, str(directory))

    def get_artifact_address(self, artifact: str) -> str:
        """Return a local path or a URL at which the user can open `artifact`."""
        root = self._initial_info.artifact_uri
        if root.startswith(("/", "file:")):
            return str(Path(local_file_uri_to_path(root), artifact))
        if not (server_uri := store.get_shareable_uri()).startswith("http"):
            return redact_credentials(f"{root}/{artifact}")
        link = format_run_link(self._initial_info.experiment_id, self.id)
        return f"{server_uri.rstrip('/')}/{link}/artifacts/{artifact}"

    def kill_running_children(self) -> None:
        """Mark as KILLED the child runs whose processes were stopped before they could end."""
        query = f"tags.mlflow.parentRunId = '{self.id}' and attributes.status = 'RUNNING'"
        for child in self._client.search_runs([self._initial_info.experiment_id], query):
            self._client.set_terminated(child.info.run_id, "KILLED")

    def close(self) -> None:
        """Stop background logging, and discard the records that are still queued."""
        self._executor.shutdown(cancel_futures=True)


def format_run_link(experiment_id: str, run_id: str) -> str:
    """Return the link to the run `run_id` of `experiment_id`, relative to the UI's address."""
    return f"#/experiments/{experiment_id}/runs/{run_id}"


def create_metric_records(metrics: Mapping[str, float], step: int = 0) -> list[MetricRecord]:
    """Return a record of each of `metrics`, at `step` and the current time."""
    timestamp = int(time.time() * 1000)
    return [(name, float(value), timestamp, step) for name, value in metrics.items()]


@contextmanager
def start_run(
    job_type: str,
    raw_params: Mapping[str, Any],
    parent: ParentRun | None = None,
    run_id: str | None = None,
) -> Iterator[Run]:
    """Yield an active run, with the tag `cicy.job` set to `job_type`, for `raw_params`.

    The run is a child of `parent`, the existing run `run_id`, the run that `mlflow run` created,
    or else a new one. On any exit from the block, it ends as FINISHED, FAILED or KILLED. The block
    logs the parameters once it has parsed them, so `raw_params` are logged only if it fails.
    """
    with store.translate_store_errors():
        start_options: dict[str, Any] = {"run_id": run_id}
        if parent:
            use_parent_store(parent)
            start_options = {"experiment_id": parent.experiment_id, "parent_run_id": parent.run_id}
        if store.is_read_only():
            raise UserError(
                f"the store {store.get_store_name()} is read-only, so no run can be logged in it"
            )
        store.open_store()
        if not parent and not run_id and (user_run := mlflow.active_run()):
            start_options = {"experiment_id": user_run.info.experiment_id}
        # The first runs of a new experiment may all try to create it.
        is_nested = bool(parent or mlflow.active_run())
        active_run = store.retry_write(mlflow.start_run, **start_options, nested=is_nested)
        status = "FAILED"
        run = None
        try:
            run = Run(active_run.info.run_id, parent)
            ui.configure_experiment(active_run.info.experiment_id)
            versions = (
                {} if run_id else {VERSION_TAG: __version__, LIBRARIES_TAG: format_versions()}
            )
            run.set_tags({"cicy.job": job_type, **versions})
            yield run
            status = "FINISHED"
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                status = "KILLED"
                release_interrupted_frames(error)
            if run and not run_id:
                with suppress(Exception):  # the store itself may be what failed
                    run.log_failure(error, job_type, raw_params)
            raise
        finally:
            if run:
                run.close()
            _end_run(status)


def log_project_failure(error: BaseException, job_type: str) -> None:
    """Show `error` on the run that `mlflow run` created, if no job of `job_type` has started it."""
    if run_id := os.environ.get("MLFLOW_RUN_ID"):
        with suppress(Exception):  # the store itself may be what failed
            Run(run_id).log_failure(error, job_type, {})


def use_parent_store(parent: ParentRun) -> None:
    """Switch this process, such as a cluster worker, to the store of `parent`."""
    if mlflow.get_tracking_uri() != parent.tracking_uri:
        mlflow.set_tracking_uri(parent.tracking_uri)


def _end_run(status: str) -> None:
    try:
        mlflow.end_run(status)
    except MlflowException:
        if status == "FINISHED":
            raise
        logger.warning(f"Could not mark the run as {status} in {store.get_store_name()}.")
