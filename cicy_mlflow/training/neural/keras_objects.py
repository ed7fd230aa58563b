"""Inspecting and copying a user's Keras model, whose parts may not be Keras's own."""

import copy
import inspect
import warnings
from collections.abc import Callable
from typing import Any

from cicy_mlflow.models.neural.backend import keras, list_layers
from cicy_mlflow.runtime.console import logger


def needs_code(model: keras.Layer) -> bool:
    """Return whether Keras cannot load `model` in safe mode, in a process without its code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            config = keras.saving.serialize_keras_object(model)
        if _find_custom_objects(config):
            return True
        keras.saving.deserialize_keras_object(config, safe_mode=True)
    except Exception:  # Keras raises many types for what it cannot store
        return True
    return False


def create_build_function(model: keras.Layer) -> Callable[[tuple, int], keras.Layer]:
    """Return a function that builds copies of `model`, with its present weights if it has any.

    The function is pickled with a model that needs code, so it refers to nothing of this package.
    """
    custom_objects = _collect_custom_objects(model)
    weights = model.get_weights() if model.built else []
    try:
        config = keras.saving.serialize_keras_object(model)
        _remove_rejected_arguments(config, custom_objects)
        with keras.saving.custom_object_scope(custom_objects):
            keras.saving.deserialize_keras_object(copy.deepcopy(config))
        original = None
    except Exception:  # Keras raises many types for what it cannot rebuild
        logger.warning(
            "Keras cannot copy your model from its config, so the model itself is trained, and may "
            "not be saved. A function build(shape, outputs) has neither limit."
        )
        config, original = None, model

    def build(shape: tuple, outputs: int) -> keras.Layer:
        network = original
        if network is None:
            with keras.saving.custom_object_scope(custom_objects):
                network = keras.saving.deserialize_keras_object(copy.deepcopy(config))
        if weights:
            network.set_weights(weights)
        return network

    return build


def _remove_rejected_arguments(config: Any, custom_objects: dict[str, Any]) -> None:
    """Keras adds these arguments to each config, even if the class's `__init__` lacks them."""
    if isinstance(config, dict):
        if isinstance(cls := custom_objects.get(str(config.get("registered_name"))), type):
            spec = inspect.getfullargspec(cls.__init__)  # type: ignore[misc]
            for name in () if spec.varkw else {"trainable", "dtype", "name"} - set(spec.args):
                config["config"].pop(name, None)
        config = list(config.values())
    for item in config if isinstance(config, list | tuple) else ():
        _remove_rejected_arguments(item, custom_objects)


def _collect_custom_objects(model: keras.Layer) -> dict[str, Any]:
    """Return the user's classes and functions in `model`, by the names that its config will use."""
    custom_objects: dict[str, Any] = {}
    for layer in list_layers(model):
        for value in (layer, *vars(layer).values()):
            definition = value if inspect.isfunction(value) else type(value)
            is_stored = inspect.isfunction(value) or hasattr(value, "get_config")
            is_wrapper = hasattr(value, "__wrapped__")  # as Keras puts around `build`
            if is_stored and not is_wrapper and _get_package(definition.__module__) != "keras":
                if definition.__name__ == "<lambda>":  # Keras would store it without its globals
                    definition.__name__ = f"lambda_{len(custom_objects)}"
                custom_objects[keras.saving.get_registered_name(definition)] = definition
    return custom_objects


def _find_custom_objects(config: Any) -> set[str]:
    """Return the names in the serialized `config` that belong neither to Keras nor to us."""
    if isinstance(config, list | tuple):
        return set().union(*map(_find_custom_objects, config))
    if not isinstance(config, dict):
        return set()
    names = _find_custom_objects(list(config.values()))
    package = _get_package(config.get("module"))
    if config.get("class_name") == "function":
        function_name = str(config["config"])
        is_keras = hasattr(keras.activations, function_name) or package == "keras"
        return names if is_keras else {function_name}
    is_custom = "module" in config and package not in ("keras", "cicy_mlflow")
    return names | {config["class_name"]} if is_custom else names


def _get_package(module_name: object) -> str:
    return str(module_name).partition(".")[0]
