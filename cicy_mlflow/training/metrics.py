"""Metrics and their names, their confidence intervals, and the calibration of `confidence`."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from cicy_mlflow.models.targets import Target, Targets

PRIMARY_MEASURE_BY_KIND = {
    "whole": "accuracy",
    "real": "r2",
    "yes_no": "mcc",
    "category": "accuracy",
}
"""For each kind of target, the measure that ranks models. A higher value is better."""


class MetricKey(NamedTuple):
    """The parts of a metric's name, such as test_accuracy_h11_low."""

    partition: str
    measure: str
    target: str
    qualifier: str = ""

    def __str__(self) -> str:
        return "_".join(filter(None, self))

    def add_qualifier(self, qualifier: str) -> MetricKey:
        """Return this key with `qualifier` appended."""
        return self._replace(qualifier="_".join(filter(None, (self.qualifier, qualifier))))


def get_primary_metrics(partition: str, targets: Targets) -> list[MetricKey]:
    """Return the key of the ranking metric on `partition`, for each of `targets`."""
    return [MetricKey(partition, PRIMARY_MEASURE_BY_KIND[t.kind], t.name) for t in targets]


def format_score_column(key: MetricKey) -> str:
    """Return the name of a table's column for the metric `key`, which omits the word accuracy."""
    suffix = "" if key.measure == "accuracy" else f"_{key.measure}"
    return f"{key.partition}_{key.target}{suffix}"


def compute_metrics(
    target: Target, predictions: np.ndarray, labels: np.ndarray
) -> dict[str, float]:
    """Return the measures of `predictions` against `labels`, for the kind of `target`."""
    if target.kind == "real":
        return {
            "rmse": metrics.root_mean_squared_error(labels, predictions),
            # Unlike r2_score, this is also defined for one sample, and is what training selects by.
            "r2": target.compute_score(predictions, labels, 0),
        }
    scores = {"accuracy": metrics.accuracy_score(labels, predictions)}
    if target.kind == "whole":
        return scores
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # for a single class
        if target.kind == "yes_no":
            scores["precision"] = metrics.precision_score(labels, predictions, zero_division=0)
            scores["recall"] = metrics.recall_score(labels, predictions, zero_division=0)
        return scores | {"mcc": metrics.matthews_corrcoef(labels, predictions)}


def compute_confusion_matrix(
    predictions: np.ndarray, labels: np.ndarray, classes: Sequence[object] = (False, True)
) -> np.ndarray:
    """Return counts with a row for each of `classes` in `labels`, and a column in `predictions`."""
    return metrics.confusion_matrix(labels, predictions, labels=list(classes))


def compute_wilson_interval(is_correct: np.ndarray) -> tuple[float, float]:
    """Return the 95% Wilson interval of the accuracy, given a boolean `is_correct` per sample."""
    interval = binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def compute_mcnemar_p_value(only_first_count: int, only_second_count: int) -> float:
    """Return McNemar's exact two-sided p-value.

    `only_first_count` and `only_second_count` count the samples that just one model gets right.
    """
    discordant_count = only_first_count + only_second_count
    return float(binomtest(only_first_count, discordant_count).pvalue) if discordant_count else 1.0


def fit_confidence_curve(
    targets: Targets, raw: np.ndarray, labels: np.ndarray, offsets: Sequence[float]
) -> list[float]:
    """Return the intercept and the slopes of a logistic curve for `compute_confidence`.

    This is Platt scaling of the joint event that each discrete column of `raw`, rounded with
    `offsets`, equals `labels`. The errors of `targets` are dependent, so separate curves cannot be
    multiplied.
    """
    columns = zip(targets, raw.T, labels.T, offsets, strict=True)
    is_correct = np.all(
        [t.decode_outputs(r, offset) == y for t, r, y, offset in columns if t.is_discrete], axis=0
    )
    correct_count = is_correct.sum()
    error_count = len(is_correct) - correct_count
    # Platt's softened labels keep the fit finite when every sample is correct.
    soft_labels = np.where(
        is_correct, (correct_count + 1) / (correct_count + 2), 1 / (error_count + 2)
    )
    distances = targets.compute_rounding_distances(raw, offsets)
    design = np.column_stack([np.ones(len(raw)), distances])

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ coefficients
        loss = np.sum(np.logaddexp(0, logits) - soft_labels * logits)
        return loss, (expit(logits) - soft_labels) @ design

    bounds = [(-20, 20)] + [(-50, 50)] * distances.shape[1]
    start = np.zeros(len(bounds))
    return minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds).x.tolist()
