"""One training run: resolve the job, fit, stage, evaluate and publish."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.config.base import Overrides
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.errors import UnsavableModelError, UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.parallel import connect_to_scheduler, map_parallel
from cicy_mlflow.runtime.signals import defer_signals
from cicy_mlflow.tracking.model_io import RELOAD_TOLERANCES
from cicy_mlflow.tracking.registry import check_register_permission
from cicy_mlflow.tracking.runs import MetricRecord, ParentRun, Run, create_metric_records, start_run
from cicy_mlflow.tracking.store import get_store_name
from cicy_mlflow.training.base import Algorithm, FitContext
from cicy_mlflow.workflows.run_arguments import RunArguments, log_arguments
from cicy_mlflow.workflows.run_logging import format_params
from cicy_mlflow.workflows.train.base_models import (
    MissingBaseModel,
    load_base_model,
    resolve_base_models,
)
from cicy_mlflow.workflows.train.fingerprint import compute_fingerprint
from cicy_mlflow.workflows.train.init_model import load_init_model, pin_init_model
from cicy_mlflow.workflows.train.job import TrainingJob, get_algorithm_fields
from cicy_mlflow.workflows.train.packaging import package_model
from cicy_mlflow.workflows.train.publishing import publish_model
from cicy_mlflow.workflows.train.repeats import log_repeats
from cicy_mlflow.workflows.train.reporting import create_report
from cicy_mlflow.workflows.train.run_metadata import get_model_name, log_job_metadata
from cicy_mlflow.workflows.train.staging import StagingArea, TrainedModel

_VERIFIED_SAMPLE_COUNT = 4


class RunResult(NamedTuple):
    """A finished run. With `repeats` its `metrics` are means and spreads, and it has no model."""

    run_id: str
    metrics: dict[str, float]
    model_uri: str | None = None


def train_model(
    algorithm: Algorithm | str, raw_params: Mapping[str, Any], register: bool = True
) -> RunResult:
    """Train and evaluate `algorithm` with `raw_params` as a user gave them, and `register` it.

    The parameters are parsed inside the run, so that an invalid one leaves a FAILED run.
    """
    start_time = time.monotonic()
    if isinstance(algorithm, str):
        algorithm = load_algorithm(algorithm)
    with start_run("train", {"algorithm": algorithm.name, **format_params(raw_params)}) as run:
        overrides = pin_init_model(parse_params(get_algorithm_fields(algorithm), raw_params))
        job = TrainingJob.from_overrides(algorithm, overrides)
        _log_job(job, run)
        with connect_to_scheduler(job.execution_config.scheduler):
            if job.execution_config.repeats == 1:
                return _run_job(job, run, register, start_time)
            if job.execution_config.resume:
                raise UserError(
                    f"resume continues one run, but repeats={job.execution_config.repeats}; "
                    "pass that run's split_seed, and no repeats"
                )
            run.set_tags({"cicy.job": "repeats"})
            children = train_children(job, [{"split_seed": seed} for seed in job.split_seeds], run)
        return RunResult(run.id, log_repeats(job, [child.run_id for child in children], run))


def train_child(job: TrainingJob, parent: ParentRun, register: bool) -> RunResult:
    """Run `job` as a child of `parent`, and add its model to the registry if `register`."""
    start_time = time.monotonic()
    params = {"algorithm": job.algorithm.name, **format_params(job.overrides)}
    with start_run("train", params, parent) as run:
        _log_job(job, run)
        return _run_job(job, run, register, start_time)


def train_children(job: TrainingJob, variations: list[Overrides], run: Run) -> list[RunResult]:
    """Run `job` with each of `variations`, as unregistered children of `run`."""
    calls = [(job.algorithm, {**job.child_overrides, **v}, run.as_parent) for v in variations]
    return map_parallel(_resolve_and_train_child, calls)


def _resolve_and_train_child(
    algorithm: Algorithm, overrides: Overrides, parent: ParentRun
) -> RunResult:
    """A cluster worker receives only the parameters, and loads the data itself."""
    return train_child(TrainingJob.from_overrides(algorithm, overrides), parent, register=False)


def _log_job(job: TrainingJob, run: Run) -> None:
    log_job_metadata(job, run)
    log_arguments(run, RunArguments(dict(job.overrides), job.algorithm.user_code.definition))


def _run_job(job: TrainingJob, run: Run, register: bool, start_time: float) -> RunResult:
    staging = StagingArea(run.id)
    fingerprint = compute_fingerprint(job)
    if register:
        check_register_permission(get_model_name(job))
    run.set_tags({"cicy.fingerprint": fingerprint, "cicy.registers": register})
    try:
        staging.create_directory(job.algorithm.user_code.source_files)
        if job.execution_config.resume:
            uris = staging.copy_checkpoint(StagingArea(job.execution_config.resume), fingerprint)
            base_models = dict(load_base_model(job, uri) for uri in uris)
        else:
            base_models = _load_or_train_base_models(job, run, register)
            staging.pin_members(list(base_models))
        checkpoint_path = staging.get_checkpoint_path(fingerprint)
        context = replace(
            job.create_fit_context(list(base_models.values())),
            checkpoint_path=checkpoint_path,
            initial_model=load_init_model(job),
        )
        model = _fit_model(job, context, base_models, run, staging, register)
        report = create_report(model, job.split_dataset, staging)
        model_uri = publish_model(model.bundle, model.manifest, report, staging, run)
    except BaseException:
        _handle_failure(staging, fingerprint)
        raise
    if job.execution_config.resume:
        StagingArea(job.execution_config.resume).delete_files()
    timing = {"wall_time_seconds": time.monotonic() - start_time}
    run.log_metrics(timing)
    logger.info(
        f"Run {run.id} finished in {timing['wall_time_seconds']:.0f} s, in {get_store_name()}"
    )
    return RunResult(run.id, report.metrics | timing, model_uri)


def _load_or_train_base_models(
    job: TrainingJob, run: Run, register: bool
) -> dict[str, ModelBundle]:
    """Return the base models of `job` by URI, training the missing ones as children of `run`."""
    uses_registry = register and not job.fit_data_spec.retrains_members
    bundles = {}
    for model in resolve_base_models(job, uses_registry):
        if isinstance(model, MissingBaseModel):
            logger.info(
                f"No {model.algorithm.name} model fits these rows; training one as a child run."
            )
            child_job = TrainingJob.from_overrides(model.algorithm, model.overrides)
            child = train_child(child_job, run.as_parent, uses_registry)
            model = load_base_model(job, str(child.model_uri))
        logger.info(f"Member {model.bundle.metadata.algorithm}: {model.uri}")
        bundles[model.uri] = model.bundle
    return bundles


def _fit_model(
    job: TrainingJob,
    context: FitContext,
    base_models: dict[str, ModelBundle],
    run: Run,
    staging: StagingArea,
    register: bool,
) -> TrainedModel:
    """Fit the algorithm, and save the model in `staging` before anything else can fail."""
    history: list[MetricRecord] = []

    def log_interval(interval_number: int, metrics: dict[str, float]) -> None:
        records = create_metric_records(metrics, interval_number)
        history.extend(records)
        run.log_metrics_async(records)

    start_time = time.monotonic()
    result = job.algorithm.fit(
        replace(context, on_validation_end=log_interval), job.hyperparameters
    )
    result = replace(
        result, metrics=result.metrics | {"fit_seconds": time.monotonic() - start_time}
    )
    with defer_signals():
        model = package_model(job, context, result, base_models, history, register)
        try:
            model = staging.save_model(model)
            if job.algorithm.user_code.digest:
                _verify_saved_model(model, context, staging)
        except UnsavableModelError as error:
            logger.warning(f"The run is scored, but has no model: {error}")
            model = replace(
                model, manifest=model.manifest.model_copy(update={"save_error": str(error)})
            )
            staging.write_manifest(model.manifest)
    return model


def _verify_saved_model(model: TrainedModel, context: FitContext, staging: StagingArea) -> None:
    """Raise an UnsavableModelError unless a user's staged model predicts as the fitted one does."""
    batch = context.val.inputs.batch[:_VERIFIED_SAMPLE_COUNT]
    try:
        outputs = ModelBundle.load(staging.bundle_directory, trust_code=True).predict_raw(batch)
    except Exception as error:  # a user's code may raise anything
        raise UnsavableModelError(f"its saved copy does not work: {error}") from error
    if not np.allclose(outputs, model.bundle.predict_raw(batch), **RELOAD_TOLERANCES):
        raise UnsavableModelError("its saved copy predicts differently")


def _handle_failure(staging: StagingArea, fingerprint: str) -> None:
    """Tell the user how to recover what `staging` holds, or delete it if it holds nothing."""
    if staging.has_model:
        logger.warning(
            f"The trained model is kept in {staging.directory}. "
            f"Send it with: cicy upload {staging.run_id}"
        )
    elif os.path.exists(staging.get_checkpoint_path(fingerprint)):
        logger.warning(
            f"To continue, repeat the command with resume={staging.run_id} (--resume for cicy)."
        )
    else:
        staging.delete_files()
