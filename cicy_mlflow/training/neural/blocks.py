"""The building blocks that several architectures share."""

from collections.abc import Sequence

import numpy as np

from cicy_mlflow.errors import UserError
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.models.neural.collators import FEATURE_INPUT, get_named_input
from cicy_mlflow.models.neural.convolution_layers import (
    CellsFirst,
    FlattenCells,
    FourierConv2D,
    ValidCells,
)
from cicy_mlflow.models.neural.regressor import Classes
from cicy_mlflow.training.base import FitContext
from cicy_mlflow.training.neural.params import (
    ConvolutionParams,
    NeuralParams,
    SharedConvolutionParams,
)

type Tensor = keras.KerasTensor

OUTPUT_LAYER = "output"

_MAX_SCALING_SAMPLES = 20_000
_MAX_CLASS_COUNT = 2000
_SIDE_UNITS = 64
_LOGIT_SCALE = 4.0


def create_matrix_input(context: FitContext) -> Tensor:
    """Return the input for the padded matrices of `context`."""
    return keras.Input(context.padded_shape, name="matrix")


def create_main_input(context: FitContext) -> Tensor:
    """Return the input for the features of `context` if it has any, and else for the matrices."""
    if (features := context.train.inputs.features) is None:
        return create_matrix_input(context)
    return keras.Input(features.shape[1:], name=FEATURE_INPUT)


def standardize_input(x: Tensor, name: str, context: FitContext) -> Tensor:
    """Return `x`, standardized by the statistics of the input `name` in the training samples."""
    inputs = context.train.inputs.select_samples(slice(_MAX_SCALING_SAMPLES))
    samples = get_named_input(name, inputs)
    samples = samples.reshape(len(samples), -1)
    scale = 1 / samples.std(axis=0).clip(0.1)
    return keras.layers.Rescaling(scale.tolist(), (-samples.mean(0) * scale).tolist())(x)


def add_side_features(model: keras.Model, context: FitContext, params: NeuralParams) -> keras.Model:
    """Return `model`, plus a correction that dense layers learn from the features of `context`."""
    assert context.train.inputs.features is not None
    slot_axes = model.output_shape[1:-1]  # a network on packs has an output for each slot
    features = keras.Input(
        (*slot_axes, *context.train.inputs.features.shape[1:]), name=FEATURE_INPUT
    )
    feature_count = context.train.inputs.features[0].size
    x = keras.layers.Reshape((*(-1 for _ in slot_axes), feature_count))(features)
    x = standardize_input(x, FEATURE_INPUT, context)
    for _ in range(2):
        x = keras.layers.Dense(_SIDE_UNITS, activation="relu")(x)
    _, stds = compute_unit_statistics(context, params)
    x = keras.layers.Dense(len(stds), kernel_initializer="zeros", name=f"side_{OUTPUT_LAYER}")(x)
    x = keras.layers.Rescaling((stds / _SIDE_UNITS**0.5).tolist())(x)
    return keras.Model([*model.inputs, features], model.output + x)


def add_batch_norm(x: Tensor, params: NeuralParams) -> Tensor:
    """Return `x` after batch normalization with the momentum of `params`."""
    return keras.layers.BatchNormalization(momentum=params.norm_momentum)(x)


def add_convolutions(
    matrix: Tensor,
    kernel_shapes: Sequence[tuple[int, int]],
    params: ConvolutionParams,
    padding: str = "same",
) -> Tensor:
    """Return the flattened features of `matrix` after the layers of `params` and dropout.

    Each layer has a parallel convolution for each of `kernel_shapes`, with `padding` same or
    valid, and then ReLU and batch normalization.
    """
    # With shared weights, the trainer applies the penalties to only a part of each kernel.
    is_shared = isinstance(params, SharedConvolutionParams) and params.shared_weights
    regularizer = None if is_shared else keras.regularizers.L1L2(params.l1, params.l2)
    x = CellsFirst()(matrix)
    for filters in params.filters:
        if padding == "valid":  # the feature map shrinks, and a kernel must still fit it
            kernel_shapes = [(min(r, x.shape[0]), min(c, x.shape[1])) for r, c in kernel_shapes]
        branches = [FourierConv2D(filters, shape, regularizer)(x) for shape in kernel_shapes]
        if padding == "valid":
            pairs = zip(kernel_shapes, branches, strict=True)
            branches = [ValidCells(shape)(branch) for shape, branch in pairs]
        x = keras.layers.Concatenate()(branches) if len(branches) > 1 else branches[0]
        x = add_batch_norm(keras.layers.ReLU()(x), params)
    return keras.layers.Dropout(params.dropout)(FlattenCells()(x))


def add_output_layer(x: Tensor, context: FitContext, params: NeuralParams) -> Tensor:
    """Return the output units of `x` for the targets of `context`, with the head of `params`."""
    means, stds = compute_unit_statistics(context, params)
    if params.head == "relu":
        return keras.layers.Dense(len(means), activation="relu", name=OUTPUT_LAYER)(x)
    # The wider `x` is, the smaller the effect of each weight should be.
    scales = stds / x.shape[-1] ** 0.5
    x = keras.layers.Dense(len(means), kernel_initializer="zeros", name=OUTPUT_LAYER)(x)
    return keras.layers.Rescaling(scales.tolist(), means.tolist())(x)


def list_classes(context: FitContext, params: NeuralParams) -> Classes:
    """Return the training labels of each target of `context` that `params` classifies."""
    classes = []
    for target, labels in zip(context.targets, context.train.labels.T, strict=True):
        is_classified = target.kind == "category" or params.objective == "classification"
        values = np.unique(labels) if is_classified and target.is_discrete else labels[:0]
        if len(values) > _MAX_CLASS_COUNT:
            raise UserError(
                f"objective=classification takes at most {_MAX_CLASS_COUNT} classes, and "
                f"{target.name} has {len(values)}"
            )
        classes.append(list(map(int, values)))
    return classes


def compute_unit_statistics(
    context: FitContext, params: NeuralParams
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the scale of each output unit, for the training labels of `context`.

    They are the mean and the std of a regressed label, after the transform of `params`. The logit
    of a class is centred on the logarithm of its frequency.
    """
    means: list[float] = []
    stds: list[float] = []
    columns = zip(
        context.targets, context.train.labels.T, list_classes(context, params), strict=True
    )
    for target, labels, classes in columns:
        if classes:
            means += np.log(np.unique(labels, return_counts=True)[1] / len(labels)).tolist()
            stds += [_LOGIT_SCALE] * len(classes)
            continue
        values = np.log1p(labels) if params.transform == "log1p" else labels
        is_integer = target.kind == "whole" and params.transform == "none"
        means.append(values.mean())
        stds.append(max(values.std(), 1 if is_integer else 1e-9))
    return np.array(means), np.array(stds)
