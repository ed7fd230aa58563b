"""Repeating a run from what it logged, and checking that its metrics match."""

import math
from collections.abc import Mapping
from typing import Any

from cicy_mlflow.algorithms import list_algorithm_names, load_algorithm
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.markdown import format_list
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import queries, store
from cicy_mlflow.tracking.runs import LIBRARIES_TAG, VERSION_TAG, Run
from cicy_mlflow.workflows.experiments.learning_curve import run_learning_curve
from cicy_mlflow.workflows.run_arguments import (
    RunArguments,
    find_run_dataset,
    load_arguments,
    select_repeated_params,
)
from cicy_mlflow.workflows.run_summaries import RunSummary, load_summary
from cicy_mlflow.workflows.scoring.evaluate_model import run_evaluation
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from cicy_mlflow.workflows.train.job import get_algorithm_fields
from cicy_mlflow.workflows.train.run import RunResult, train_model

MATCH_METRIC = "metrics_match"

_REPEATABLE_JOBS = ("train", "repeats", "learning_curve", "evaluate")
_UNREPEATABLE_METRICS = ("fit_seconds", "wall_time_seconds", "rounds_resumed", MATCH_METRIC)
_MAX_LISTED_DIFFERENCES = 10


def repeat_run(run_id: str, trust_code: bool = False) -> RunResult:
    """Repeat the run `run_id` as a new run, whose metric `metrics_match` is 1 if they are equal.

    Its model is not registered again. A run of a user's own model needs `trust_code`.
    """
    if not queries.is_run_id(run_id):
        raise UserError(f"{run_id!r} is not a run id, which is 32 hexadecimal digits")
    original = load_summary(run_id)
    if original.job not in _REPEATABLE_JOBS:
        raise UserError(
            f"the run {run_id} is of the kind {original.job or 'unknown'}; expected an "
            "evaluation, a learning curve, or a training run such as a sweep's child"
        )
    arguments = load_arguments(run_id, trust_code) or _infer_arguments(original)
    params = arguments.params | find_run_dataset(original)
    params["run_name"] = f"rerun of {original.name}"
    result = _run_job(original, arguments._replace(params=params), trust_code)
    repeated = load_summary(result.run_id)
    differences = _list_metric_differences(_read_metrics(original), _read_metrics(repeated))
    result_text = (
        "The metrics match those of" if not differences else "The metrics differ from those of"
    )
    lines = differences[:_MAX_LISTED_DIFFERENCES] + _list_version_differences(original, repeated)
    logger.info("\n".join([f"{result_text} the run {run_id}.", *lines]))
    metrics = {MATCH_METRIC: float(not differences)}
    with store.translate_store_errors():
        run = Run(result.run_id)
        run.log_metrics(metrics)
        run.set_tags({"cicy.rerun_of": run_id})
        text = f"**{result_text} [the original run]({original.link}).**\n\n{format_list(lines)}"
        run.prepend_description(text.strip())
    return result._replace(metrics=result.metrics | metrics)


def _infer_arguments(run: RunSummary) -> RunArguments:
    """Return the arguments of an earlier release's run, from the parameters that it was given."""
    if run.algorithm not in list_algorithm_names():
        raise UserError(f"the run {run.run_id} did not log its model, and cannot be repeated")
    names = {*get_algorithm_fields(load_algorithm(run.algorithm)), "fractions"}
    params = {name: text.strip("'") for name, text in run.params.items() if name in names}
    return RunArguments(select_repeated_params(params))


def _run_job(original: RunSummary, arguments: RunArguments, trust_code: bool) -> RunResult:
    params: dict[str, Any] = dict(arguments.params)
    if original.job == "evaluate":
        return run_evaluation(params | {"trust_code": trust_code})
    if arguments.definition:
        algorithm = resolve_algorithm(**arguments.definition)
    else:
        algorithm = load_algorithm(original.algorithm)
    if "trust_code" in get_algorithm_fields(algorithm):
        params["trust_code"] = trust_code
    if original.job == "learning_curve":
        return run_learning_curve(algorithm, params)
    if original.job == "train" and (member_uris := original.get_param("members")):
        params["members"] = member_uris  # a later champion must not replace a member
    return train_model(algorithm, params, register=False)


def _read_metrics(run: RunSummary) -> Mapping[str, float]:
    """A learning curve's metrics hold only its last point, and its table has them all."""
    if run.job != "learning_curve" or (table := run.read_table("learning_curve")) is None:
        return run.metrics
    return {
        f"curve_{name}_{point['target']} at {point['train_fraction']:g}": point[name]
        for point in table.to_dict("records")
        for name in ("train", "val", "test")
    }


def _list_metric_differences(old: Mapping[str, float], new: Mapping[str, float]) -> list[str]:
    """A metric that only the new run has is from a later release, and is no difference."""
    names = [name for name in old if not name.startswith(_UNREPEATABLE_METRICS)]
    if not any(name.startswith(("test_", "curve_")) for name in names):
        return ["the original run has no test scores"]
    return [
        f"{name} was {old[name]!r}, and is {new.get(name, 'absent')}"
        for name in sorted(names, key=lambda name: (not name.startswith("test_"), name))
        if old[name] != new.get(name)
        and not (math.isnan(old[name]) and math.isnan(new.get(name, 0)))
    ]


def _list_version_differences(old: RunSummary, new: RunSummary) -> list[str]:
    if VERSION_TAG not in old.tags:
        return ["the original run is of an earlier release, whose defaults may differ"]
    old_versions, new_versions = (
        {"cicy-mlflow": run.tags[VERSION_TAG]}
        | dict(pin.split("==") for pin in run.tags[LIBRARIES_TAG].split())
        for run in (old, new)
    )
    return [
        f"{name} was {version}, and is {new_versions.get(name, 'absent')}"
        for name, version in old_versions.items()
        if version != new_versions.get(name)
    ]
