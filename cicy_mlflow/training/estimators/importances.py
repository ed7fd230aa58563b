"""Permutation importances of a shallow model's groups of features."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cicy_mlflow.datasets.features import concatenate_features
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.estimators.regressor import TargetPipeline
from cicy_mlflow.runtime.console import logger

MAX_PERMUTED_SAMPLES = 1000
_MAX_PERMUTED_GROUPS = 40


def compute_feature_importances(
    pipeline: TargetPipeline,
    inputs: ModelInputs,
    score_outputs: Callable[[np.ndarray], float],
    seed: int,
) -> pd.DataFrame:
    """Return how much the score of `pipeline` falls when a feature group of `inputs` is permuted.

    `score_outputs` scores the raw outputs, and `seed` determines the permutation.
    """
    groups = pipeline.features.compute_feature_groups(inputs)
    order = np.random.default_rng(seed).permutation(len(inputs))

    def score_features(replacements: dict[str, np.ndarray]) -> float:
        features = concatenate_features(groups | replacements)
        return score_outputs(pipeline.estimator.predict(features))

    names = list(groups)[:_MAX_PERMUTED_GROUPS]
    if len(names) < len(groups):
        logger.info(f"importances.csv covers the first {len(names)} of {len(groups)} features.")
    reference_score = score_features({})
    losses = [reference_score - score_features({name: groups[name][order]}) for name in names]
    table = pd.DataFrame({"target": pipeline.features.target, "features": names, "loss": losses})
    return table.sort_values("loss", ascending=False, kind="stable")
