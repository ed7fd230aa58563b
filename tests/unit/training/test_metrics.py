import numpy as np
import pytest

from cicy_mlflow.models.calibration import compute_confidence
from cicy_mlflow.models.targets import Target
from cicy_mlflow.training.metrics import (
    compute_confusion_matrix,
    compute_mcnemar_p_value,
    compute_metrics,
    compute_wilson_interval,
    fit_confidence_curve,
)
from tests.support.training import create_targets

# 3 true positives, 1 false positive, 2 false negatives and 4 true negatives.
BINARY_PREDICTIONS = np.repeat([True, True, False, False], [3, 1, 2, 4])
BINARY_LABELS = np.repeat([True, False, True, False], [3, 1, 2, 4])
BINARY_TARGET = Target("x", "yes_no")


@pytest.mark.parametrize(
    ("correct_count", "expected"), [(50, (0.4038, 0.5962)), (100, (0.9630, 1)), (0, (0, 0.0370))]
)
def test_wilson_interval_of_100_samples(correct_count, expected):
    actual = compute_wilson_interval(np.arange(100) < correct_count)
    assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((0, 0), 1), ((5, 5), 1), ((1, 9), 22 / 1024), ((9, 1), 22 / 1024), ((0, 30), 2**-29)],
)
def test_mcnemar_p_value(counts, expected):
    assert compute_mcnemar_p_value(*counts) == pytest.approx(expected)


def test_binary_metrics():
    expected = {"accuracy": 0.7, "precision": 0.75, "recall": 0.6, "mcc": 10 / 600**0.5}
    actual = compute_metrics(BINARY_TARGET, BINARY_PREDICTIONS, BINARY_LABELS)
    assert actual == pytest.approx(expected)


def test_binary_metrics_are_defined_for_one_class():
    labels = np.zeros(4, bool)
    expected = {"accuracy": 1, "precision": 0, "recall": 0, "mcc": 0}
    assert compute_metrics(BINARY_TARGET, labels, labels) == expected


def test_confusion_matrix_has_row_for_each_label():
    assert compute_confusion_matrix(BINARY_PREDICTIONS, BINARY_LABELS).tolist() == [[4, 1], [2, 3]]


@pytest.mark.parametrize(("min_confidence", "max_confidence"), [(0.95, 1), (0, 0.8)])
@pytest.mark.parametrize("target_count", [1, 4])
def test_confidence_is_calibrated_for_dependent_targets(
    target_count, min_confidence, max_confidence
):
    generator = np.random.default_rng(0)
    outputs = generator.normal(0, 0.3, (8000, 1)) + generator.normal(0, 0.01, (8000, target_count))
    val_outputs, test_outputs = np.split(outputs, 2)
    targets = create_targets(*"abcd"[:target_count])
    offsets = [0.5] * target_count
    curve = fit_confidence_curve(targets, val_outputs, np.zeros_like(val_outputs), offsets)
    distances = targets.compute_rounding_distances(test_outputs, offsets)
    confidence = compute_confidence([curve], distances)
    is_correct = (np.abs(test_outputs) < 0.5).all(axis=1)
    is_selected = (confidence > min_confidence) & (confidence < max_confidence)
    assert confidence[is_selected].mean() == pytest.approx(is_correct[is_selected].mean(), abs=0.04)
