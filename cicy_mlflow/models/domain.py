"""A model's domain: the kind and range of the matrices that it trained on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cicy_mlflow.geometry import reduction
from cicy_mlflow.geometry.batch import MatrixBatch

Domain = dict[str, list[int]]
"""The minimum and the maximum of each domain feature. Boolean features are 0 or 1."""


def compute_domain_features(
    batch: MatrixBatch, exact_values: Mapping[str, Any], is_reduced: bool
) -> dict[str, np.ndarray]:
    """Return the domain features of each matrix in `batch`, under their stored names.

    `exact_values` holds the Euler number and the Hodge numbers. If `is_reduced` is true, the
    search for redundancies is skipped.
    """
    redundancies = (
        np.zeros(len(batch), int) if is_reduced else reduction.find_applicable_rewrites(batch)
    )
    return {
        "rows": batch.row_counts,
        "columns": batch.shapes[:, 1],
        "largest_entry": batch.entries.max(axis=(1, 2)),
        "largest_dimension": batch.entries.sum(axis=2, dtype=np.uint8).max(axis=1) - 1,
        "has_point_or_linear_equation": redundancies & reduction.POINT_OR_LINEAR_EQUATION > 0,
        "is_reducible": redundancies & reduction.VARIETY_IDENTITY > 0,
        "is_minimal": redundancies & reduction.INEFFECTIVE_SPLIT == 0,
        "is_favourable": np.asarray(exact_values["h11"]) == batch.row_counts,
    } | {name: np.asarray(values) for name, values in exact_values.items() if name != "proved"}


def compute_domain(features: Mapping[str, np.ndarray], is_favourable: bool) -> Domain:
    """Return the range of each of the training samples' domain `features`.

    If the dataset `is_favourable`, the domain excludes other matrices: a few exceptions among
    favourable matrices are too few to learn from.
    """
    domain = {name: [int(values.min()), int(values.max())] for name, values in features.items()}
    if is_favourable:
        domain["is_favourable"] = [1, 1]
    return domain


def is_in_domain(domain: Domain, features: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return, for each sample, whether all its `features` are within the ranges of `domain`."""
    is_in_range = [
        (low <= features[name]) & (features[name] <= high) for name, (low, high) in domain.items()
    ]
    return np.all(is_in_range, axis=0)
