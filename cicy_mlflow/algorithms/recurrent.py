"""An LSTM over the rows, alone or after convolutions as in arXiv:2405.17406."""

from typing import Literal

from pydantic import Field

from cicy_mlflow.config.param_specs import LayerSizes
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    add_convolutions,
    add_output_layer,
    create_matrix_input,
)
from cicy_mlflow.training.neural.params import ConvolutionParams


class RecurrentParams(ConvolutionParams):
    """The parameters of the recurrent network."""

    architecture: Literal["lstm", "hybrid"] = Field(description="hybrid puts convolutions first")
    units: LayerSizes = Field(description="units in each LSTM")


def build_model(context: FitContext, params: RecurrentParams) -> keras.Model:
    """Return the untrained network for `context`, with the layers of `params`."""
    x = matrix = create_matrix_input(context)
    if params.architecture == "hybrid":
        row_count, column_count = context.padded_shape
        x = add_convolutions(matrix, [(row_count, 1), (1, column_count)], params)
        x = keras.layers.Reshape((row_count, -1))(x)
    for units in params.units:
        x = keras.layers.LSTM(units, return_sequences=True, unroll=True)(x)
    return keras.Model(matrix, add_output_layer(keras.layers.Flatten()(x), context, params))


def get_defaults(recipe: str, _profile: DatasetProfile) -> Defaults:
    """Return the defaults of `recipe`."""
    architecture = {"architecture": "lstm", "units": (64, 64), "filters": (16, 16)}
    fast = {"epochs": 30, "learning_rate": 6e-3, "weight_decay": 0.1, "huber_width": 0.5}
    return (
        architecture | {"dropout": 0.0, "l1": 1e-5, "l2": 0.0} | (fast if recipe == "fast" else {})
    )


ALGORITHM = NeuralAlgorithm(
    summary="an LSTM over the rows, or convolutions and an LSTM",
    params_class=RecurrentParams,
    build_model=build_model,
    get_defaults=get_defaults,
    large_dataset_steps=30_000,
)
