"""Learning curves: the score against the training set size, with a child run for each point."""

import math
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.config.base import Config, Overrides
from cicy_mlflow.config.groups import MAX_TRAIN_FRACTION
from cicy_mlflow.config.param_specs import AllowedValues, parse_list
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.plots.style import has_several_points, save_figure
from cicy_mlflow.evaluation.plots.training import plot_learning_curve
from cicy_mlflow.formats.tables import Links, RowGroup, Score, format_groups
from cicy_mlflow.models.targets import Target
from cicy_mlflow.runtime.parallel import connect_to_scheduler
from cicy_mlflow.tracking.runs import start_run
from cicy_mlflow.training.base import Algorithm
from cicy_mlflow.training.metrics import MetricKey
from cicy_mlflow.workflows.run_arguments import RunArguments, log_arguments
from cicy_mlflow.workflows.run_logging import (
    format_params,
    format_resolved_params,
)
from cicy_mlflow.workflows.run_summaries import (
    RunSummary,
    load_summary,
)
from cicy_mlflow.workflows.train.init_model import pin_init_model
from cicy_mlflow.workflows.train.job import (
    TrainingJob,
    get_algorithm_fields,
    get_no_search_params,
    select_algorithm_overrides,
)
from cicy_mlflow.workflows.train.run import RunResult, train_children
from cicy_mlflow.workflows.train.run_metadata import (
    format_run_name,
    get_plain_params,
    log_data_metadata,
)

_PARTITIONS = ("train", "val", "test")


class LearningCurveConfig(Config):
    """The parameter that a learning curve adds to those of its algorithm."""

    fractions: Annotated[
        tuple[Annotated[float, Field(ge=0.001, le=MAX_TRAIN_FRACTION)], ...],
        BeforeValidator(parse_list),
        AllowedValues(f"numbers up to {MAX_TRAIN_FRACTION}, joined by commas"),
    ] = Field((0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8), description="the training fractions")


def run_learning_curve(algorithm: Algorithm | str, raw_params: Mapping[str, Any]) -> RunResult:
    """Train `algorithm` with `raw_params` on each training fraction, and log the curve.

    Hyperparameters stay fixed along the curve, unless `n_iter` requests searches.
    """
    if isinstance(algorithm, str):
        algorithm = load_algorithm(algorithm)
    with start_run(
        "learning_curve", {"algorithm": algorithm.name, **format_params(raw_params)}
    ) as run:
        fields = get_algorithm_fields(algorithm) | LearningCurveConfig.model_fields
        overrides = pin_init_model(parse_params(fields, raw_params))
        fractions = sorted(set(LearningCurveConfig.from_overrides(overrides).fractions))
        overrides.pop("fractions", None)
        if conflicts := overrides.keys() & {"train_fraction", "resume"}:
            raise UserError(
                f"a learning curve does not take {' or '.join(sorted(conflicts))}; expected "
                "fractions, each of which starts a new run"
            )
        job = TrainingJob.from_overrides(algorithm, get_no_search_params(algorithm) | overrides)
        run.set_name(f"learning curve: {format_run_name(job)}", job.execution_config.run_name)
        params = get_plain_params(job) | format_params({"fractions": fractions})
        del params["train_fraction"]
        run.log_params(params | format_resolved_params({"target": job.split_dataset.targets.name}))
        log_data_metadata(run, job.split_dataset)
        log_arguments(
            run, RunArguments(overrides | {"fractions": fractions}, algorithm.user_code.definition)
        )
        variations = [
            _create_variation(job, fraction, split_seed)
            for fraction in fractions
            for split_seed in job.split_seeds
        ]
        with connect_to_scheduler(job.execution_config.scheduler):
            results = train_children(job, variations, run)
        children = [load_summary(result.run_id) for result in results]
        table = _create_curve_table(job, variations, children)
        measure_by_name = {t.name: _get_measure(t) for t in job.split_dataset.targets}
        for point in table.to_dict("records"):
            metrics = {
                str(
                    MetricKey(
                        f"curve_{partition}", measure_by_name[point["target"]], point["target"]
                    )
                ): point[partition]
                for partition in _PARTITIONS
            }
            run.log_metrics(metrics, step=round(100 * point["train_fraction"]))
        run.set_description(
            f"{_format_curve(table, children)}\nThe scores are means over {len(job.split_seeds)} "
            "split(s), with a child run for each. The `curve_*` metrics have the training "
            "fraction, in per cent, as their step."
        )
        with TemporaryDirectory() as temp_directory:
            table.to_csv(Path(temp_directory, "learning_curve.csv"), index=False)
            if job.draws_figures and has_several_points(table):
                save_figure(
                    plot_learning_curve(table), Path(temp_directory, "plots", "learning_curve")
                )
            run.log_artifacts(Path(temp_directory))
        return RunResult(run.id, dict(load_summary(run.id).metrics))


def _create_variation(job: TrainingJob, fraction: float, split_seed: int) -> Overrides:
    """Return the overrides of the child run of `job` for `fraction` and `split_seed`."""
    variation: dict[str, Any] = {"train_fraction": fraction, "split_seed": split_seed}
    if job.is_row_limited:  # with a fixed limit, every child would fit the same samples
        variation["max_rows"] = math.ceil(
            job.fit_config.max_rows * (fraction / job.split_config.train_fraction)
        )
    # A child needs no learning curve of its own.
    return variation | select_algorithm_overrides(job.algorithm, {"curve": "false"})


def _create_curve_table(
    job: TrainingJob, variations: list[Overrides], children: list[RunSummary]
) -> pd.DataFrame:
    """Return the mean scores over the splits, for each target and training fraction."""
    table = pd.DataFrame(
        _create_curve_point(target, variation["train_fraction"], child)
        for target in job.split_dataset.targets
        for variation, child in zip(variations, children, strict=True)
    )
    groups = table.groupby(["target", "train_fraction"])
    curve = groups[["training_rows", *_PARTITIONS]].mean()
    if job.execution_config.repeats > 1:
        curve = curve.join(groups[list(_PARTITIONS)].std().add_suffix("_std"))
    return curve.assign(run_id=groups["run_id"].agg(" ".join)).reset_index()


def _create_curve_point(target: Target, fraction: float, child: RunSummary) -> dict[str, Any]:
    metrics = child.metrics
    keys = [MetricKey(partition, _get_measure(target), target.name) for partition in _PARTITIONS]
    return {
        "target": target.name,
        "train_fraction": fraction,
        "run_id": child.run_id,
        # A stack always fits on the same samples, so its curve counts those of its members.
        "training_rows": metrics.get("member_train_rows", metrics["train_rows"]),
        **{key.partition: metrics[str(key)] for key in keys},
    }


def _get_measure(target: Target) -> str:
    return "accuracy" if target.is_discrete else "r2"


def _format_curve(table: pd.DataFrame, children: list[RunSummary]) -> str:
    link_by_id = {child.run_id: child.link for child in children}
    rows = [
        {name: point[name] for name in ("target", "train_fraction")}
        | {"training_rows": round(point["training_rows"])}
        | {name: Score(point[name], point.get(f"{name}_std")) for name in ("val", "test")}
        | {"runs": Links([link_by_id[run_id] for run_id in point["run_id"].split()])}
        for point in table.to_dict("records")
    ]
    return format_groups([RowGroup("", rows)], "ui")
