"""Exact Hodge numbers, computed from the bases of the fibrations that are visible in a matrix.

Below the middle degree, a class comes from the ambient space or from the middle cohomology of
such a base. docs/geometry.md gives the formulas, and states how far they are proved.
"""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.geometry.batch import MatrixBatch, extract_matrix
from cicy_mlflow.geometry.dimensions import Dimension
from cicy_mlflow.geometry.euler import compute_euler_number
from cicy_mlflow.geometry.matching import Matching, compute_matching, find_base
from cicy_mlflow.geometry.matrix_ops import (
    ONE,
    compute_dimension,
    create_full_mask,
    int64,
    is_connected,
    resize_matrix,
    sum_row,
)
from cicy_mlflow.geometry.reduction import apply_all_rewrites
from cicy_mlflow.runtime.jit import LazyJitFunction, register_kernel, register_nonallocating_kernel


def compute_hodge_numbers(batch: MatrixBatch, dimension: Dimension) -> dict[str, np.ndarray]:
    """Return an array for each of `dimension.value_names`, with one value per matrix of `batch`.

    Every matrix must have that dimension.
    """
    h11, h21, euler, proved = _compute_independent_values(batch.arrays)[0].T
    values = {"h11": h11, "euler": euler}
    if dimension.value > 3:
        values["h21"] = h21
    hodge_numbers = dimension.complete_hodge_numbers(values)
    return hodge_numbers | {"euler": euler, "proved": proved.astype(bool)}


class _Bases(NamedTuple):
    """The rank of each of several line bundles, and the row mask of its base."""

    ranks: np.ndarray
    masks: np.ndarray


class _Manifold(NamedTuple):
    """A matrix, with the bases of the line bundles of its rows and of its columns."""

    matrix: np.ndarray
    space_dimensions: np.ndarray
    row_bases: _Bases
    column_bases: _Bases


@LazyJitFunction
def _compute_independent_values(entries: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray]:
    """Return (h11, h21, euler, proved) for each matrix. Only a four-fold's h21 is computed."""
    values = np.zeros((len(shapes), 4), np.int64)
    for index in range(len(shapes)):
        # After reduction, a matrix needs no larger polynomial than the listed matrices do.
        matrix = apply_all_rewrites(extract_matrix(entries, shapes, index))
        matching = compute_matching(matrix)
        dimension = compute_dimension(matrix)
        all_rows = create_full_mask(matrix)
        manifold = _create_manifold(matrix, matching, dimension)
        surfaces = _find_distinct_bases(manifold.column_bases, int64(2))
        extra_class_counts = [
            compute_euler_number(matrix, manifold.space_dimensions, surface)
            - 2
            - _count_classes(manifold.row_bases, surface)
            for surface in surfaces
        ]
        values[index, 0] = _compute_h11(manifold, surfaces, extra_class_counts, all_rows)
        values[index, 2] = compute_euler_number(matrix, manifold.space_dimensions, all_rows)
        if dimension == 3:
            values[index, 3] = _is_proved(manifold, matching)
            continue
        for base in _find_threefold_bases(manifold, matching, surfaces, dimension):
            base_h11 = _compute_h11(manifold, surfaces, extra_class_counts, base)
            base_euler = compute_euler_number(matrix, manifold.space_dimensions, base)
            values[index, 1] += 1 + base_h11 - base_euler // 2
    return (values,)


@register_kernel
def has_independent_rows(matrix: np.ndarray) -> bool:
    """Return whether the hyperplane classes of the rows of `matrix` are distinct and non-zero."""
    row_bases = _find_row_bases(compute_matching(matrix), compute_dimension(matrix))
    return _count_classes(row_bases, create_full_mask(matrix)) == len(matrix)


@register_kernel
def _create_manifold(matrix: np.ndarray, matching: Matching, dimension: int) -> _Manifold:
    space_dimensions = np.empty(len(matrix), np.int64)
    for row in range(len(matrix)):
        space_dimensions[row] = sum_row(matrix, row) - 1
    column_count = matching.column_count
    column_bases = _Bases(np.empty(column_count, np.int64), np.empty(column_count, np.int64))
    for column in range(column_count):
        column_bases.ranks[column], column_bases.masks[column] = find_base(
            matching, matching.supports[column], dimension
        )
    return _Manifold(matrix, space_dimensions, _find_row_bases(matching, dimension), column_bases)


@register_kernel
def _find_row_bases(matching: Matching, dimension: int) -> _Bases:
    row_count = len(matching.capacities)
    bases = _Bases(np.empty(row_count, np.int64), np.empty(row_count, np.int64))
    for row in range(row_count):
        bases.ranks[row], bases.masks[row] = find_base(matching, ONE << row, dimension)
    return bases


@register_kernel
def _find_distinct_bases(bases: _Bases, rank: int) -> list[int]:
    """Return the distinct masks of the `bases` that have `rank`."""
    masks = [0 for _ in range(0)]  # an empty list whose element type Numba can infer
    for index in range(len(bases.ranks)):
        if bases.ranks[index] == rank and bases.masks[index] not in masks:
            masks.append(bases.masks[index])
    return masks


@register_nonallocating_kernel
def _count_classes(row_bases: _Bases, rows: int) -> int:
    """Return the number of independent hyperplane classes in the mask `rows`.

    A row whose image is a point has no class, and rows that map to the same curve have one.
    """
    count = 0
    for row in range(len(row_bases.ranks)):
        if rows >> row & 1 and row_bases.ranks[row] > 0:
            count += 1
            if row_bases.ranks[row] == 1:
                rows &= ~row_bases.masks[row]
    return count


@register_kernel
def _compute_h11(
    manifold: _Manifold, surfaces: list[int], extra_class_counts: list[int], rows: int
) -> int:
    """Return the class count of the mask `rows`, plus the extra classes of its `surfaces`."""
    h11 = _count_classes(manifold.row_bases, rows)
    for index, surface in enumerate(surfaces):
        if not surface & ~rows:
            h11 += extra_class_counts[index]
    return h11


@register_kernel
def _find_threefold_bases(
    manifold: _Manifold, matching: Matching, surfaces: list[int], dimension: int
) -> list[int]:
    """Return the distinct rank-3 bases of single columns and of pairs of `surfaces`."""
    bases = _find_distinct_bases(manifold.column_bases, int64(3))
    for first in range(len(surfaces)):
        for second in range(first):
            rank, base = find_base(matching, surfaces[first] | surfaces[second], dimension)
            if rank == 3 and base not in bases:
                bases.append(base)
    return bases


@register_kernel
def _is_proved(manifold: _Manifold, matching: Matching) -> bool:
    """Return whether H^1(B) or H^1(N) vanishes in the monad of a threefold.

    B is a sum of the line bundles of the rows, and N is the sum of those of the columns.
    """
    row_count, column_count = manifold.matrix.shape
    # The additional column holds the degrees of the bundle that is being tested.
    extended = resize_matrix(manifold.matrix, row_count, column_count + 1)
    rows_have_h1 = columns_have_h1 = False
    for bundle in range(row_count + column_count):
        is_row = bundle < row_count
        # One bundle with h^1 > 0 decides each side, and N matters only if H^1(B) is non-zero.
        if columns_have_h1 or rows_have_h1 == is_row:
            continue
        bases = manifold.row_bases if is_row else manifold.column_bases
        index = bundle if is_row else bundle - row_count
        rank = bases.ranks[index]
        base = bases.masks[index]
        has_h1 = False
        if rank == 1:  # the fibres are abelian surfaces, not K3, if the other rows are disconnected
            other_rows = create_full_mask(extended) & ~base
            has_h1 = not is_connected(matching.supports[:column_count], other_rows)
        elif rank == 2:  # h^1 is the genus of the bundle's curve in the base
            for row in range(row_count):
                extended[row, column_count] = int(row == index) if is_row else extended[row, index]
            has_h1 = compute_euler_number(extended, manifold.space_dimensions, base) < 2
        rows_have_h1 = rows_have_h1 or has_h1
        columns_have_h1 = has_h1 and not is_row
    return not columns_have_h1
