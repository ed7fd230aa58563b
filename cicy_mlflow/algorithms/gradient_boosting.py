"""Gradient-boosted trees, fitted by scikit-learn and saved as plain arrays."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from cicy_mlflow.config.param_specs import SearchChoices, SearchRange
from cicy_mlflow.models.estimators.array_estimators import Trees
from cicy_mlflow.training.base import Defaults
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.params import EstimatorParams


class GradientBoostingParams(EstimatorParams):
    """The hyperparameters of the boosted trees."""

    n_estimators: Annotated[int, SearchRange(10, 300, log=True)] = Field(
        ge=1, le=10_000, description="the number of trees"
    )
    loss: Annotated[Literal["squared_error", "absolute_error"], SearchChoices()] = Field(
        description="the error that is minimized"
    )
    learning_rate: Annotated[float, SearchRange(0.01, 1.0, log=True)] = Field(
        ge=1e-6, le=2, description="each tree's weight"
    )
    max_leaf_nodes: Annotated[int, SearchRange(4, 64, log=True)] = Field(
        ge=2, le=10**5, description="the most leaves in a tree"
    )
    max_depth: Annotated[int, SearchRange(2, 100, log=True)] = Field(
        ge=1, le=1000, description="the depth of the deepest leaf"
    )
    l2_regularization: Annotated[float, SearchRange(0.01, 100.0, log=True)] = Field(
        ge=1e-9, le=1e6, description="the L2 penalty on leaf values"
    )
    max_features: Annotated[float, SearchRange(0.1, 1.0)] = Field(
        ge=0.001, le=1, description="the fraction of features tried"
    )


def fit_estimator(x: np.ndarray, y: np.ndarray, params: GradientBoostingParams, seed: int) -> Trees:
    """Fit the trees to the features `x` and the labels `y`, with `params` and `seed`."""
    return convert_booster(train_booster(x, y, params, seed))


def train_booster(
    x: np.ndarray, y: np.ndarray, params: GradientBoostingParams, seed: int
) -> HistGradientBoostingRegressor:
    """Return the model of the labels `y` from the features `x`, with `params` and `seed`."""
    names = ("loss", "learning_rate", "max_leaf_nodes", "max_depth", "l2_regularization")
    booster = HistGradientBoostingRegressor(
        **{name: getattr(params, name) for name in (*names, "max_features")},
        max_iter=params.n_estimators,
        max_bins=64,
        min_samples_leaf=1,  # a rare entry of a matrix matters
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1, "openmp"):  # its threads stall if another job shares the cores
        return booster.fit(x, y)


def convert_booster(booster: HistGradientBoostingRegressor) -> Trees:
    """Return the trees of `booster`, which scikit-learn keeps only in private attributes."""
    fields = ("is_leaf", "left", "right", "feature_idx", "num_threshold", "value")
    trees = [tuple(tree.nodes[name] for name in fields) for (tree,) in booster._predictors]
    return Trees.from_arrays(trees, booster._baseline_prediction.item())


def get_default_hyperparameters(is_favourable: bool, target: str, features: str) -> Defaults:
    """Return the defaults for `is_favourable`, `target` and `features`.

    They were tuned on validation samples. The study's are for the exact, much slower, algorithm.
    """
    is_nearly_exact = is_favourable and target == "h11"
    # Where many manifolds share their features, the median is right more often than the mean.
    takes_median = features in ("num_cp", "engineered") and not is_nearly_exact
    return {
        "n_estimators": 200,
        "loss": "absolute_error" if takes_median else "squared_error",
        "learning_rate": 0.5 if takes_median else 0.15,
        "max_leaf_nodes": 32,
        "max_depth": 100,
        "l2_regularization": 1.0,
        "max_features": 1.0 if takes_median else 0.5,
    }


ALGORITHM = EstimatorAlgorithm(
    summary="gradient-boosted trees",
    params_class=GradientBoostingParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=get_default_hyperparameters,
    best_features={"h11": "matrix", "h21": "pca"},
    n_iter=25,
)
