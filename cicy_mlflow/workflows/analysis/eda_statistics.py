"""The statistics of the exploratory analysis. They cover all samples, so no model uses them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import adjusted_mutual_info_score
from threadpoolctl import threadpool_limits

from cicy_mlflow.datasets.features import (
    compute_scalar_features,
    compute_vector_features,
    flatten_matrices,
)
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.runtime.console import create_progress_bar
from cicy_mlflow.training.estimators.preprocessing import RETAINED_VARIANCE

MAX_CLUSTER_COUNT = 15
# A small forest on subsamples suffices: importances converge long before a full one is fitted.
TREE_COUNT = 40
_FEATURE_FRACTION = 0.3
_SAMPLE_FRACTION = 0.5
_MAX_LABEL_COLUMNS = 24
_QUANTILE_COUNT = 10


class DatasetStatistics:
    """The features, principal components and clusters of `batch`, related to its `labels`.

    `seed` determines the clusters and the forests. `scalar_table` holds the scalar features and
    the labels, whose `label_columns` have an indicator for each category. `component_count` is
    the number of components that reach `RETAINED_VARIANCE`.
    """

    @threadpool_limits.wrap(1)  # on tables this small, more threads add only contention
    def __init__(self, batch: MatrixBatch, labels: pd.DataFrame, seed: int) -> None:
        self._seed = seed
        self._padded = batch.entries.astype(np.float32)
        flattened = flatten_matrices(self._padded)
        self._labels = labels
        self._features = compute_scalar_features(self._padded)
        numeric_labels = pd.get_dummies(labels, prefix_sep=" = ", dtype=int).reset_index(drop=True)
        numeric_labels = numeric_labels.iloc[:, :_MAX_LABEL_COLUMNS]
        self.label_columns = list(numeric_labels)
        features = pd.DataFrame(self._features).drop(columns=self.label_columns, errors="ignore")
        self.scalar_table = features.join(numeric_labels)

        pca = PCA(svd_solver="covariance_eigh").fit(flattened.astype(np.float64))
        retained = pca.explained_variance_ratio_.cumsum()
        self.retained_variance = pd.DataFrame(
            {"components": np.arange(1, len(retained) + 1), "retained": retained}
        )
        self.component_count = int(np.searchsorted(retained, RETAINED_VARIANCE)) + 1
        self._representations = {
            "matrix": flattened,
            "PCA": pca.transform(flattened)[:, : self.component_count],
        }

        self._clusterings = [
            KMeans(cluster_count, random_state=seed).fit(flattened)
            for cluster_count in range(2, MAX_CLUSTER_COUNT + 1)
        ]
        self.cluster_scores = pd.DataFrame(map(self._score_clustering, self._clusterings))

    def compute_importances(self) -> pd.DataFrame:
        """Return each feature's random-forest importance for each label, the largest sums first.

        One forest takes the flattened matrix with the features, and another its PCA instead.
        """
        names = create_progress_bar(self._representations, "Fitting forests", " representations")
        table = pd.concat(map(self._compute_forest_importances, names), ignore_index=True)
        totals = table[list(self._labels)].sum(axis=1)
        return table.loc[totals.sort_values(ascending=False).index]

    def _score_clustering(self, clustering: KMeans) -> dict[Any, float]:
        mean_inertia = clustering.inertia_ / len(self._padded)
        return {"clusters": clustering.n_clusters, "inertia": mean_inertia} | {
            name: adjusted_mutual_info_score(_discretize_labels(labels), clustering.labels_)
            for name, labels in self._labels.items()
        }

    def _compute_forest_importances(self, representation: str) -> pd.DataFrame:
        features = self._collect_features(representation)
        blocks = [np.asarray(value).reshape(len(self._padded), -1) for value in features.values()]
        block_offsets = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
        table = pd.DataFrame(list(features), columns=["group", "feature"])
        table["forest"] = representation
        for name, labels in self._labels.items():
            is_categorical = labels.dtype == "category"
            forest = (RandomForestClassifier if is_categorical else RandomForestRegressor)(
                TREE_COUNT,
                max_features=_FEATURE_FRACTION,
                max_samples=_SAMPLE_FRACTION,
                n_jobs=-1,
                random_state=self._seed,
            )
            importances = forest.fit(np.hstack(blocks), labels).feature_importances_
            table[name] = np.add.reduceat(importances, block_offsets)
        return table

    def _collect_features(self, representation: str) -> dict[tuple[str, Any], Any]:
        """Return the values of each feature of one forest, by group and name."""
        vectors = compute_vector_features(self._padded)
        return {
            **{("scalars", name): values for name, values in self._features.items()},
            **{("vectors", name): values for name, values in vectors.items()},
            ("vectors", representation): self._representations[representation],
            **{
                ("clusters", f"{clustering.n_clusters} clusters"): clustering.labels_
                for clustering in self._clusterings
            },
        }


def _discretize_labels(labels: pd.Series) -> np.ndarray:
    if labels.dtype.kind == "f":
        return (
            pd.qcut(labels.rank(), _QUANTILE_COUNT, labels=False, duplicates="drop")
            .fillna(0)
            .to_numpy(int)
        )
    return labels.to_numpy()
