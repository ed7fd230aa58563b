"""Exact geometry functions. A matrix is nested lists, an array, or text in a supported format."""

from typing import TYPE_CHECKING, Any

from cicy_mlflow.datasets.labels import LabelChecker
from cicy_mlflow.datasets.sources import copy_index, parse_python_manifolds
from cicy_mlflow.errors import InvalidMatrixError
from cicy_mlflow.formats.readers.streams import RecordChunk
from cicy_mlflow.geometry.dimensions import FourfoldHodgeNumbers, HodgeNumbers
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.geometry.reduction import reduce_batch
from cicy_mlflow.topology.invariants import Invariants

if TYPE_CHECKING:
    import pandas as pd


def hodge_numbers(matrix: Any) -> HodgeNumbers | FourfoldHodgeNumbers:
    """Compute the exact Hodge and Euler numbers of the threefold or four-fold `matrix`.

    Raises a ValueError that states the reason if `matrix` is invalid, a product or a quotient.

    >>> hodge_numbers("{{1, 1}, {4, 1}}")
    HodgeNumbers(h11=2, h21=86, euler=-168, proved=True)
    >>> hodge_numbers([[6]]).h22
    1752
    """
    chunk = _parse_single_matrix(matrix)
    values = _compute_values(chunk)
    return chunk.dimension.result_class(*(column.item() for column in values.values()))


# The annotation is quoted because `inspect.signature` would resolve `pd`, which is imported lazily.
def hodge_table(matrices: Any) -> "pd.DataFrame":  # noqa: UP037
    """Compute `hodge_numbers` for `matrices` of one dimension, in parallel on all cores.

    `matrices` is a list, a padded array, or a DataFrame with a `matrix` column. The result keeps
    the index of a DataFrame.

    >>> hodge_table([[[5]], [[3], [3]]])
       h11  h21  euler  proved
    0    1  101   -200    True
    1    2   83   -162    True
    """
    import pandas as pd

    table = pd.DataFrame(_compute_values(parse_python_manifolds(matrices)))
    return copy_index(matrices, table)


def reduce(matrix: Any) -> list[list[int]]:
    """Return a listed matrix of the same manifold as `matrix`, in canonical order.

    The reduction is geometric, and uses no lookup in a list.

    >>> reduce([[5, 1]])
    [[5]]
    """
    return reduce_batch(_parse_single_matrix(matrix).batch).tolist()[0]


def invariants(matrix: Any) -> Invariants:
    """Return the intersection numbers, c2, fibrations and more of `matrix`, in its row order.

    >>> result = invariants([[1, 1], [4, 1]])
    >>> result.c2.tolist(), int(result.intersections[0, 1, 1])
    ([24, 50], 4)
    >>> result.fibrations
    [Fibration(fibre='K3 surface', base_dimension=1, rows=(0,), base='P1')]
    """
    chunk = _parse_single_matrix(matrix)
    if any(record.labels for record in chunk.records):
        _compute_values(chunk)  # logs labels that contradict the computed values
    return Invariants(chunk.batch, chunk.dimension)


def _parse_single_matrix(matrix: Any) -> RecordChunk:
    chunk = parse_python_manifolds(matrix)
    matrix_count = len(chunk.batch)
    if matrix_count == 0:
        raise InvalidMatrixError("matrix is empty; expected one configuration matrix")
    if matrix_count > 1:
        raise InvalidMatrixError(
            f"matrix contains {matrix_count} matrices; expected one. For several, use hodge_table"
        )
    return chunk


def _compute_values(chunk: RecordChunk) -> dict[str, Any]:
    """Return the exact values of `chunk`, and log the labels that contradict them."""
    values = compute_hodge_numbers(chunk.batch, chunk.dimension)
    LabelChecker().check_records(chunk.records, values, chunk.batch.row_counts)
    return values
