"""Measuring what a model uses. Each function takes matrices that are already preprocessed."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.batch import COLUMN_AXIS, ROW_AXIS, MatrixBatch
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.estimators.regressor import EstimatorRegressor
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.training.estimators.importances import compute_feature_importances

_AXES_BY_SHUFFLE = {
    "nothing": (),
    "rows": (ROW_AXIS,),
    "columns": (COLUMN_AXIS,),
    "both": (ROW_AXIS, COLUMN_AXIS),
}


class Example(NamedTuple):
    """The one matrix of `batch`, under `name`, with its `label` for the target `target_index`."""

    name: str
    batch: MatrixBatch
    target_index: int
    label: float | None


def compute_shuffling_effects(
    bundle: ModelBundle, batch: MatrixBatch, labels: np.ndarray, seed: int
) -> pd.DataFrame:
    """Return the scores of `bundle` on `batch` and `labels` with rows, columns or both shuffled.

    `changed` is the fraction of the answers that differ from those for the unshuffled matrices.
    """
    generator = np.random.default_rng(seed)
    raw_by_shuffle = {
        name: bundle.predict_raw(batch.shuffle_axes(generator, axes))
        for name, axes in _AXES_BY_SHUFFLE.items()
    }
    records = []
    for index, target in enumerate(bundle.metadata.targets):
        offset = bundle.metadata.offsets[index]
        reference = target.decode_outputs(raw_by_shuffle["nothing"][:, index], offset)
        for name, raw in raw_by_shuffle.items():
            answers = target.decode_outputs(raw[:, index], offset)
            is_equal = np.isclose(answers, reference, rtol=0 if target.is_discrete else 1e-4)
            score = target.compute_score(raw[:, index], labels[:, index], offset)
            changed = float(1 - is_equal.mean())
            records.append(
                {"target": target.name, "shuffled": name, "score": score, "changed": changed}
            )
    return pd.DataFrame(records)


def compute_importances(
    bundle: ModelBundle, batch: MatrixBatch, labels: np.ndarray, seed: int
) -> pd.DataFrame:
    """Return what the score of `bundle` on `batch` and `labels` loses when an input is permuted.

    The inputs are a shallow model's groups of features, or each row and column for a network.
    `seed` determines the permutation.
    """
    metadata = bundle.metadata
    scorers = [
        partial(target.compute_score, labels=column, offset=offset)
        for target, column, offset in zip(metadata.targets, labels.T, metadata.offsets, strict=True)
    ]
    if isinstance(bundle.regressor, EstimatorRegressor):
        inputs = bundle.create_inputs(batch)
        pairs = zip(bundle.regressor.pipelines, scorers, strict=True)
        return pd.concat(compute_feature_importances(p, inputs, score, seed) for p, score in pairs)
    reference = bundle.predict_raw(batch)
    permuted = batch.entries[_permute_within_shapes(batch, np.random.default_rng(seed))]
    records = []
    for axis, noun in enumerate(("row", "column")):
        for index in range(batch.max_shape[axis]):
            entries = batch.entries.copy()
            entries.swapaxes(1, axis + 1)[:, index] = permuted.swapaxes(1, axis + 1)[:, index]
            if (raw := _predict_altered(bundle, MatrixBatch(entries, batch.shapes))) is None:
                return pd.DataFrame()
            for name, score, old, new in zip(
                metadata.targets.columns, scorers, reference.T, raw.T, strict=True
            ):
                features = f"matrix {noun} {index + 1}"
                records.append(
                    {"target": name, "features": features, "loss": score(old) - score(new)}
                )
    return pd.DataFrame(records)


def _permute_within_shapes(batch: MatrixBatch, generator: np.random.Generator) -> np.ndarray:
    """Return a permutation of `batch` that maps each matrix to one of its own shape."""
    keys = batch.shapes.T
    order = np.empty(len(batch), int)
    order[np.lexsort(keys)] = np.lexsort([generator.random(len(batch)), *keys])
    return order


def compute_attributions(bundle: ModelBundle, examples: Sequence[Example]) -> pd.DataFrame:
    """Return a record for each entry of `examples`, with its effect on the output of `bundle`.

    The attribution is the output minus that with the entry lowered by one, and is zero for a zero.
    This needs no gradient, which a network that counts equal entries lacks.
    """
    tables = []
    for number, (name, batch, target_index, label) in enumerate(examples, 1):
        (matrix,) = batch.to_arrays()
        rows, columns = np.nonzero(matrix)
        altered = batch[np.zeros(len(rows) + 1, int)]
        altered.entries[np.arange(len(rows)), rows, columns] -= 1
        if (raw := _predict_altered(bundle, altered)) is None:
            return pd.DataFrame()
        outputs = raw[:, target_index]
        attributions = np.zeros(matrix.shape)
        attributions[rows, columns] = outputs[-1] - outputs[:-1]
        target = bundle.metadata.targets.outputs[target_index]
        answer = target.decode_outputs(outputs[-1:], bundle.metadata.offsets[target_index])
        row_numbers, column_numbers = np.indices(matrix.shape).reshape(2, -1) + 1
        table = {
            "example": number,
            "name": name,
            "target": target.name,
            "learned": target.format_labels(answer)[0],
            "exact": None if label is None else target.format_labels(np.array([label]))[0],
            "row": row_numbers,
            "column": column_numbers,
            "entry": matrix.ravel(),
            "attribution": attributions.ravel(),
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


def _predict_altered(bundle: ModelBundle, batch: MatrixBatch) -> np.ndarray | None:
    """An altered matrix is no Calabi-Yau manifold, and a user's features may reject it."""
    try:
        return np.nan_to_num(bundle.predict_raw(batch))
    except UserError as error:
        logger.warning(f"Skipping an explanation that needs altered matrices: {error}")
        return None


def compute_projection(bundle: ModelBundle, batch: MatrixBatch, labels: np.ndarray) -> pd.DataFrame:
    """Return two principal components of the last hidden layer for `batch`, and `labels`."""
    from sklearn.decomposition import PCA

    from cicy_mlflow.training.neural.inspection import compute_last_hidden_layer

    regressor: Any = bundle.regressor
    activations = compute_last_hidden_layer(regressor, bundle.create_inputs(batch))
    activations = np.pad(activations, [(0, 0), (0, 1)])  # a layer may have a single unit
    components = PCA(2, svd_solver="randomized", random_state=0).fit_transform(activations)
    pairs = zip(bundle.metadata.targets, labels.T, strict=True)
    columns = {target.name: target.format_labels(column) for target, column in pairs}
    return pd.DataFrame(
        {"component 1": components[:, 0], "component 2": components[:, 1]} | columns
    )
