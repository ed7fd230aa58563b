"""Lasso, Ridge and ElasticNet."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.linear_model import ElasticNet, Ridge

from cicy_mlflow.config.param_specs import SearchChoices, SearchRange
from cicy_mlflow.models.estimators.array_estimators import Affine
from cicy_mlflow.training.base import Defaults
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.defaults import create_defaults_getter
from cicy_mlflow.training.estimators.params import EstimatorParams
from cicy_mlflow.training.estimators.preprocessing import create_unscaled_affine

T, F = True, False
_get_study_defaults = create_defaults_getter(
    alpha=(
        (2e-6, 3e-5, 0.1, 2e-6, 0.05, 0.05, 0.07, 0.08),
        (1e-6, 1e-5, 0.1, 1e-6, 3e-4, 1.2e-3, 2e-6, 1.2e-3),
    ),
    fit_intercept=((F, F, T, F, T, T, F, T), (T, T, T, T, T, F, T, F)),
    normalise=((F, F, F, F, F, F, F, F), (F, T, F, F, F, F, T, F)),
)


class LinearParams(EstimatorParams):
    """The hyperparameters of the regularized linear models."""

    penalty: Annotated[Literal["lasso", "ridge", "elastic_net"], SearchChoices()] = Field(
        description="the regularizer"
    )
    alpha: Annotated[float, SearchRange(1e-6, 1.0, log=True)] = Field(
        ge=1e-12, le=1e6, description="the regularizer's strength"
    )
    l1_ratio: Annotated[float, SearchRange(0.01, 1.0)] = Field(
        ge=0.001, le=1, description="the fraction of L1 in elastic_net"
    )
    fit_intercept: Annotated[bool, SearchChoices()] = Field(description="add a constant term")
    normalise: Annotated[bool, SearchChoices()] = Field(
        description="with an intercept, scale features to unit norm"
    )
    positive: Annotated[bool, SearchChoices()] = Field(description="allow no negative weight")


def fit_estimator(x: np.ndarray, y: np.ndarray, params: LinearParams, _seed: int) -> Affine:
    """Fit the linear model to the features `x` and the labels `y`, with `params`."""
    x = x.astype(np.float64)
    scale = np.ones(x.shape[1])
    if params.normalise and params.fit_intercept:
        scale = np.where(x.std(axis=0) > 0, x.std(axis=0) * len(x) ** 0.5, 1)
    options = {"fit_intercept": params.fit_intercept, "positive": params.positive}
    if params.penalty == "ridge":
        model = Ridge(params.alpha * len(x), **options)  # on ElasticNet's scale
    else:
        l1_ratio = 1.0 if params.penalty == "lasso" else params.l1_ratio
        model = ElasticNet(params.alpha, l1_ratio=l1_ratio, precompute=True, **options)
    model.fit(x / scale, y.astype(np.float64))
    return create_unscaled_affine(model.coef_, model.intercept_, np.zeros_like(scale), scale)


# Values from a search on the training samples, where they score higher than the study's.
_TUNED_DEFAULTS: dict[tuple[bool, str, str], Defaults] = {
    (F, "h11", "matrix"): {
        "penalty": "elastic_net", "alpha": 3.2e-5, "l1_ratio": 0.086, "positive": T,
        "fit_intercept": T, "normalise": T,
    },
    (F, "h11", "engineered"): {"alpha": 0.04, "fit_intercept": F},
    (F, "h11", "pca"): {"alpha": 0.99, "fit_intercept": F},
    (T, "h21", "num_cp"): {
        "penalty": "elastic_net", "alpha": 4.3e-5, "l1_ratio": 0.23, "normalise": T,
    },
}  # fmt: skip


def get_default_hyperparameters(is_favourable: bool, target: str, features: str) -> Defaults:
    """Return the defaults for `is_favourable`, `target` and `features`."""
    lasso = {"penalty": "lasso", "l1_ratio": 0.5, "positive": False}
    key = is_favourable, target, features
    return lasso | _get_study_defaults(*key) | _TUNED_DEFAULTS.get(key, {})


ALGORITHM = EstimatorAlgorithm(
    summary="Lasso, Ridge or ElasticNet",
    params_class=LinearParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=get_default_hyperparameters,
    best_features={"h11": "num_cp", "h21": "pca"},
    n_iter=50,
)
