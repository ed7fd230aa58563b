"""The output of `cicy hodge`: exact values and identifying columns for input matrices."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cicy_mlflow.constants import FOURFOLDS, THREEFOLD_CATALOGS
from cicy_mlflow.datasets.catalogs.builtin import read_threefold_catalog
from cicy_mlflow.datasets.id_index import IdIndex, find_user_catalog_ids
from cicy_mlflow.datasets.labels import SolvedChunk, solve_chunks
from cicy_mlflow.datasets.sources import read_source
from cicy_mlflow.formats.readers.streams import DEFAULT_READ_OPTIONS, ReadOptions
from cicy_mlflow.formats.writers import ColumnChunk
from cicy_mlflow.geometry.dimensions import THREEFOLD, Dimension

REWRITTEN = "rewritten"
"""The `listed` value of a matrix that is in no built-in catalog, although its manifold is."""


def iter_hodge_chunks(
    source: str, match: str | None = None, read_options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Iterator[ColumnChunk]:
    """Yield the output columns for the matrices in `source`, parsed with `read_options`.

    `match` is a second source, whose record ids fill the `match` and `matched_by` columns.
    """
    chunks = read_source(source, read_options)
    id_index = IdIndex.from_chunks(solve_chunks(read_source(match))) if match else None
    for solved in solve_chunks(chunks):
        identities = solved.identities
        values = solved.values | {
            "favourable": solved.values["h11"] == identities.canonical_batch.row_counts,
            "listed": _find_containing_catalogs(solved),
        }
        columns: dict[str, Any] = {
            name: solved.expand_to_records(column) for name, column in values.items()
        }
        trailing_columns = {}
        if id_index:
            manifold_ids = solved.expand_to_records(identities.manifold_ids)
            matches = map(id_index.find_record_ids, solved.matrix_ids, manifold_ids, strict=True)
            columns["match"], trailing_columns["matched_by"] = zip(*matches, strict=True)
        yield add_matrix_columns(solved, columns, trailing_columns)


def add_matrix_columns(
    solved: SolvedChunk, value_columns: ColumnChunk, trailing_columns: ColumnChunk
) -> ColumnChunk:
    """Return `value_columns` between the columns that identify the matrices of `solved`.

    The ids in user catalogs, `trailing_columns` and the quotient group follow, in that order.
    """
    records, batch, is_product, dimension = solved.chunk
    manifold_ids = solved.expand_to_records(solved.identities.manifold_ids)
    columns = {
        "id": solved.record_ids,
        "ambient": batch.format_ambient_spaces(),
        **create_dimension_column(dimension, len(batch)),
        **value_columns,
        "product": is_product.tolist(),
        "matrix": batch,
        "manifold": manifold_ids,
    }
    # The target of a model may itself be named `quotient`.
    quotient_name = "quotient_group" if "quotient" in value_columns else "quotient"
    quotients = [record.quotient or None for record in records]
    last_columns = {**trailing_columns, quotient_name: quotients}
    reserved_names = [*columns, *last_columns]
    id_columns = find_user_catalog_ids(solved.matrix_ids, manifold_ids, dimension, reserved_names)
    return columns | id_columns | last_columns


def create_dimension_column(dimension: Dimension, matrix_count: int) -> dict[str, Any]:
    """Return the `dimension` column for `matrix_count` matrices; threefolds have no such column."""
    return {} if dimension is THREEFOLD else {"dimension": [dimension.value] * matrix_count}


def _find_containing_catalogs(solved: SolvedChunk) -> np.ndarray:
    """Return the names of the built-in catalogs that contain each solved matrix, or `REWRITTEN`."""
    _, matrix_ids, _, is_reduced = solved.identities
    if solved.chunk.dimension is not THREEFOLD:
        return np.where(is_reduced, FOURFOLDS, REWRITTEN)
    original, favourable = THREEFOLD_CATALOGS
    is_in_favourable = read_threefold_catalog(favourable).find_indices(matrix_ids) >= 0
    names = np.array([REWRITTEN, original, favourable, f"{original}+{favourable}"], object)
    return names[is_reduced + 2 * is_in_favourable]
