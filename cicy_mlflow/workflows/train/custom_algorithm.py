"""A user's own model, as an algorithm like the built-in ones."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, create_model

from cicy_mlflow.algorithms import list_algorithm_names, load_algorithm
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.errors import UserError, wrap_user_code_errors
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.training.base import Algorithm
from cicy_mlflow.training.code_digest import summarize_code
from cicy_mlflow.training.custom_params import get_captured_settings
from cicy_mlflow.workflows.train.model_file import run_model_file

type Features = Callable[..., Any] | str


def resolve_algorithm(
    model: Any,
    name: str | None = None,
    space: Mapping[str, Any] | None = None,
    features: Features | None = None,
) -> Algorithm:
    """Return the algorithm for `model`, to be registered as `name`.

    `model` is a built-in algorithm's name, an object with `fit` and `predict`, a Keras model, a
    function that builds one, or the path of a file that defines one of these. `space` has search
    ranges for its settings. `features` is a function of a matrix, or the name of a feature set.
    """
    if isinstance(model, str | Path) and str(model).lower().endswith(".py"):
        return _load_algorithm_file(Path(model).expanduser().absolute(), name, space, features)
    if not isinstance(space or {}, Mapping):
        raise UserError(f"space must be a dict from parameter names to ranges, not {space!r:.60}")
    if not (features is None or isinstance(features, str) or callable(features)):
        raise UserError(
            f"features must be a function or a feature set's name, not {features!r:.60}"
        )
    algorithm = _create_algorithm(model, space or {})
    if features is not None:
        algorithm = _set_features(algorithm, features)
    if isinstance(model, str) and name is None:
        if features is None:
            return algorithm
        name = f"{algorithm.name}_own"
    name = validate_name(name or _create_default_name(algorithm.name))
    definition = {"model": model, **algorithm.user_code.definition, "features": features}
    digest, source_files = summarize_code(
        algorithm.user_code.code or model, features, space or None
    )
    user_code = replace(
        algorithm.user_code,
        definition=definition | {"name": name, "space": space},
        digest=digest,
        source_files=source_files,
    )
    return replace(algorithm, name=name, user_code=user_code)


def validate_name(name: str) -> str:
    """Return the `name` of a user's model in lower case, or raise a UserError if it is invalid."""
    name = str(name).lower()
    if not re.fullmatch(r"[a-z0-9_]{1,60}", name):
        raise UserError(f"name must be 1 to 60 letters, digits and _, not {name!r}")
    if _is_reserved(name):
        raise UserError(f"name={name} is reserved for a built-in algorithm; choose another name")
    return name


def _is_reserved(name: str) -> bool:
    return name in (*list_algorithm_names(), "all", "none", "auto")


def _create_default_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text.lower(), flags=re.ASCII)[:56]
    return f"{name}_own" if _is_reserved(name) else name


def _create_algorithm(model: Any, space: Mapping[str, Any]) -> Algorithm:
    """The imports are slow, and each kind of model needs only its own."""
    if isinstance(model, str):
        if space:
            raise UserError(f"space is for a model of your own, not {model!r:.60}; pass n_iter")
        return load_algorithm(model)
    layer_class = getattr(sys.modules.get("keras"), "Layer", ())
    if inspect.isclass(model) and (hasattr(model, "fit") or issubclass(model, layer_class)):
        with wrap_user_code_errors(f"creating {model.__name__}()"):
            model = model()
    is_estimator = hasattr(model, "fit") and hasattr(model, "predict")
    if is_estimator and not isinstance(model, layer_class):
        from cicy_mlflow.training.estimators.custom import create_estimator_algorithm

        return create_estimator_algorithm(model, space)
    if callable(model) and not hasattr(model, "state_dict"):
        from cicy_mlflow.training.neural.custom import create_neural_algorithm

        return create_neural_algorithm(model, space)
    raise UserError(
        "the model must be an algorithm's name, an object with fit and predict, a Keras model, or "
        f"a function build(shape, outputs) that returns one, not {model!r:.60}. To score any "
        "other, train it yourself and call log_predictions"
    )


def _load_algorithm_file(
    path: Path, name: str | None, space: Mapping[str, Any] | None, features: Features | None
) -> Algorithm:
    """The file defines `model` or `build`, and may define `name`, `space` and `features`."""
    namespace, source_files = run_model_file(path)
    if ("model" in namespace) == ("build" in namespace):
        raise UserError(
            f"{path} must define just one of `model`, which is an estimator, a Keras model or an "
            "algorithm's name, and `build(shape, outputs)`, which returns a Keras model"
        )
    algorithm = resolve_algorithm(
        namespace.get("model", namespace.get("build")),
        name or namespace.get("name") or _create_default_name(path.stem),
        space or namespace.get("space"),
        features or namespace.get("features"),
    )
    # A module that is imported only inside a function is known only by its text.
    modules = sorted(text for file_name, text in source_files.items() if file_name != path.name)
    digest = summarize_code(algorithm.user_code.digest, *modules).digest
    user_code = replace(algorithm.user_code, digest=digest, source_files=source_files)
    return replace(algorithm, user_code=user_code)


def _set_features(algorithm: Algorithm, features: Features) -> Algorithm:
    """Return `algorithm` with `features` as its default feature set, or as its only one."""
    if algorithm.get_fit_data_spec({}).is_meta_learner:
        raise UserError(f"{algorithm.name} takes its members' outputs, and no other features")
    if isinstance(features, str):
        parsed = parse_params(algorithm.params_class.model_fields, {"features": features})
        return replace(algorithm, default_features=parsed.get("features", ""))
    field: Any = (Literal["own"], Field(description="your own function"))
    settings = get_captured_settings(features) | getattr(features, "keywords", {})
    settings = {f"features__{name}": value for name, value in settings.items()}
    fixed_params = {**algorithm.user_code.fixed_params, **settings}
    return replace(
        algorithm,
        params_class=create_model(
            "CustomFeatureParams", __base__=algorithm.params_class, features=field
        ),
        default_features="own",
        custom_features=CustomFeatures.from_function(features),
        user_code=replace(algorithm.user_code, fixed_params=fixed_params),
    )
