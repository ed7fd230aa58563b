"""Evaluating a trained model on its test samples, and staging the tables and the figures."""

import pandas as pd

from cicy_mlflow.evaluation.descriptions import describe_stack
from cicy_mlflow.evaluation.evaluate import (
    MAX_SCORED_TRAINING_SAMPLES,
    ModelOutputs,
    PartitionOutputs,
    predict_partition,
)
from cicy_mlflow.evaluation.results import evaluate_outputs, write_artifacts
from cicy_mlflow.evaluation.tables import create_member_table, get_member_metrics
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.flavor import VerificationSample
from cicy_mlflow.tracking.runs import create_metric_records
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.workflows.train.staging import Report, StagingArea, TrainedModel

_VERIFICATION_SAMPLE_COUNT = 4


def create_report(model: TrainedModel, data: SplitDataset, staging: StagingArea) -> Report:
    """Evaluate `model` on `data`, write its artifacts into `staging`, and return its report."""
    manifest, bundle = model.manifest, model.bundle
    fit_indices = data.split.get_indices(*manifest.fitted_blocks)[: manifest.fitted_rows]
    val_indices = data.split.get_indices("val")
    by_partition = {
        "train": predict_partition(data, bundle, fit_indices[:MAX_SCORED_TRAINING_SAMPLES]),
        "val": PartitionOutputs(val_indices, data.get_matrices(val_indices), model.val_raw),
        "test": predict_partition(data, bundle, data.split.get_indices("test")),
    }
    predictions, metrics, tables, lines = evaluate_outputs(
        data,
        ModelOutputs(bundle.metadata, by_partition, bundle),
        manifest.metrics | {"train_rows": float(len(fit_indices))},
    )
    if manifest.members:
        members = create_member_table(data, manifest.members, bundle, manifest.member_weights)
        metrics |= get_member_metrics(members)
        metrics["member_train_rows"] = len(data.split.get_indices("train"))
        lines += describe_stack(data.targets, members, metrics)
        tables["members"] = members
    logger.info("\n".join(lines))
    try:
        tables |= model.compute_diagnostics()
    except Exception as error:  # a refit on fewer samples may fail where the model did not
        logger.warning(f"Could not compute the learning curve and the importances: {error}")
    notes = write_artifacts(
        data.targets, model.tables | tables, staging.artifact_directory, manifest.draws_figures
    )
    report = Report(
        metrics=metrics,
        points=create_metric_records(metrics),
        lines=lines,
        notes=notes,
        probe=_create_verification_sample(data, predictions),
    )
    staging.write_manifest(manifest.model_copy(update={"report": report}))
    return report


def _create_verification_sample(
    data: SplitDataset, predictions: pd.DataFrame
) -> VerificationSample:
    indices = data.split.get_indices("test")[:_VERIFICATION_SAMPLE_COUNT]
    raw_columns = [f"{name}_raw" for name in data.targets.columns]
    return VerificationSample(
        data.get_matrices(indices).tolist(),
        {column: predictions[column].head(len(indices)).tolist() for column in raw_columns},
        {str(column): dtype.kind for column, dtype in predictions.dtypes.items()},
    )
