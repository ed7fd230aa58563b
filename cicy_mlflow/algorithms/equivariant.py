"""A network on the graph of rows and columns, invariant under their order by construction."""

from typing import Literal

import numpy as np
from pydantic import Field

from cicy_mlflow.geometry.dimensions import FOURFOLD
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.models.neural.collators import PACKED_INPUTS
from cicy_mlflow.models.neural.graph_layers import NodeCounts, NodeUpdate, SlotPool
from cicy_mlflow.training.base import DatasetProfile, Defaults, FitContext
from cicy_mlflow.training.neural.algorithm import NeuralAlgorithm
from cicy_mlflow.training.neural.blocks import (
    OUTPUT_LAYER,
    Tensor,
    add_output_layer,
    compute_unit_statistics,
    list_classes,
)
from cicy_mlflow.training.neural.params import NeuralParams

_REFERENCE_SAMPLE_COUNT = 6000


class EquivariantParams(NeuralParams):
    """The parameters of the equivariant network."""

    width: int = Field(ge=2, le=1024, description="channels for each row and column")
    blocks: int = Field(ge=1, le=32, description="the number of message-passing blocks")
    pooling: Literal["sum", "mean"] = Field(description="how rows and columns are pooled")


def build_model(context: FitContext, params: EquivariantParams) -> keras.Model:
    """Return the untrained network for `context`, with the layers of `params`."""
    width = params.width
    layers = keras.layers
    inputs = [keras.Input((None, None), name=name) for name in PACKED_INPUTS]
    by_row, row_slots, column_slots = inputs
    by_column = layers.Permute((2, 1))(by_row)
    rows, columns = (layers.Dense(width)(NodeCounts()(side)) for side in (by_row, by_column))
    for _ in range(params.blocks):
        columns = NodeUpdate()(columns, rows, by_column)
        rows = NodeUpdate()(rows, columns, by_row)
    pooled = layers.Concatenate()(
        [
            SlotPool(params.pooling)(layers.Dense(width, activation="silu")(nodes), slots)
            for nodes, slots in ((rows, row_slots), (columns, column_slots))
        ]
    )
    x = layers.Concatenate()([pooled, layers.Dense(width, activation="silu")(pooled)])
    return keras.Model(
        inputs, _add_output_layers(x, keras.ops.sum(row_slots, 2, True), context, params)
    )


def _add_output_layers(
    x: Tensor, row_counts: Tensor, context: FitContext, params: EquivariantParams
) -> Tensor:
    """Learn h11 as its excess over `row_counts`, and the other targets around their means."""
    is_mixed = len(context.targets) > 1 and not context.targets.are_hodge
    if params.head == "relu" or is_mixed or any(list_classes(context, params)):
        return add_output_layer(x, context, params)
    names = context.targets.columns
    is_untransformed = params.transform == "none"
    derives_h22 = names == FOURFOLD.hodge_names and is_untransformed
    free_names = names[:-1] if derives_h22 else names
    is_h11 = np.array([name == "h11" and is_untransformed for name in free_names], float)
    means, stds = (part[: len(free_names)] for part in compute_unit_statistics(context, params))
    x = keras.layers.Dense(len(free_names), kernel_initializer="zeros", name=OUTPUT_LAYER)(x)
    # One scale for all: h21 has a small variance but a long tail.
    scale = float(stds.max() / params.width)
    x = keras.layers.Rescaling(scale, (means * (1 - is_h11)).tolist())(x)
    x += keras.layers.Rescaling(is_h11.tolist())(row_counts)
    if not derives_h22:
        return x
    # The last layer is the linear relation, before rounding; h22 has its own loss and rounding.
    (relation,) = (r for r in FOURFOLD.relations if r.source == "relation")
    terms = keras.layers.Rescaling([float(relation.terms[name]) for name in free_names])(x)
    return keras.layers.Concatenate()([x, keras.ops.sum(terms, 2, True) + relation.constant])


def get_defaults(recipe: str, profile: DatasetProfile) -> Defaults:
    """Return the defaults of `recipe` for `profile`."""
    needs_fewer_blocks = profile.is_h11 and not profile.is_large
    architecture: Defaults = {
        "width": 64,
        "blocks": 3 if needs_fewer_blocks else 5,
        "pooling": "sum",
    }
    if recipe == "paper":
        return architecture
    # Without batch norm, one steep gradient can undo many epochs.
    fast = architecture | {"clip_norm": 1.0}
    # Fewer samples need more epochs to reach enough steps.
    epoch_factor = max(1, (_REFERENCE_SAMPLE_COUNT / profile.sample_count) ** 0.5)
    if profile.is_large:
        return fast | {"epochs": 10, "weight_decay": 0.05, "huber_width": 0.1, "favour_small": 0.5}
    fast["batch_size"] = 64  # in a smaller batch, the optimizer costs more than the network
    if profile.is_h11:  # a nearly squared loss avoids the local minimum h11 = m
        fast |= {"loss_sampling": 0.7, "learning_rate": 5e-3, "huber_width": 5.0}
        return fast | {"epochs": round(14 * epoch_factor)}
    fast |= {"loss_sampling": 0.5, "learning_rate": 2.5e-3, "weight_decay": 0.1}
    return fast | {"epochs": round(38 * epoch_factor), "huber_width": 0.2}


ALGORITHM = NeuralAlgorithm(
    summary="a permutation-invariant network for matrices of any size",
    params_class=EquivariantParams,
    build_model=build_model,
    get_defaults=get_defaults,
    large_dataset_steps=50_000,
    takes_any_size=True,
)
