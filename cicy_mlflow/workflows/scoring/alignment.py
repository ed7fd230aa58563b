"""Matching outputs that were made elsewhere to the samples of a partition, by order or by id."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cicy_mlflow.datasets.columns import format_column_name
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.targets import Target, Targets

_MAX_COLUMN_COUNT = 100
_MAX_ABS_OUTPUT = 1e30  # outputs are float32


def align_outputs(
    outputs: Any, partition: str, samples: pd.DataFrame, targets: Targets
) -> np.ndarray:
    """Return `outputs` as raw float32 values, with a row for each of `samples`.

    `samples` has the `id` and the `hash` of each sample of `partition`, and the result has a column
    for each of `targets`.
    """
    table, ids = _create_table(outputs, partition, targets)
    if ids is not None:
        table = _select_rows(table.set_axis(ids.astype(str)), partition, samples)
    elif len(table) != len(samples):
        raise UserError(
            f"{partition} has {len(table):,} outputs, but the split has {len(samples):,} "
            f"{partition} rows; pass one for each row of data.{partition}, in its order, or a "
            "mapping from ids"
        )
    columns = [
        _convert_column(table.iloc[:, index], target, partition, samples["id"])
        for index, target in enumerate(targets)
    ]
    return np.column_stack(columns).astype(np.float32)


def _create_table(
    outputs: Any, partition: str, targets: Targets
) -> tuple[pd.DataFrame, pd.Index | None]:
    """Return a column of `outputs` for each of `targets`, and the rows' ids if they have any."""
    try:
        if isinstance(outputs, Mapping) and set(targets.columns) <= {
            format_column_name(str(key)) for key in islice(outputs, _MAX_COLUMN_COUNT)
        }:
            table = pd.DataFrame(
                {
                    name: values if isinstance(values, pd.Series) else _to_array(values).ravel()
                    for name, values in outputs.items()
                }
            )
        elif isinstance(outputs, Mapping):
            rows = [_to_array(value).ravel() for value in outputs.values()]
            table = pd.DataFrame(rows, index=list(map(str, outputs)))
        elif isinstance(outputs, pd.Series | pd.DataFrame):
            table = pd.DataFrame(outputs)
        else:
            table = pd.DataFrame(_to_array(outputs))
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{partition} must be an array with an output for each row, a mapping from ids to "
            f"outputs, or a table, not {outputs!r:.60}: {error}"
        ) from error
    table = table.rename(columns=lambda name: format_column_name(str(name)))
    if id_name := next((name for name in ("id", "ids", "hash") if name in table), None):
        table = table.set_index(id_name).rename_axis("id")
    is_positional = table.index.name != "id" and table.index.equals(pd.RangeIndex(len(table)))
    if set(targets.columns) <= set(table.columns):
        table = table[list(targets.columns)]
    elif table.shape[1] != len(targets):
        raise UserError(
            f"{partition} has {table.shape[1]} columns; expected one for each of "
            f"{', '.join(targets.columns)}. Of class probabilities, pass the likeliest label"
        )
    return table, None if is_positional else table.index


def _to_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a PyTorch tensor may track gradients, or be on a GPU
        values = values.detach().cpu().double()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = list(map(_to_array, values))
    return np.asarray(values, object if isinstance(values, list | tuple) else None)


def _select_rows(table: pd.DataFrame, partition: str, samples: pd.DataFrame) -> pd.DataFrame:
    """Return the row of `table`, which is indexed by id, for each of `samples`."""
    distinct_samples = samples.drop_duplicates()
    if (is_repeated := distinct_samples["id"].duplicated()).any():
        repeated_id = distinct_samples["id"][is_repeated].iloc[0]
        raise UserError(
            f"several {partition} matrices have the id {repeated_id}; pass the outputs in order"
        )
    table = table[table.index.isin(samples["id"])]
    table = table[~table.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    if table.index.has_duplicates:
        repeated_id = table.index[table.index.duplicated()][0]
        raise UserError(f"{partition} has several different outputs for the id {repeated_id}")
    if (is_missing := ~samples["id"].isin(table.index)).any():
        raise UserError(
            f"{partition} has no output for {is_missing.sum():,} of the {len(samples):,} "
            f"{partition} rows, such as the id {samples['id'][is_missing].iloc[0]}"
        )
    return table.reindex(samples["id"])


def _convert_column(
    values: pd.Series, target: Target, partition: str, ids: pd.Series
) -> np.ndarray:
    if target.categories:
        numbers = values.astype(str).map({name: i for i, name in enumerate(target.categories)})
        expected = f"one of {', '.join(target.categories):.200}"
    else:
        numbers = pd.to_numeric(values, errors="coerce")
        expected = "a finite number"
    array = numbers.to_numpy(float, na_value=np.nan)
    if (invalid_indices := np.flatnonzero(~(np.abs(array) < _MAX_ABS_OUTPUT))).size:
        index = invalid_indices[0]
        value = values.iloc[index]
        raise UserError(
            f"{partition} has {'NaN' if pd.isna(value) else value} as {target.name} for the id "
            f"{ids.iloc[index]}, at index {index}; expected {expected}. Invalid outputs: "
            f"{len(invalid_indices):,} of {len(array):,}"
        )
    return array
