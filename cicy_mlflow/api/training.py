"""Training from Python, with the split, the scoring and the registry that the commands use."""

from collections.abc import Mapping
from typing import Any

from cicy_mlflow.training.base import Algorithm
from cicy_mlflow.workflows.experiments import sweep
from cicy_mlflow.workflows.experiments.learning_curve import run_learning_curve
from cicy_mlflow.workflows.experiments.sweep import SweepResult
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from cicy_mlflow.workflows.train.run import RunResult, train_model


def train(
    model: Any, name: str | None = None, space: Mapping[str, Any] | None = None, **settings: Any
) -> RunResult:
    """Train, score and register a model, and return its `run_id`, `metrics` and `model_uri`.

    `model` is an algorithm's name, an object with `fit` and `predict`, a Keras model, a function
    `build(shape, outputs)` that returns one, or the path of a file that defines one of these.
    `name` is what your own model is registered as. `space` maps its parameters to lists of choices
    or to ranges. `features` may be your own function of a matrix. The other `settings` are those of
    `cicy train`, and your model's own.
    Inside your own active run, this is a child run.

    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> run = train(KNeighborsRegressor(), name="knn", features="engineered")
    >>> run.model_uri.startswith("models:/cicy-knn-original-h11/")
    True
    """
    return train_model(*_resolve_arguments(model, name, space, settings))


def learning_curve(
    model: Any, name: str | None = None, space: Mapping[str, Any] | None = None, **settings: Any
) -> RunResult:
    """Train `model` once for each of `fractions`, as child runs under one figure.

    `name`, `space` and the other `settings` are those of `train`.

    >>> "curve_test_accuracy_h11" in learning_curve("linear", fractions=[0.1]).metrics
    True
    """
    return run_learning_curve(*_resolve_arguments(model, name, space, settings))


def run_sweep(
    model: Any,
    grid: Mapping[str, Any] | str | None = None,
    name: str | None = None,
    space: Mapping[str, Any] | None = None,
    **settings: Any,
) -> SweepResult:
    """Train `model` for each combination of the values in `grid`; return a `run_id` and a `table`.

    The `settings` `seeds` and `repeats` give each cell several seeds of the weights and of the
    split. Finished runs are reused. `name`, `space` and the other `settings` are those of `train`.

    >>> result = run_sweep("linear", {"features": ["num_cp"]}, n_iter=0)
    >>> result.table[["features", "runs"]].to_dict("records")
    [{'features': 'num_cp', 'runs': 1}]
    """
    return sweep.run_sweep(*_resolve_arguments(model, name, space, settings | {"grid": grid}))


def _resolve_arguments(
    model: Any, name: str | None, space: Mapping[str, Any] | None, settings: dict[str, Any]
) -> tuple[Algorithm, dict[str, Any]]:
    keys = [key for key, value in settings.items() if key.lower() == "features" and callable(value)]
    features = settings.pop(keys[-1]) if keys else None
    return resolve_algorithm(model, name, space, features), settings
