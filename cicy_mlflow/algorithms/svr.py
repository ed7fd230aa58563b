"""Support vector regression with a Gaussian kernel."""

from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.svm import SVR

from cicy_mlflow.config.param_specs import SearchRange
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.estimators.array_estimators import (
    GaussianExpansion,
    compute_gaussian_kernel,
)
from cicy_mlflow.training.base import Defaults
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.defaults import create_defaults_getter
from cicy_mlflow.training.estimators.params import EstimatorParams
from cicy_mlflow.training.estimators.preprocessing import merge_duplicates

MAX_ROWS = 16_000
_TOLERANCE = 0.05  # in units of the label; rounding hides anything finer
# The defaults need up to 21 steps per sample. A large C with a wide kernel would run for minutes.
_MAX_STEPS_PER_SAMPLE = 25
_get_study_defaults = create_defaults_getter(
    C=(
        (14.0, 1000.0, 170.0, 36.0, 3.0, 40.0, 1.0, 1000.0),
        (40.0, 1000.0, 1.0, 1.0, 84.0, 62.0, 45.0, 40.0),
    ),
    epsilon=(
        (0.01, 0.01, 0.45, 0.03, 0.05, 0.3, 0.02, 0.01),
        (0.01, 0.01, 0.01, 0.09, 0.29, 0.1, 0.2, 0.09),
    ),
    gamma=(
        (0.03, 0.002, 0.11, 0.009, 0.07, 0.003, 0.02, 0.001),
        (0.06, 0.1, 0.013, 1000.0, 0.016, 0.005, 0.013, 0.006),
    ),
)
# Values that score higher than the study's on validation samples, in the canonical matrix order.
_TUNED_DEFAULTS: dict[tuple[bool, str, str], Defaults] = {
    (False, "h21", "engineered"): {"C": 100.0, "epsilon": 0.05, "gamma": 0.003},
    (False, "h21", "pca"): {"C": 300.0, "epsilon": 0.05, "gamma": 0.001},
}


class SvrParams(EstimatorParams):
    """The hyperparameters of the Gaussian SVR."""

    C: Annotated[float, SearchRange(1.0, 1000.0, log=True)] = Field(
        ge=1e-9, le=1e6, description="the penalty on errors"
    )
    epsilon: Annotated[float, SearchRange(0.01, 1.0, log=True)] = Field(
        ge=1e-6, le=1e3, description="the error that costs nothing"
    )
    gamma: Annotated[float, SearchRange(1e-3, 1.0, log=True)] = Field(
        ge=1e-9, le=1e6, description="the kernel's inverse width"
    )


def fit_estimator(x: np.ndarray, y: np.ndarray, params: SvrParams, _seed: int) -> GaussianExpansion:
    """Fit the SVR to the features `x` and the labels `y`, with `params`."""
    x, y, weights = merge_duplicates(x, y)
    if len(x) > MAX_ROWS:
        raise UserError(
            f"the Gaussian SVR's memory grows as the square of its {len(x):,} distinct rows, and "
            f"the limit is {MAX_ROWS:,} (2 GB a core); lower max_rows"
        )
    # One matrix product gives the kernel many times faster than libsvm's own loop.
    model = SVR(
        kernel="precomputed",
        C=params.C,
        epsilon=params.epsilon,
        tol=_TOLERANCE,
        max_iter=max(_MAX_STEPS_PER_SAMPLE * len(x), 100_000),
    )
    model.fit(compute_gaussian_kernel(x, x, params.gamma), y, weights)
    return GaussianExpansion(
        x[model.support_].astype(np.float32),
        model.dual_coef_[0],
        np.asarray(params.gamma),
        model.intercept_[0],
    )


def get_default_hyperparameters(is_favourable: bool, target: str, features: str) -> Defaults:
    """Return the defaults for `is_favourable`, `target` and `features`."""
    key = is_favourable, target, features
    return _get_study_defaults(*key) | _TUNED_DEFAULTS.get(key, {})


ALGORITHM = EstimatorAlgorithm(
    summary="support vector regression, Gaussian kernel",
    params_class=SvrParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=get_default_hyperparameters,
    best_features={"h11": "matrix", "h21": "pca"},
    n_iter=50,
    large_dataset_max_rows=MAX_ROWS * 3 // 4,
)
