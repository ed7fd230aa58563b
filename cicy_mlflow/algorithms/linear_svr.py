"""Support vector regression with a linear kernel."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVR

from cicy_mlflow.config.param_specs import SearchChoices, SearchRange
from cicy_mlflow.models.estimators.array_estimators import Affine
from cicy_mlflow.training.base import Defaults
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.defaults import create_defaults_getter
from cicy_mlflow.training.estimators.params import EstimatorParams
from cicy_mlflow.training.estimators.preprocessing import create_unscaled_affine, merge_duplicates

T, F = True, False
ABS, SQR = ("epsilon_insensitive", "squared_epsilon_insensitive")
_get_study_defaults = create_defaults_getter(
    C=(
        (0.13, 24.0, 0.001, 0.001, 0.13, 0.001, 0.007, 0.4),
        (0.3, 100.0, 0.05, 0.0016, 0.5, 0.4, 1.5, 0.4),
    ),
    epsilon=((0.7, 0.3, 0.4, 0.0, 0.9, 0.0, 0.5, 0.0), (0.0, 0.0, 10.0, 0.03, 0.0, 0.0, 0.0, 0.6)),
    fit_intercept=((T, F, T, F, T, F, F, F), (T, F, T, T, T, T, T, F)),
    intercept_scaling=(
        (0.13, 1.0, 100.0, 1.0, 0.01, 1.0, 1.0, 1.0),
        (100.0, 1.0, 13.0, 92.0, 100.0, 0.01, 100.0, 1.0),
    ),
    loss=((ABS, ABS, ABS, SQR, ABS, ABS, ABS, ABS), (ABS, ABS, SQR, ABS, ABS, ABS, ABS, ABS)),
)
_SKLEARN_PARAM_NAMES = ("C", "epsilon", "fit_intercept", "intercept_scaling", "loss")
# Values from a search on the training samples, where they score higher than the study's. Each tuple
# has the parameters above, and then `standardise`.
_TUNED_DEFAULTS = {
    (F, "h11", "matrix"): (0.025, 0.01, T, 0.38, ABS, T),
    (F, "h11", "num_cp"): (0.0075, 0.12, T, 86.0, SQR, T),
    (F, "h11", "engineered"): (0.015, 0.34, T, 0.9, ABS, F),
    (F, "h21", "engineered"): (0.02, 0.29, F, 0.11, SQR, F),
}


class LinearSvrParams(EstimatorParams):
    """The hyperparameters of the linear SVR."""

    C: Annotated[float, SearchRange(1e-3, 100.0, log=True)] = Field(
        ge=1e-9, le=1e6, description="the penalty on errors"
    )
    epsilon: Annotated[float, SearchRange(0.0, 1.0)] = Field(
        ge=0, le=1e3, description="the error that costs nothing"
    )
    fit_intercept: Annotated[bool, SearchChoices()] = Field(description="add a constant term")
    intercept_scaling: Annotated[float, SearchRange(0.01, 100.0, log=True)] = Field(
        ge=1e-6, le=1e6, description="the constant term's scale"
    )
    loss: Annotated[
        Literal["epsilon_insensitive", "squared_epsilon_insensitive"], SearchChoices()
    ] = Field(description="absolute or squared")
    standardise: Annotated[bool, SearchChoices()] = Field(
        description="centre and scale the features"
    )


def fit_estimator(x: np.ndarray, y: np.ndarray, params: LinearSvrParams, seed: int) -> Affine:
    """Fit the SVR to the features `x` and the labels `y`, with `params` and `seed`."""
    x, y, weights = merge_duplicates(x, y)
    shift, scale = np.zeros(x.shape[1]), np.ones(x.shape[1])
    label_mean = 0.0
    if params.standardise:
        scaler = StandardScaler().fit(x, sample_weight=weights)
        shift, scale = scaler.mean_, scaler.scale_
        label_mean = np.average(y, weights=weights)
    model = LinearSVR(
        **{name: getattr(params, name) for name in _SKLEARN_PARAM_NAMES}, random_state=seed
    )
    model.fit((x - shift) / scale, y - label_mean, weights)
    return create_unscaled_affine(model.coef_, np.sum(model.intercept_) + label_mean, shift, scale)


def get_default_hyperparameters(is_favourable: bool, target: str, features: str) -> Defaults:
    """Return the defaults for `is_favourable`, `target` and `features`."""
    key = is_favourable, target, features
    if key in _TUNED_DEFAULTS:
        return dict(zip((*_SKLEARN_PARAM_NAMES, "standardise"), _TUNED_DEFAULTS[key], strict=True))
    return _get_study_defaults(*key) | {"standardise": False}


ALGORITHM = EstimatorAlgorithm(
    summary="support vector regression, linear kernel",
    params_class=LinearSvrParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=get_default_hyperparameters,
    best_features={"h11": "engineered", "h21": "pca"},
    n_iter=50,
    large_dataset_max_rows=30_000,
)
