"""A user's object with `fit` and `predict`, as a shallow algorithm."""

import copy
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from cicy_mlflow.config.base import Config
from cicy_mlflow.errors import wrap_user_code_errors
from cicy_mlflow.models.estimators.custom_estimator import CustomEstimator
from cicy_mlflow.training.base import UserCode
from cicy_mlflow.training.custom_params import (
    CustomParams,
    get_captured_settings,
    get_keyword_defaults,
)
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.params import FeatureSetParams

CUSTOM_ESTIMATOR_MAX_ROWS = 20_000
_SEARCH_ITERATIONS = 20


def create_estimator_algorithm(estimator: Any, space: Mapping[str, Any]) -> EstimatorAlgorithm:
    """Return an algorithm that fits copies of `estimator`, and searches the ranges in `space`."""
    with wrap_user_code_errors("your estimator"):
        estimator = copy_estimator(estimator)
        settings = _get_settings(estimator)
        description = re.sub(r" object at 0x\w+", "", " ".join(repr(estimator).split()))
    custom_params = CustomParams.from_settings(FeatureSetParams, settings, space)
    user_code = UserCode(
        definition={"model": estimator},
        code=_list_code(estimator, settings),
        fixed_params={} if settings else get_captured_settings(estimator),
        base_params=custom_params.rename_settings(_get_class_defaults(estimator)),
    )
    return EstimatorAlgorithm(
        summary=f"your `{description.replace('`', ''):.300}`",
        name=type(estimator).__name__.lower(),
        params_class=custom_params.params_class,
        fit_estimator=partial(_fit_copy, estimator, custom_params),
        get_default_hyperparameters=lambda *_: custom_params.defaults,
        best_features={"h11": "matrix", "h21": "matrix"},
        n_iter=_SEARCH_ITERATIONS if space else 0,
        is_classifier=_is_classifier(estimator),
        large_dataset_max_rows=CUSTOM_ESTIMATOR_MAX_ROWS,
        user_code=user_code,
    )


def copy_estimator(estimator: Any) -> Any:
    """Return a copy of `estimator` to fit. Only attributes that cannot be copied are shared."""
    for copy_function in (clone, copy.deepcopy):
        with suppress(Exception):
            return copy_function(estimator)
    duplicate = object.__new__(type(estimator))
    for name, value in vars(estimator).items():
        with suppress(Exception):  # such as a lock or a connection
            value = copy.deepcopy(value)
        vars(duplicate)[name] = value
    return duplicate


def _is_classifier(estimator: Any) -> bool:
    """scikit-learn's test raises for an object that is not one of its estimators."""
    has_tag = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    return has_tag or hasattr(estimator, "predict_proba")


def _get_settings(estimator: Any) -> dict[str, Any]:
    """Return what `set_params` can set on `estimator`, except the estimators nested in it."""
    if not (hasattr(estimator, "get_params") and hasattr(estimator, "set_params")):
        return {}
    return {name: value for name, value in estimator.get_params().items() if not _is_nested(value)}


def _list_code(estimator: Any, settings: dict[str, Any]) -> list[Any]:
    """Return what determines the fit of `estimator`, beyond its plain `settings`."""
    if not settings:
        return [estimator]
    nested = [value for value in estimator.get_params().values() if hasattr(value, "get_params")]
    functions = list(filter(callable, settings.values()))
    code = [*map(type, [estimator, *nested]), *functions]
    attributes = getattr(estimator, "__dict__", {}).items()
    return [*code, {name: value for name, value in attributes if name not in settings}]


def _is_nested(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_nested, value))
    return hasattr(value, "get_params")


def _get_class_defaults(estimator: Any) -> dict[str, Any]:
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    parts = {f"{name}__": part for name, part in params.items() if hasattr(part, "get_params")}
    return {
        prefix + name: default
        for prefix, part in ({"": estimator} | parts).items()
        for name, default in get_keyword_defaults(type(part)).items()
    }


def _fit_copy(
    estimator: Any,
    custom_params: CustomParams,
    x: np.ndarray,
    y: np.ndarray,
    params: Config,
    seed: int,
) -> CustomEstimator:
    with wrap_user_code_errors("your estimator"):
        model = copy_estimator(estimator)
        current_settings = _get_settings(model)
        changes = {
            name: seed if name.endswith("random_state") and value is None else value
            for name, value in custom_params.get_settings(params).items()
        }
        if changes := {k: v for k, v in changes.items() if v is not current_settings[k]}:
            model.set_params(**changes)
        labels = None
        try:
            model.fit(x, y)
        except ValueError:
            if y.dtype.kind == "f" or not _is_classifier(model):
                raise
            labels, codes = np.unique(y, return_inverse=True)  # as XGBoost requires
            model.fit(x, codes)
    fitted = CustomEstimator(model, labels)
    fitted.predict(x[:2])
    return fitted
