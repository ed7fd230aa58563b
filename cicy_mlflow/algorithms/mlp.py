"""A small perceptron on any feature set."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from cicy_mlflow.config.param_specs import LayerSizes, SearchRange
from cicy_mlflow.errors import DivergedError
from cicy_mlflow.models.estimators.array_estimators import Perceptron
from cicy_mlflow.training.base import Defaults
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.params import EstimatorParams


class MlpParams(EstimatorParams):
    """The hyperparameters of the perceptron."""

    units: LayerSizes = Field(description="units in each hidden layer")
    bottleneck: int = Field(ge=0, le=2048, description="units in an extra middle layer; 0 for none")
    solver: Literal["lbfgs", "sgd", "adam"] = Field(description="the optimizer")
    scaling: Literal["max", "standard", "none"] = Field(description="how the features are scaled")
    alpha: Annotated[float, SearchRange(1e-3, 10.0, log=True)] = Field(
        ge=1e-9, le=1e3, description="the L2 penalty"
    )
    learning_rate: float = Field(ge=1e-7, le=1, description="the learning rate of sgd and adam")
    max_iter: int = Field(ge=1, le=100_000, description="epochs, or steps of lbfgs")


def fit_estimator(x: np.ndarray, y: np.ndarray, params: MlpParams, seed: int) -> Perceptron:
    """Fit the perceptron to the features `x` and the labels `y`, with `params` and `seed`."""
    shift, scale = np.zeros(x.shape[1]), np.ones(x.shape[1])
    if params.scaling == "standard":
        scaler = StandardScaler().fit(x)
        shift, scale = scaler.mean_, scaler.scale_
    elif params.scaling == "max":
        scale = MaxAbsScaler().fit(x).scale_
    label_mean, label_std = y.mean(), max(y.std(), 1)
    hidden = list(params.units)
    if params.bottleneck:
        hidden.insert((len(hidden) + 1) // 2, params.bottleneck)
    model = MLPRegressor(
        hidden_layer_sizes=hidden,
        solver=params.solver,
        alpha=params.alpha,
        learning_rate_init=params.learning_rate,
        max_iter=params.max_iter,
        tol=0,
        random_state=seed,
    )
    try:
        model.fit(np.float32((x - shift) / scale), np.float32((y - label_mean) / label_std))
    except ValueError as error:  # scikit-learn raises it for weights that overflowed
        raise DivergedError(
            f"training diverged with scaling={params.scaling} and "
            f"learning_rate={params.learning_rate:g}; scale the input, or lower the rate"
        ) from error
    # Fold both scalings into the outer layers.
    weights, biases = (
        [a.astype(np.float64) for a in part] for part in (model.coefs_, model.intercepts_)
    )
    weights[0] = weights[0] / scale[:, None]
    biases[0] = biases[0] - shift @ weights[0]
    weights[-1], biases[-1] = weights[-1] * label_std, biases[-1] * label_std + label_mean
    widths = np.array([x.shape[1], *hidden, 1])
    return Perceptron(widths, np.concatenate(weights, axis=None), np.concatenate(biases))


def get_default_hyperparameters(_is_favourable: bool, _target: str, _features: str) -> Defaults:
    """Return the defaults, which are the same for every dataset, target and feature set."""
    return {
        "units": (128, 64),
        "bottleneck": 0,
        "solver": "adam",
        "scaling": "max",
        "alpha": 0.03,
        "learning_rate": 2e-3,
        "max_iter": 100,
    }


ALGORITHM = EstimatorAlgorithm(
    summary="a small perceptron",
    params_class=MlpParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=get_default_hyperparameters,
    best_features={"h11": "matrix", "h21": "matrix"},
    n_iter=0,
    large_dataset_max_rows=50_000,
)
