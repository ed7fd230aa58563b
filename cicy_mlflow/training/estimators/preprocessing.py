"""Preparing the features and the samples that an estimator is fitted to."""

import numpy as np

from cicy_mlflow.datasets.features import flatten_matrices
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.models.estimators.array_estimators import Affine
from cicy_mlflow.models.feature_map import FeatureMap

RETAINED_VARIANCE = 0.99


def fit_feature_map(
    name: str, target: str, inputs: ModelInputs, custom: CustomFeatures | None = None
) -> FeatureMap:
    """Return the feature set `name` for `target`, with any PCA fitted to `inputs`.

    `custom` computes the feature set `own`, whose shape is fitted too.
    """
    if name == "own" and custom:
        return FeatureMap(name, target, custom=custom.fit_shape(inputs.batch, inputs.padded_shape))
    if name != "pca":
        return FeatureMap(name, target)
    from sklearn.decomposition import PCA  # slow to import, and rarely needed by a network

    pca = PCA(RETAINED_VARIANCE, svd_solver="covariance_eigh")
    pca.fit(flatten_matrices(inputs.batch.pad_entries(inputs.padded_shape)).astype(np.float64))
    return FeatureMap(name, target, pca.mean_, pca.components_)


def merge_duplicates(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct samples of `x` and `y`, and their counts as weights."""
    samples = np.column_stack([x, y]).astype(np.float64, order="C")
    as_bytes = samples.view(f"V{samples.strides[0]}").ravel()  # much faster to sort than rows
    _, first_indices, counts = np.unique(as_bytes, return_index=True, return_counts=True)
    order = np.argsort(first_indices)
    distinct = samples[first_indices[order]]
    return (
        np.ascontiguousarray(distinct[:, :-1]),
        distinct[:, -1].copy(),
        counts[order].astype(np.float64),
    )


def create_unscaled_affine(
    weights: np.ndarray, bias: float, shift: np.ndarray, scale: np.ndarray
) -> Affine:
    """Return the model of x that equals `weights` and `bias` applied to (x - `shift`) / `scale`."""
    return Affine(weights / scale, np.asarray(bias - shift @ (weights / scale)))
