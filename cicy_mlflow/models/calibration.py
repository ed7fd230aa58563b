"""Rounding of a model's raw outputs to integers, and the confidence in the result."""

from collections.abc import Sequence

import numpy as np

NEAREST_OFFSET = 0.5
_MAX_CLASS_SHIFT = 0.49


def round_outputs(raw_outputs: np.ndarray, offset: float | np.ndarray) -> np.ndarray:
    """Return the floor of `raw_outputs` + `offset`. An offset of 0.5 gives the nearest integer."""
    return np.floor(np.asarray(raw_outputs, np.float64) + offset).astype(np.int64)


def compute_rounding_distance(raw_outputs: np.ndarray, offset: float | np.ndarray) -> np.ndarray:
    """Return the distance of `raw_outputs` from the centre of their rounding intervals.

    `offset` positions the intervals. The distance is 0 at a centre and 0.5 at a boundary.
    """
    return np.abs((np.asarray(raw_outputs, np.float64) + offset) % 1 - 0.5)


def encode_class_probabilities(
    probabilities: np.ndarray, classes: np.ndarray, best_indices: np.ndarray | None = None
) -> np.ndarray:
    """Return a raw output for each row of `probabilities`, which has a column for each class.

    The output is the one of `classes` at `best_indices`, by default the likeliest. It is shifted
    toward the second class by that one's share of their probability, so it rounds to the class,
    and its rounding distance measures the uncertainty. For the classes 0 and 1, it is the
    probability of 1.
    """
    rows = np.arange(len(probabilities))
    if best_indices is None:
        best_indices = probabilities.argmax(axis=1)
    others = probabilities.astype(np.float64)
    others[rows, best_indices] = 0
    second = others.max(axis=1)
    shifts = second / np.maximum(second + probabilities[rows, best_indices], 1e-30)
    directions = np.sign(classes[others.argmax(axis=1)] - classes[best_indices])
    return classes[best_indices] + directions * np.minimum(shifts, _MAX_CLASS_SHIFT)


def compute_confidence(curves: Sequence[Sequence[float]], distances: np.ndarray) -> np.ndarray:
    """Return, for each sample, the probability that all its learned values are correct.

    `distances` has a column of rounding distances for each target. Each of `curves` is a logistic
    curve: an intercept, and then a slope for each target. The result is their product.
    """
    coefficients = np.array(curves)
    logits = coefficients[:, 0] + distances @ coefficients[:, 1:].T
    return np.prod(1 / (1 + np.exp(-logits)), axis=1)
