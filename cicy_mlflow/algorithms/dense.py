"""The fully connected network of Bull, He, Jejjala and Mishra (arXiv:1806.03121)."""

from pydantic import Field

from cicy_mlflow.config.param_specs import LayerSizes
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.models.neural.collators import FEATURE_INPUT
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    add_batch_norm,
    add_output_layer,
    create_main_input,
    standardize_input,
)
from cicy_mlflow.training.neural.params import Dropout, NeuralParams


class DenseParams(NeuralParams):
    """The parameters of the fully connected network."""

    units: LayerSizes = Field(description="units in each layer")
    dropout: Dropout


def build_model(context: FitContext, params: DenseParams) -> keras.Model:
    """Return the untrained network for `context`, with the layers of `params`."""
    model_input = create_main_input(context)
    x = keras.layers.Flatten()(model_input)
    if context.feature_map:
        x = standardize_input(x, FEATURE_INPUT, context)
    for units in params.units:
        x = add_batch_norm(keras.layers.Dense(units, activation="relu")(x), params)
        x = keras.layers.Dropout(params.dropout)(x)
    return keras.Model(model_input, add_output_layer(x, context, params))


def get_defaults(recipe: str, _profile: DatasetProfile) -> Defaults:
    """Return the defaults of `recipe`."""
    units = {"units": (876, 461, 437, 929, 404)}
    if recipe == "paper":  # the study did not stop this one early
        return units | {"dropout": 0.2072, "patience": 2000}
    return units | {
        "dropout": 0.1,
        "epochs": 40,
        "batch_size": 128,
        "optimizer": "adam",
        "huber_width": 0.3,
        "settle": 0.15,
    }


ALGORITHM = NeuralAlgorithm(
    summary="Bull et al.'s fully connected network",
    params_class=DenseParams,
    build_model=build_model,
    get_defaults=get_defaults,
    large_dataset_steps=40_000,
    takes_features=True,
)
