"""Erbin and Finotello's Inception network: convolutions along whole rows and whole columns."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from cicy_mlflow.config.param_specs import AllowedValues, parse_list
from cicy_mlflow.geometry.batch import Shape
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    Tensor,
    add_convolutions,
    add_output_layer,
    create_matrix_input,
)
from cicy_mlflow.training.neural.params import SharedConvolutionParams

_H11_EPOCHS = 8
_H11_DEFAULTS = {
    "learning_rate": 6e-3,
    "loss_sampling": 0.7,
    "huber_width": 0.7,
    "settle": 0.5,
    "l1": 4e-5,
}
# The free weights would memorize h21, so they have a smaller scale and a larger penalty.
_H21_DEFAULTS = {
    "epochs": 50,
    "learning_rate": 2e-3,
    "loss_sampling": 0.5,
    "huber_width": 0.5,
    "settle": 0.75,
    "l1": 8e-5,
    "free_kernel_scale": 0.06,
    "free_output_scale": 0.06,
}
_REFERENCE_SAMPLE_COUNT = 6300
_SIDE_PATTERN = r"([1-9]|[1-5]\d|6[0-4])"
_KERNEL_PATTERN = rf"(?i)^(rows|columns|{_SIDE_PATTERN}x{_SIDE_PATTERN})$"


class InceptionParams(SharedConvolutionParams):
    """The parameters of the Inception network."""

    kernels: Annotated[
        tuple[Annotated[str, StringConstraints(pattern=_KERNEL_PATTERN, to_lower=True)], ...],
        BeforeValidator(parse_list),
        AllowedValues("1 to 4 of rows, columns and shapes from 1x1 to 64x64, joined by commas"),
    ] = Field(
        ("columns", "rows"),
        min_length=1,
        max_length=4,
        description="each layer's parallel kernels; rows spans a whole row",
    )


def build_trunk(matrix: Tensor, params: InceptionParams) -> Tensor:
    """Return the flattened features of `matrix`, after the convolutions of `params`."""
    shapes = [_parse_kernel_shape(kernel, matrix.shape[1:]) for kernel in params.kernels]
    return add_convolutions(matrix, shapes, params)


def _parse_kernel_shape(kernel: str, padded_shape: Shape) -> Shape:
    row_count, column_count = padded_shape
    text = {"rows": f"1x{column_count}", "columns": f"{row_count}x1"}.get(kernel, kernel)
    height, width = map(int, text.split("x"))
    return height, width


def build_model(context: FitContext, params: InceptionParams) -> keras.Model:
    """Return the untrained network for `context`, with the layers of `params`."""
    matrix = create_matrix_input(context)
    return keras.Model(matrix, add_output_layer(build_trunk(matrix, params), context, params))


def get_defaults(recipe: str, profile: DatasetProfile) -> Defaults:
    """Return the defaults of `recipe` for `profile`."""
    is_small_network = recipe == "fast" or profile.is_h11 or profile.is_large
    defaults: Defaults = {"filters": (32, 64, 32) if is_small_network else (128, 128, 32)}
    if recipe == "paper":
        return defaults | {"dropout": 0.2, "l1": 1e-4, "l2": 1e-4, "shared_weights": False}
    defaults |= {"dropout": 0.0, "l2": 0.0, "shared_weights": not profile.is_large}
    if profile.is_large:  # there are too many samples to overfit
        defaults |= {"l1": 0.0, "weight_decay": 0.1, "settle": 0.2}
        return defaults | {"epochs": 15, "huber_width": 0.7 if profile.is_h11 else 1.0}
    if profile.is_h11:
        # Fewer samples need more epochs to reach enough steps.
        epochs = round(_H11_EPOCHS * max(1, _REFERENCE_SAMPLE_COUNT / profile.sample_count))
        return defaults | _H11_DEFAULTS | {"epochs": min(epochs, 40)}
    return defaults | _H21_DEFAULTS


ALGORITHM = NeuralAlgorithm(
    summary="the study's Inception network",
    params_class=InceptionParams,
    build_model=build_model,
    get_defaults=get_defaults,
    large_dataset_steps=7000,
)
