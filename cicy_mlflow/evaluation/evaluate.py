"""Scoring a model's outputs, whatever made them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.equivalence import apply_random_split
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import tabulate_outputs
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.training.base import derive_seed
from cicy_mlflow.training.metrics import (
    MetricKey,
    compute_metrics,
    compute_wilson_interval,
    get_primary_metrics,
)
from cicy_mlflow.training.split_dataset import SplitDataset

ROW_COUNT_BASELINE = "test_baseline_h11_equals_m"
MAJORITY_BASELINE = "test_baseline_majority"
MAX_SCORED_TRAINING_SAMPLES = 20_000
_MAX_RESPLIT_SAMPLES = 1000


class PartitionOutputs(NamedTuple):
    """A model's `raw` outputs for the samples `indices`, which it took as the matrices `batch`."""

    indices: np.ndarray
    batch: MatrixBatch
    raw: np.ndarray


class ModelOutputs(NamedTuple):
    """The outputs `by_partition` of a model with `metadata`. Only the test partition is required.

    `bundle` is the model itself, if we have it.
    """

    metadata: ModelMetadata
    by_partition: Mapping[str, PartitionOutputs]
    bundle: ModelBundle | None = None


def predict_partition(
    data: SplitDataset, bundle: ModelBundle, indices: np.ndarray
) -> PartitionOutputs:
    """Return the outputs of `bundle` for the samples `indices` of `data`, its own dataset."""
    batch = data.get_matrices(indices)
    return PartitionOutputs(indices, batch, bundle.predict_raw(batch))


def tabulate_test_outputs(data: SplitDataset, outputs: ModelOutputs) -> pd.DataFrame:
    """Return the prediction table of `outputs` for the test samples of `data`."""
    indices, batch, raw = outputs.by_partition["test"]
    if count := (~np.isfinite(raw)).any(axis=1).sum():
        raise UserError(f"the model's output is NaN or infinite for {count} of the test rows")
    table = tabulate_outputs(outputs.metadata, batch, raw, data.get_exact_values(indices))
    if outputs.bundle:
        table["seen"] = outputs.bundle.contains_groups(data.get_column("manifold", indices))
    return table


def compute_scores(
    data: SplitDataset, outputs: ModelOutputs, test_predictions: pd.DataFrame
) -> dict[str, float]:
    """Return the metrics of `outputs` on `data`, with the sample counts and the baselines.

    `test_predictions` is the result of `tabulate_test_outputs`.
    """
    targets = data.targets
    test = outputs.by_partition["test"]
    scores: dict[MetricKey | str, float] = {}
    for partition, (indices, _, raw) in outputs.by_partition.items():
        scores.update(score_partition(data, outputs.metadata, partition, indices, raw).items())
        if partition != "train":  # only some of those samples are scored
            scores[f"{partition}_rows"] = len(indices)
    is_favourable = data.get_column("favourable", test.indices)
    labels = data.get_label_table(test.indices)
    for target in (target for target in targets if target.is_discrete):
        key = MetricKey("test", "accuracy", target.name)
        is_correct = test_predictions[target.name].to_numpy() == labels[target.name]
        low, high = compute_wilson_interval(is_correct)
        scores |= {key.add_qualifier("low"): low, key.add_qualifier("high"): high}
        if targets.are_hodge and not is_favourable.all():
            scores[key.add_qualifier("non_favourable")] = is_correct[~is_favourable].mean()
    train_indices = data.split.get_indices("train")
    if targets.are_hodge:
        scores.update(_score_implied_numbers(data, test_predictions).items())
        scores[ROW_COUNT_BASELINE] = is_favourable.mean()
        if outputs.bundle:
            resplit_scores, scores["test_rows_resplit"] = _score_resplit_matrices(
                data, outputs.bundle, test.indices[:_MAX_RESPLIT_SAMPLES]
            )
            scores.update(resplit_scores.items())
    elif len(targets) == 1 and targets.outputs[0].is_nominal and len(train_indices):
        majority_label = np.bincount(data.get_labels(train_indices)[:, 0]).argmax()
        scores[MAJORITY_BASELINE] = (data.get_labels(test.indices) == majority_label).mean()
    metrics = {str(name): float(value) for name, value in scores.items()}
    return metrics | get_short_metrics(data, metrics)


def get_short_metrics(
    data: SplitDataset, metrics: Mapping[str, float], suffix: str = ""
) -> dict[str, float]:
    """Return the ranking scores of the targets of `data`, under names that fit the UI's headers.

    They are the entries of `metrics` whose names end in `suffix`.
    """
    short_metrics = {}
    for partition in ("val", "test"):
        keys = [f"{key}{suffix}" for key in get_primary_metrics(partition, data.targets)]
        if keys[0] in metrics:
            short_metrics[f"{partition}_score"] = float(np.mean([metrics[key] for key in keys]))
    if data.targets.are_hodge:
        for name, key in zip(data.targets.columns, keys, strict=True):
            short_metrics[f"test_{name}"] = metrics[key]
    return short_metrics


def score_partition(
    data: SplitDataset,
    metadata: ModelMetadata,
    partition: str,
    indices: np.ndarray,
    raw_outputs: np.ndarray,
) -> dict[MetricKey, float]:
    """Return the metrics of `raw_outputs`, decoded by `metadata`, on the samples `indices`.

    The labels are those of `data`, and `partition` is the prefix of the metrics' names.
    """
    labels = data.get_labels(indices, metadata.targets)
    scores = {}
    for target, outputs, target_labels, offset in zip(
        metadata.targets, raw_outputs.T, labels.T, metadata.offsets, strict=True
    ):
        predictions = target.decode_outputs(outputs, offset)
        for measure, value in compute_metrics(target, predictions, target_labels).items():
            scores[MetricKey(partition, measure, target.name)] = value
    return scores


def _score_implied_numbers(data: SplitDataset, predictions: pd.DataFrame) -> dict[MetricKey, float]:
    """Return the accuracy of the Hodge numbers that follow from the rounded learned ones.

    A qualifier distinguishes these metrics from those of the learned numbers.
    """
    columns = {name: predictions[name] for name in (*data.targets.columns, "euler")}
    implied_numbers = data.dataset.dimension.compute_implied_numbers(columns)
    scores = {}
    for (name, formula), values in implied_numbers.items():
        is_correct = values == predictions[f"{name}_exact"]
        scores[MetricKey("test", "accuracy", name, f"via_{formula}")] = is_correct.mean()
    return scores


def _score_resplit_matrices(
    data: SplitDataset, bundle: ModelBundle, indices: np.ndarray
) -> tuple[dict[MetricKey, float], int]:
    """Return the metrics on other matrices of the manifolds `indices`, and the number scored.

    Each matrix gets a random determinantal split. It is skipped if it has none, or if the model
    does not support the resulting shape.
    """
    generator = np.random.default_rng(derive_seed(bundle.metadata.split["split_seed"], "resplit"))
    matrices = data.get_matrices(indices)
    split_matrices = apply_random_split(matrices, generator)
    batch = bundle.preprocess_batch(split_matrices)
    is_scored = (split_matrices.row_counts > matrices.row_counts) & bundle.is_supported_shape(batch)
    if not is_scored.any():
        return {}, 0
    raw_outputs = bundle.predict_raw(batch[is_scored])
    scores = score_partition(data, bundle.metadata, "test", indices[is_scored], raw_outputs)
    return {key.add_qualifier("resplit"): value for key, value in scores.items()}, is_scored.sum()
