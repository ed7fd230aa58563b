"""A user's Keras model, or a function that builds one, as a neural algorithm."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from cicy_mlflow.errors import UserError, wrap_user_code_errors
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.models.neural.custom_network import CustomNetwork, merge_outputs
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext, UserCode
from cicy_mlflow.training.custom_params import (
    CustomParams,
    get_captured_settings,
    get_keyword_defaults,
    get_param_name,
)
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    Tensor,
    compute_unit_statistics,
    create_main_input,
    list_classes,
)
from cicy_mlflow.training.neural.inspection import find_output_layer
from cicy_mlflow.training.neural.keras_objects import create_build_function, needs_code
from cicy_mlflow.training.neural.params import NeuralParams

_MIN_PROBABILITY = 1e-9
_PROBE_BIAS = 1e4
_MIN_BOUNDED_RANGE = 0.99
_MAX_BOUNDED_RANGE = 2.01
_SEARCH_ITERATIONS = 10


def create_neural_algorithm(build: Any, space: Mapping[str, Any]) -> NeuralAlgorithm:
    """Return an algorithm that trains the model of `build(shape, outputs)`, or copies of a model.

    The function's keyword arguments become parameters, and `space` has ranges for them.
    """
    function = build.func if isinstance(build, partial) else build
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    if isinstance(build, keras.Layer):
        function = build = create_build_function(build)
    parameter_names = list(inspect.signature(build).parameters)
    defaults = get_keyword_defaults(build)
    for parameter in list(inspect.signature(build).parameters.values())[2:]:
        if parameter.name not in defaults and not str(parameter).startswith("*"):
            raise UserError(f"give the argument {parameter.name} of {name} a default value")
    settings = {k: v for k, v in defaults.items() if k not in parameter_names[:2]}
    custom_params = CustomParams.from_settings(NeuralParams, settings, space)
    builder = _NetworkBuilder(build, custom_params)
    user_code = UserCode(
        definition={"model": build},
        code=(function, getattr(build, "args", ())),
        fixed_params=get_captured_settings(function),
        base_params=custom_params.rename_settings(get_keyword_defaults(function)),
    )
    return NeuralAlgorithm(
        summary="your own network",
        name=name,
        params_class=custom_params.params_class,
        build_model=builder.build_model,
        get_defaults=partial(_get_defaults, custom_params.defaults, bool(space)),
        takes_features=True,
        select_objective=builder.select_objective,
        searched_names=tuple(get_param_name(name, NeuralParams) for name in space),
        user_code=user_code,
    )


def _get_defaults(
    custom_defaults: Defaults, has_space: bool, recipe: str, _profile: DatasetProfile
) -> Defaults:
    """Adam suits any layer, which Muon does not."""
    fast = {"epochs": 30, "optimizer": "adam", "weight_decay": 0.01} if recipe == "fast" else {}
    return custom_defaults | fast | {"n_iter": _SEARCH_ITERATIONS if has_space else 0}


class _NetworkBuilder:
    """Puts the model of `build` between our input and our head, with its `custom_params`."""

    def __init__(self, build: Callable[..., Any], custom_params: CustomParams) -> None:
        self._build = build
        self._custom_params = custom_params

    def select_objective(self, context: FitContext, params: NeuralParams) -> str:
        """Return classification if the model ends in a softmax, for `context` and `params`."""
        x = create_main_input(context)
        with warnings.catch_warnings(action="ignore"):  # about a softmax of one unit
            network = self._bind_arguments(x, len(context.targets), params)()
            outputs = _compute_trial_outputs(network, x)
        is_discrete = all(target.is_discrete for target in context.targets)
        return "classification" if is_discrete and _are_probabilities(outputs) else "regression"

    def build_model(self, context: FitContext, params: NeuralParams) -> keras.Model:
        """Return the untrained network for `context` and `params`."""
        means, stds = compute_unit_statistics(context, params)
        is_classifier = any(list_classes(context, params))
        model_input = create_main_input(context)
        create_network = self._bind_arguments(model_input, len(means), params)
        network = create_network()
        outputs = _compute_trial_outputs(network, model_input)
        _check_output_shape(outputs.shape, len(means), is_classifier)
        x = _reshape_input(model_input, network)
        x = merge_outputs((CustomNetwork(create_network) if needs_code(network) else network)(x))
        if is_classifier:
            x = keras.ops.log(x + _MIN_PROBABILITY) if _are_probabilities(outputs) else x
            x = x[:, : len(means)]  # a model may have units for classes that training lacks
        elif params.head == "relu":
            x = keras.layers.ReLU()(x)
        else:
            low, high = _find_output_range(network, model_input)
            labels = context.train.labels
            if _MIN_BOUNDED_RANGE < high - low < _MAX_BOUNDED_RANGE:  # a sigmoid or a tanh
                labels = np.log1p(labels) if params.transform == "log1p" else labels
                stds = np.ptp(labels, axis=0) / (high - low)
                means = labels.min(axis=0) - low * stds
            elif low >= 0 and high > 1:  # a ReLU, which could not go below an offset
                means, stds = np.zeros_like(means), np.maximum(means, stds)
            x = keras.layers.Rescaling(stds.tolist(), means.tolist())(x)
        return keras.Model(model_input, x)

    def _bind_arguments(
        self, model_input: Tensor, unit_count: int, params: NeuralParams
    ) -> Callable[[], Any]:
        settings = self._custom_params.get_settings(params)
        return partial(self._build, tuple(model_input.shape[1:]), unit_count, **settings)


def _reshape_input(x: Any, network: keras.Layer) -> Any:
    """Return `x` as `network` declares it, which may be with a channel axis or as a vector."""
    shape = getattr(network, "input_shape", None) if network.built else None
    if isinstance(shape, tuple) and len(shape) != len(x.shape) and None not in shape[1:]:
        return keras.layers.Reshape(shape[1:])(x)
    return x


def _compute_trial_outputs(network: Any, model_input: Tensor) -> np.ndarray:
    if not isinstance(network, keras.Layer):
        raise UserError(f"your build function must return a keras.Model, not {network!r:.60}")
    x = np.random.default_rng(0).integers(2, size=(2, *model_input.shape[1:])).astype(np.float32)
    with wrap_user_code_errors(f"your network, on inputs of the shape {x.shape[1:]},"):
        return np.asarray(merge_outputs(network(_reshape_input(keras.ops.array(x), network))))


def _check_output_shape(shape: tuple[int, ...], unit_count: int, is_classifier: bool) -> None:
    width = shape[-1]
    if len(shape) != 2 or width < unit_count or (width > unit_count and not is_classifier):
        unit_name = "class" if is_classifier else "target; for logits, set objective=classification"
        raise UserError(
            f"your network's output shape must be (batch, {unit_count}), not {(None, *shape[1:])}: "
            f"a unit for each {unit_name}"
        )


def _are_probabilities(outputs: np.ndarray) -> bool:
    return outputs.ndim == 2 and bool((outputs >= 0).all()) and np.allclose(outputs.sum(axis=1), 1)


def _find_output_range(network: keras.Layer, model_input: Tensor) -> tuple[float, float]:
    """Return the extremes of the outputs, for a large bias of either sign in the last layer.

    A final activation may be any code, so only its effect can show that the outputs are bounded.
    """
    bias = getattr(find_output_layer(network), "bias", None) if network.weights else None
    if bias is None:
        return -np.inf, np.inf
    initial_value = bias.numpy()
    outputs = []
    for value in (_PROBE_BIAS, -_PROBE_BIAS):
        bias.assign(np.full_like(initial_value, value))
        outputs.append(_compute_trial_outputs(network, model_input))
    bias.assign(initial_value)
    return float(np.min(outputs)), float(np.max(outputs))
