"""Logging an evaluated model to its run, and registering it. Each step can be repeated."""

import numpy as np

from cicy_mlflow.evaluation.descriptions import (
    describe_registered_model,
    describe_run,
    describe_training,
    describe_usage,
    describe_version,
)
from cicy_mlflow.formats.markdown import format_code
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.model_io import log_model
from cicy_mlflow.tracking.model_uri import NO_MODEL_TAG
from cicy_mlflow.tracking.registry import CHAMPION, VALIDATION_TAG, register_model
from cicy_mlflow.tracking.runs import Run
from cicy_mlflow.tracking.store import get_shareable_uri
from cicy_mlflow.training.metrics import get_primary_metrics
from cicy_mlflow.workflows.train.staging import Manifest, Report, StagingArea


def publish_model(
    bundle: ModelBundle, manifest: Manifest, report: Report, staging: StagingArea, run: Run
) -> str | None:
    """Log `bundle`, its `manifest`, its `report` and the files of `staging` to `run`.

    Returns the URI of a saved model. Registration comes last, and `staging` is then deleted.
    """
    metadata = bundle.metadata
    run.log_params(manifest.params)
    run.set_tags(manifest.tags)
    introduction = describe_training(metadata, manifest.summary, manifest.split.test_filter)
    if manifest.save_error:
        introduction += f" **This run has no model**: {format_code(manifest.save_error)}."
    elif manifest.version_tags.get("has_code") == "True":
        introduction += " It is saved with its code, so `cicy` loads it only with `--trust-code`."
    run.set_description(describe_run(introduction, report.lines, report.notes))
    run.log_metric_records(manifest.points)
    run.log_artifacts(staging.artifact_directory)
    if manifest.save_error:
        run.log_metric_records(report.points)
        run.set_tags({NO_MODEL_TAG: manifest.save_error})
        staging.delete_files()
        return None
    uri = manifest.logged_uri
    if not uri:
        uri = log_model(
            manifest.model_name, staging.bundle_directory, manifest.libraries, report.probe
        )
        staging.write_manifest(manifest.model_copy(update={"report": report, "logged_uri": uri}))
    run.log_model_metrics(uri, report.points, (metadata.dataset, metadata.checksum))
    if manifest.is_registered:
        uri = _register_version(uri, metadata, manifest, report, introduction, run.id)
    run.set_tags({"cicy.model": uri, "cicy.has_code": manifest.version_tags.get("has_code")})
    staging.delete_files()
    return uri


def _register_version(
    logged_uri: str,
    metadata: ModelMetadata,
    manifest: Manifest,
    report: Report,
    introduction: str,
    run_id: str,
) -> str:
    score = np.mean(
        [report.metrics[str(key)] for key in get_primary_metrics("val", metadata.targets)]
    )
    tags = manifest.version_tags | {VALIDATION_TAG: str(score)}
    usage = describe_usage(metadata, list(report.probe.kinds), get_shareable_uri())
    version, is_champion = register_model(
        logged_uri,
        manifest.model_name,
        run_id,
        tags,
        describe_version(introduction, report.lines, usage),
        describe_registered_model(metadata, manifest.summary, usage),
    )
    suffix = f", now models:/{version.name}@{CHAMPION}" if is_champion else ""
    logger.info(f"Registered {version.uri}{suffix}")
    return version.uri
