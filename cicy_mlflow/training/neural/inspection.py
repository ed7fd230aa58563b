"""Finding a network's output layer, and the activations that it receives."""

from typing import Any

import numpy as np

from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.neural.backend import keras, list_layers
from cicy_mlflow.models.neural.regressor import KerasRegressor
from cicy_mlflow.training.neural.blocks import OUTPUT_LAYER

_BATCH_SIZE = 128


def find_output_layer(model: keras.Model) -> keras.Layer:
    """Return the layer of `model` that makes its outputs: ours by name, or a user's last one."""
    layers = list(filter(get_own_weights, list_layers(model)))
    return next((layer for layer in layers if layer.name == OUTPUT_LAYER), layers[-1])


def get_own_weights(layer: keras.Layer) -> list[keras.Variable]:
    """Return the weights of `layer` that belong to no layer nested in it."""
    nested_ids = {id(weight) for child in list_layers(layer)[1:] for weight in child.weights}
    return [weight for weight in layer.weights if id(weight) not in nested_ids]


def compute_last_hidden_layer(regressor: KerasRegressor, inputs: ModelInputs) -> np.ndarray:
    """Return what the output layer of `regressor` receives for each of `inputs`, as a vector.

    The call is recorded, since a layer inside a user's subclass is in no graph that could be cut.
    """
    layer = find_output_layer(regressor.model)
    call_layer = layer.call
    recorded = []

    def record_call(x: Any, *arguments: Any, **options: Any) -> Any:
        recorded.append(x)
        return call_layer(x, *arguments, **options)

    activations = []
    layer.call = record_call
    try:
        for start in range(0, len(inputs), _BATCH_SIZE):
            samples = inputs.select_samples(slice(start, start + _BATCH_SIZE))
            regressor.model(regressor.encode_inputs(samples))
            activations.append(np.reshape(recorded.pop(), (len(samples), -1)))
    finally:
        layer.call = call_layer
    return np.concatenate(activations)
