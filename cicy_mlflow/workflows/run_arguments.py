"""What a run logs so that it can be repeated: its arguments, a user's code, and its dataset."""

import filecmp
import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cicy_mlflow.constants import BUILT_IN_CATALOGS
from cicy_mlflow.datasets.dataset import get_dataset_path
from cicy_mlflow.errors import UnsavableModelError, UserError
from cicy_mlflow.models.pickling import PICKLE_SUFFIX, create_pickle, load_pickle
from cicy_mlflow.runtime.paths import get_cache_directory
from cicy_mlflow.runtime.versions import format_versions
from cicy_mlflow.tracking import queries
from cicy_mlflow.tracking.runs import DATASET_COPY_TAG, LIBRARIES_TAG, MAX_COPIED_BYTES, Run
from cicy_mlflow.workflows.run_summaries import RunSummary

_ARGUMENTS_FILE = "rerun.json"
_CODE_FILE = f"rerun{PICKLE_SUFFIX}"
_UNREPEATED_PARAMS = ("run_name", "resume", "scheduler", "trust_code")


class RunArguments(NamedTuple):
    """The `params` that a user set, and for their own model its `definition` as in `UserCode`."""

    params: dict[str, Any]
    definition: Mapping[str, Any] = {}


def log_arguments(run: Run, arguments: RunArguments) -> None:
    """Log `arguments` as artifacts of `run`. Only a user's own model needs a pickle."""
    params = select_repeated_params(arguments.params)
    fields: dict[str, Any] = {"params": params, "has_code": bool(arguments.definition)}
    with TemporaryDirectory() as temp_directory:
        try:
            if arguments.definition:
                content, libraries = create_pickle(
                    (params, dict(arguments.definition)), "your model"
                )
                Path(temp_directory, _CODE_FILE).write_bytes(content)
                run.set_tags({LIBRARIES_TAG: format_versions(libraries)})
        except UnsavableModelError as error:
            fields["error"] = str(error)
        text = json.dumps(fields, indent=1, default=str, skipkeys=True)
        Path(temp_directory, _ARGUMENTS_FILE).write_text(text, encoding="utf-8")
        run.log_artifacts(Path(temp_directory))


def load_arguments(run_id: str, trust_code: bool) -> RunArguments | None:
    """Return the arguments of the run `run_id`, or None if it has none. Code needs `trust_code`."""
    with TemporaryDirectory() as temp_directory:
        if not (path := queries.download_artifact(run_id, _ARGUMENTS_FILE, Path(temp_directory))):
            return None
        fields = json.loads(path.read_bytes())
        if not fields["has_code"]:
            return RunArguments(select_repeated_params(fields["params"]))
        if not (path := queries.download_artifact(run_id, _CODE_FILE, Path(temp_directory))):
            reason = fields.get("error", f"{_CODE_FILE} is missing")
            raise UserError(f"the run {run_id} cannot be repeated: {reason}")
        if not trust_code:
            raise UserError(
                f"repeating the run {run_id} runs its author's code, in {_CODE_FILE}; if you trust "
                "that code, add --trust-code"
            )
        return RunArguments(*load_pickle(path.read_bytes()))


def select_repeated_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `params` without those that only the user who repeats a run may set."""
    return {name: value for name, value in params.items() if name.lower() not in _UNREPEATED_PARAMS}


def find_run_dataset(run: RunSummary) -> dict[str, str]:
    """Return the parameters that read the dataset of `run`, or its copy if it has changed."""
    names = ("dataset", "order", "field", "input_format")
    params = {name: run.get_param(name, run.params.get(name, "auto")) for name in names}
    source = "original" if params["dataset"] == "auto" else params["dataset"]
    if source in BUILT_IN_CATALOGS:
        return params | {"dataset": source}
    path = get_dataset_path(source)
    owner_id, _, artifact = run.tags.get(DATASET_COPY_TAG, "").removeprefix("runs:/").partition("/")
    if queries.is_run_id(owner_id):
        directory = get_cache_directory() / "datasets" / owner_id
        copy_path = queries.download_artifact(owner_id, artifact, directory)
        if copy_path and not (path.is_file() and filecmp.cmp(path, copy_path, shallow=False)):
            return params | {"dataset": str(copy_path)}
    if not path.exists():
        raise UserError(
            f"the dataset {path} of the run {run.run_id} does not exist, and the run has no copy; "
            f"runs copy files of up to {MAX_COPIED_BYTES // 10**6} MB"
        )
    return params | {"dataset": source}
