"""Random forests."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.ensemble import RandomForestRegressor

from cicy_mlflow.config.param_specs import SearchChoices, SearchRange
from cicy_mlflow.models.estimators.array_estimators import Trees
from cicy_mlflow.training.base import Defaults
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.params import EstimatorParams
from cicy_mlflow.training.estimators.preprocessing import merge_duplicates


class RandomForestParams(EstimatorParams):
    """The hyperparameters of the random forest."""

    n_estimators: Annotated[int, SearchRange(10, 300, log=True)] = Field(
        ge=1, le=5000, description="the number of trees"
    )
    criterion: Annotated[Literal["squared_error", "absolute_error"], SearchChoices()] = Field(
        description="the error that splits reduce"
    )
    max_depth: Annotated[int, SearchRange(2, 100, log=True)] = Field(
        ge=1, le=1000, description="the depth of the deepest leaf"
    )
    max_leaf_nodes: int = Field(
        ge=0, le=10**6, description="the most leaves in a tree; 0 for no limit"
    )
    min_samples_leaf: Annotated[int, SearchRange(1, 100, log=True)] = Field(
        ge=1, le=10**6, description="the fewest rows in a leaf"
    )
    min_samples_split: int = Field(
        ge=2, le=10**6, description="the fewest distinct rows in a node that splits"
    )
    min_weight_fraction_leaf: float = Field(
        ge=0, le=0.5, description="the least fraction of the rows in a leaf"
    )
    max_features: Annotated[float, SearchRange(0.1, 1.0, log=True)] = Field(
        ge=0.001, le=1, description="the fraction of features tried"
    )


def fit_estimator(x: np.ndarray, y: np.ndarray, params: RandomForestParams, seed: int) -> Trees:
    """Fit the forest to the features `x` and the labels `y`, with `params` and `seed`."""
    # Leaf sizes are limited by weight, since one merged sample stands for many.
    min_leaf_fraction = max(
        (params.min_samples_leaf - 0.5) / len(x), params.min_weight_fraction_leaf
    )
    names = ("n_estimators", "criterion", "max_depth", "max_features", "min_samples_split")
    forest = RandomForestRegressor(
        **{name: getattr(params, name) for name in names},
        max_leaf_nodes=max(params.max_leaf_nodes, 2) if params.max_leaf_nodes else None,
        min_weight_fraction_leaf=min(min_leaf_fraction, 0.5),
        max_samples=len(x),
        random_state=seed,
        n_jobs=-1,
    ).fit(*merge_duplicates(x, y))
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return Trees.from_arrays(
        [
            (t.children_left < 0, t.children_left, t.children_right, t.feature, t.threshold, value)
            for t, value in ((tree, tree.value[:, 0, 0] / len(trees)) for tree in trees)
        ],
        bias=0.0,
    )


def get_default_hyperparameters(_is_favourable: bool, target: str, features: str) -> Defaults:
    """Return the defaults for `target` and `features`, which were tuned on validation samples.

    The study's limit of 100 leaves costs accuracy.
    """
    has_few_distinct = features == "num_cp" or (features, target) == ("engineered", "h11")
    return {
        "n_estimators": 50 if features == "pca" else 100,
        "criterion": "absolute_error" if has_few_distinct else "squared_error",
        "max_depth": 100,
        "max_leaf_nodes": 0,
        "min_samples_leaf": 1,
        "min_samples_split": 2,
        "min_weight_fraction_leaf": 0.0,
        "max_features": {"matrix": 0.3, "pca": 0.5}.get(features, 1.0),
    }


ALGORITHM = EstimatorAlgorithm(
    summary="random forest",
    params_class=RandomForestParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=get_default_hyperparameters,
    best_features={"h11": "matrix", "h21": "engineered"},
    n_iter=25,
    large_dataset_max_rows=10_000,  # the size of each tree grows with the sample count
)
