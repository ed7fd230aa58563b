"""The study's sequential convolutional network."""

from typing import Literal

from pydantic import Field

from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    add_convolutions,
    add_output_layer,
    create_matrix_input,
)
from cicy_mlflow.training.neural.params import SharedConvolutionParams


class ConvnetParams(SharedConvolutionParams):
    """The parameters of the convolutional network."""

    kernel_size: int = Field(ge=2, le=32, description="the side of each kernel")
    padding: Literal["same", "valid"] = Field(
        description="valid shrinks the feature map in each layer"
    )


def build_model(context: FitContext, params: ConvnetParams) -> keras.Model:
    """Return the untrained network for `context`, with the layers of `params`."""
    matrix = create_matrix_input(context)
    x = add_convolutions(matrix, [(params.kernel_size,) * 2], params, params.padding)
    return keras.Model(matrix, add_output_layer(x, context, params))


def get_defaults(recipe: str, profile: DatasetProfile) -> Defaults:
    """Return the defaults of `recipe` for `profile`."""
    architecture: Defaults = {"filters": (180, 100, 40, 20), "kernel_size": 5}
    if profile.targets.name == "h21":
        architecture = {"filters": (250, 150, 100, 50), "kernel_size": 6}
    architecture |= {"padding": "same", "shared_weights": False}
    if recipe == "paper":
        return architecture | {
            "dropout": 0.4 if profile.is_favourable else 0.2,
            "l1": 1e-5,
            "l2": 1e-5,
        }
    fast = {"dropout": 0.0, "l1": 1e-5, "l2": 0.0, "epochs": 10, "settle": 0.3}
    if profile.is_h11 and not profile.is_large:
        fast |= {"loss_sampling": 0.7, "epochs": 8, "settle": 0.5}
    return architecture | fast | {"huber_width": 2.0 if profile.is_h11 else 1.0}


ALGORITHM = NeuralAlgorithm(
    summary="the study's sequential convolutional network",
    params_class=ConvnetParams,
    build_model=build_model,
    get_defaults=get_defaults,
    large_dataset_steps=2500,
)
