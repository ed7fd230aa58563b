"""Which divisors intersect on a manifold, decided by a bipartite matching of columns to rows.

Generic divisors intersect if and only if each can be matched to a row where it is non-zero, with
at most n divisors for a row P^n (Khovanskii). The equations of a d-fold leave a total capacity of
d, so a bundle's map has an image of dimension t when exactly t more copies can be matched.
"""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.geometry.matrix_ops import ONE, compute_supports, find_lowest_row, sum_row
from cicy_mlflow.runtime.jit import register_kernel, register_nonallocating_kernel

_MAX_EXTRA_COLUMN_COUNT = 4
_UNMATCHED = -1


class Matching(NamedTuple):
    """A matching of the `column_count` columns of a matrix to its rows.

    `supports` and `row_by_column` have additional elements for temporary extra columns.
    `capacities` holds how many more columns each row accepts. `predecessors` is a work buffer that
    holds the column from which the search for an augmenting path reached each row.
    """

    column_count: int
    supports: np.ndarray
    row_by_column: np.ndarray
    capacities: np.ndarray
    predecessors: np.ndarray


@register_kernel
def compute_matching(matrix: np.ndarray) -> Matching:
    """Return a matching of all the columns of `matrix` to its rows."""
    row_count, column_count = matrix.shape
    supports = np.zeros(column_count + _MAX_EXTRA_COLUMN_COUNT, np.int64)
    row_by_column = np.zeros(len(supports), np.int64)
    for column in range(len(supports)):
        row_by_column[column] = _UNMATCHED
    capacities = np.zeros(row_count, np.int64)
    for row in range(row_count):
        capacities[row] = sum_row(matrix, row) - 1
    predecessors = np.zeros(row_count, np.int64)
    matching = Matching(column_count, supports, row_by_column, capacities, predecessors)
    matrix_supports = compute_supports(matrix)
    for column in range(column_count):
        supports[column] = matrix_supports[column]
        _match_column(matching, column)
    return matching


@register_nonallocating_kernel
def find_base(matching: Matching, rows: int, dimension: int) -> tuple[int, int]:
    """Return the rank of the mask `rows` under `matching`, and the mask of their base.

    The rank is the dimension of the manifold's image in those rows. The base is the largest set of
    rows with that rank. The columns within it define a smooth variety, over which the fibres are
    connected. If the rank equals `dimension`, there is no fibration and the base is empty.
    """
    rank = 0
    while rank < dimension and _add_extra_column(matching, rank, rows):
        rank += 1
    base = _find_closed_rows(matching) if rank < dimension else 0
    _remove_extra_columns(matching)
    return rank, base


@register_nonallocating_kernel
def has_nodes(matching: Matching, removed_columns: np.ndarray, part_supports: np.ndarray) -> bool:
    """Return whether the determinantal variety of a split is singular, so that it is effective.

    The determinant, whose parts have the masks `part_supports`, replaces the `removed_columns` of
    `matching`. The class of the singular locus is a positive sum of the quartic monomials in the
    parts that use no part more than twice (Porteous).
    """
    for column in removed_columns:
        _unmatch_column(matching, column)
    matched_count = 0
    for support in part_supports:
        for _ in range(2):
            if matched_count == _MAX_EXTRA_COLUMN_COUNT:
                break
            if not _add_extra_column(matching, matched_count, support):
                break
            matched_count += 1
    _remove_extra_columns(matching)
    for column in removed_columns:
        _match_column(matching, column)
    return matched_count == _MAX_EXTRA_COLUMN_COUNT


@register_nonallocating_kernel
def _add_extra_column(matching: Matching, offset: int, support: int) -> bool:
    """Give the extra column at `offset` the mask `support`, and return whether it was matched."""
    matching.supports[matching.column_count + offset] = support
    return _match_column(matching, matching.column_count + offset)


@register_nonallocating_kernel
def _remove_extra_columns(matching: Matching) -> None:
    for offset in range(_MAX_EXTRA_COLUMN_COUNT):
        _unmatch_column(matching, matching.column_count + offset)


@register_nonallocating_kernel
def _unmatch_column(matching: Matching, column: int) -> None:
    if matching.row_by_column[column] != _UNMATCHED:
        matching.capacities[matching.row_by_column[column]] += 1
        matching.row_by_column[column] = _UNMATCHED


@register_nonallocating_kernel
def _match_column(matching: Matching, source_column: int) -> bool:
    """Match `source_column` to a row by an augmenting path, and return whether one exists."""
    _, supports, row_by_column, capacities, predecessors = matching
    column = source_column
    visited_rows = 0
    miss_count = 0
    while miss_count < len(supports):  # until a full pass over the columns visits no new row
        is_reachable = column == source_column or (
            row_by_column[column] >= 0 and visited_rows >> row_by_column[column] & 1 != 0
        )
        new_rows = supports[column] & ~visited_rows if is_reachable else 0
        visited_rows |= new_rows
        miss_count = 0 if new_rows else miss_count + 1
        while new_rows:
            row = find_lowest_row(new_rows)
            new_rows &= new_rows - 1
            predecessors[row] = column
            if capacities[row]:
                capacities[row] -= 1
                while row != _UNMATCHED:
                    column = predecessors[row]
                    row_by_column[column], row = row, row_by_column[column]
                return True
        column = column + 1 if column + 1 < len(supports) else 0
    return False


@register_nonallocating_kernel
def _find_closed_rows(matching: Matching) -> int:
    """Return the largest mask of saturated rows that contains each matched column's support."""
    _, supports, row_by_column, capacities, _ = matching
    rows = previous_rows = 0
    for row in range(len(capacities)):
        if not capacities[row]:
            rows |= ONE << row
    while rows != previous_rows:
        previous_rows = rows
        for column in range(len(supports)):
            if row_by_column[column] != _UNMATCHED and supports[column] & ~rows:
                rows &= ~(ONE << row_by_column[column])
    return rows
