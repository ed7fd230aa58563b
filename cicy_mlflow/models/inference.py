"""Prediction tables, which hold a model's predictions next to the exact values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cicy_mlflow.datasets.labels import LabelChecker
from cicy_mlflow.datasets.manifold_ids import find_manifold_ids, identify_matrices
from cicy_mlflow.datasets.sources import copy_index, parse_python_manifolds
from cicy_mlflow.errors import InvalidMatrixError
from cicy_mlflow.geometry.batch import MatrixBatch, format_shape
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.calibration import compute_confidence
from cicy_mlflow.models.domain import compute_domain_features, is_in_domain
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.models.targets import FAVOURABLE


def predict_matrices(bundle: ModelBundle, matrices: Any) -> pd.DataFrame:
    """Return the prediction table of `bundle` for `matrices`.

    `matrices` is one matrix or many, in any form that `parse_python_manifolds` accepts.
    """
    chunk = parse_python_manifolds(matrices)
    metadata = bundle.metadata
    batch = prepare_batch(bundle, chunk.batch)
    exact_values = compute_hodge_numbers(batch, metadata.dimension)
    LabelChecker().check_records(chunk.records, exact_values, chunk.batch.row_counts)
    if metadata.reduces_input and metadata.order == "canonical":
        manifold_ids = find_manifold_ids(batch, metadata.dimension)
    else:
        manifold_ids = identify_matrices(batch, metadata.dimension).manifold_ids
    return copy_index(matrices, create_prediction_table(bundle, batch, exact_values, manifold_ids))


def prepare_batch(bundle: ModelBundle, batch: MatrixBatch) -> MatrixBatch:
    """Return `batch` preprocessed for `bundle`, or raise for the first matrix it cannot take."""
    try:
        batch = bundle.preprocess_batch(batch)
        if not (is_supported := bundle.is_supported_shape(batch)).all():
            raise create_shape_error(bundle.metadata, batch, int(is_supported.argmin()))
    except InvalidMatrixError as error:
        raise error.add_position() from None
    return batch


def create_shape_error(
    metadata: ModelMetadata, batch: MatrixBatch, index: int
) -> InvalidMatrixError:
    """Return the error that matrix `index` of the preprocessed `batch` exceeds the model's limit.

    `metadata` gives the limit, which is its padded shape.
    """
    subject = "the reduced matrix" if metadata.reduces_input else "the matrix"
    shape = format_shape(batch.shapes[index])
    max_shape = format_shape(metadata.padded_shape)
    return InvalidMatrixError(
        f"{subject} is {shape}, larger than the {max_shape} that this model takes", index
    )


def create_prediction_table(
    bundle: ModelBundle, batch: MatrixBatch, exact_values: Mapping[str, Any], manifold_ids: Any
) -> pd.DataFrame:
    """Return the output columns of `bundle` for the preprocessed `batch`, of supported shapes.

    `exact_values` holds the Hodge and Euler numbers of the matrices, and `manifold_ids` their ids.
    """
    table = tabulate_outputs(bundle.metadata, batch, bundle.predict_raw(batch), exact_values)
    return table.assign(seen=bundle.contains_groups(manifold_ids))


def tabulate_outputs(
    metadata: ModelMetadata,
    batch: MatrixBatch,
    raw_outputs: np.ndarray,
    exact_values: Mapping[str, Any],
) -> pd.DataFrame:
    """Return the output columns but `seen`, for the `raw_outputs` of a model with `metadata`.

    `batch` holds the preprocessed matrices, and `exact_values` their Hodge and Euler numbers.
    """
    targets = metadata.targets
    hodge_names = metadata.dimension.hodge_names
    exact_values = {name: np.asarray(exact_values[name]) for name in (*hodge_names, "euler")}
    predictions = decode_predictions(metadata, raw_outputs, exact_values["euler"])
    # Outside its domain a model can be wrong with an output very near an integer.
    in_domain = is_in_domain(
        metadata.domain, compute_domain_features(batch, exact_values, metadata.reduces_input)
    )
    columns = predictions | {"euler": exact_values["euler"], "learned": targets.name}
    for name, values in zip(targets.columns, raw_outputs.T, strict=True):
        columns[f"{name}_raw"] = values
    columns["in_domain"] = in_domain
    if metadata.confidence_curves and any(target.is_discrete for target in targets):
        distances = targets.compute_rounding_distances(raw_outputs, metadata.offsets)
        confidence = compute_confidence(metadata.confidence_curves, distances)
        columns["confidence"] = (in_domain * confidence).astype(np.float32)
    labels = {name: exact_values[name] for name in hodge_names}
    if FAVOURABLE in targets.columns:
        labels[FAVOURABLE] = exact_values["h11"] == batch.row_counts
    columns |= {f"{name}_exact": values for name, values in labels.items()}
    if predictions.keys() <= labels.keys():
        is_correct = [predictions[name] == labels[name] for name in predictions]
        columns["agrees"] = np.all(is_correct, axis=0)
    return pd.DataFrame(columns)


def decode_predictions(
    metadata: ModelMetadata, raw_outputs: np.ndarray, euler: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the predictions for `raw_outputs`, decoded with the offsets in `metadata`.

    The result includes any Hodge numbers that follow from them and the Euler numbers `euler`.
    """
    targets = metadata.targets
    predictions = {
        target.name: target.format_labels(target.decode_outputs(values, offset))
        for target, values, offset in zip(targets, raw_outputs.T, metadata.offsets, strict=True)
    }
    if targets.are_hodge:
        return metadata.dimension.complete_hodge_numbers(predictions | {"euler": euler})
    return predictions
