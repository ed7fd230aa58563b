"""Inception with the engineered features as side inputs.

With no `members` the whole network trains jointly. Otherwise those registered models stay
frozen, and small dense layers learn a correction from their outputs and the features.
"""

import numpy as np
from pydantic import Field

from cicy_mlflow.algorithms import inception
from cicy_mlflow.config.param_specs import LayerSizes
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.models.neural.collators import get_named_input
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    OUTPUT_LAYER,
    Tensor,
    add_output_layer,
    create_matrix_input,
    list_classes,
    standardize_input,
)


class InceptionAuxParams(inception.InceptionParams):
    """The parameters of Inception with side inputs."""

    side_units: LayerSizes = Field(description="units in each side layer")


def build_model(context: FitContext, params: InceptionAuxParams) -> keras.Model:
    """Return the untrained network for `context`, with the layers of `params`."""
    engineered, side = _create_standardized_input("engineered", context)
    if not context.member_columns:
        matrix = create_matrix_input(context)
        features = keras.layers.Concatenate()(
            [inception.build_trunk(matrix, params), _add_dense_layers(side, params)]
        )
        return keras.Model([matrix, engineered], add_output_layer(features, context, params))
    if params.transform != "none":
        raise UserError(f"transform={params.transform} cannot be used with members; expected none")
    members, outputs = _create_standardized_input("members", context)
    x = _add_dense_layers(keras.layers.Concatenate()([outputs, side]), params)
    if any(list_classes(context, params)):
        return keras.Model([members, engineered], add_output_layer(x, context, params))
    correction = keras.layers.Dense(
        len(context.targets.columns), kernel_initializer="zeros", name=OUTPUT_LAYER
    )
    x = _average_members(members, context) + correction(x)
    if params.head == "relu":
        x = keras.layers.ReLU()(x)
    return keras.Model([members, engineered], x)


def _create_standardized_input(name: str, context: FitContext) -> tuple[Tensor, Tensor]:
    sample = get_named_input(name, context.train.inputs.select_samples(slice(1)))
    tensor = keras.Input(sample.shape[1:], name=name)
    return tensor, standardize_input(tensor, name, context)


def _add_dense_layers(x: Tensor, params: InceptionAuxParams) -> Tensor:
    for units in params.side_units:
        x = keras.layers.Dense(units, activation="relu")(x)
    return x


def _average_members(members: Tensor, context: FitContext) -> Tensor:
    """Return the mean of the `members` that predict each target, or else its training mean."""
    is_same_target = np.equal.outer(context.member_columns, context.targets.columns)
    counts = is_same_target.sum(axis=0)
    layer = keras.layers.Dense(len(context.targets.columns), trainable=False)
    average = layer(members)
    layer.set_weights(
        [is_same_target / counts.clip(1), context.train.labels.mean(axis=0) * (counts == 0)]
    )
    return average


def get_defaults(recipe: str, profile: DatasetProfile) -> Defaults:
    """Return the defaults of `recipe` for `profile`."""
    defaults = inception.get_defaults(recipe, profile) | {"side_units": (64, 64)}
    if profile.has_members and recipe == "fast":
        defaults |= {"epochs": 20, "learning_rate": 3e-4, "settle": 0.0, "loss_sampling": 0.0}
    return defaults


ALGORITHM = NeuralAlgorithm(
    summary="Inception with engineered side inputs",
    params_class=InceptionAuxParams,
    build_model=build_model,
    get_defaults=get_defaults,
    large_dataset_steps=inception.ALGORITHM.large_dataset_steps,
    default_members="none",
)
