"""Reduction of any matrix to a listed matrix of the same manifold, without a catalog lookup."""

import numpy as np

from cicy_mlflow.geometry.batch import (
    MatrixBatch,
    create_matrix_list,
    extract_matrix,
    pack_matrices,
)
from cicy_mlflow.geometry.canonical import canonicalize_matrix
from cicy_mlflow.geometry.matching import Matching, compute_matching
from cicy_mlflow.geometry.matrix_ops import (
    count_mask_rows,
    delete_column,
    delete_row,
    find_lowest_row,
    resize_matrix,
    sum_column,
    sum_row,
)
from cicy_mlflow.geometry.splitting import contract_row, is_ineffective_contraction
from cicy_mlflow.runtime.jit import LazyJitFunction, register_kernel

# The bit flags of the rewrites.
POINT_OR_LINEAR_EQUATION = 1
INEFFECTIVE_SPLIT = 2
VARIETY_IDENTITY = 4

# An identity replaces a quadric's column by a row, and a four-fold has at most four quadrics.
_MAX_ADDED_ROW_COUNT = 4


def reduce_batch(batch: MatrixBatch) -> MatrixBatch:
    """Return the matrices of `batch`, reduced and in canonical order. Listed ones are unchanged."""
    return MatrixBatch(*_reduce_matrices(batch.arrays))


def find_applicable_rewrites(batch: MatrixBatch) -> np.ndarray:
    """Return the flags of the rewrites that apply to each matrix of `batch`; 0 if it is listed."""
    return _compute_rewrite_flags(batch.arrays)[0]


@LazyJitFunction
def _reduce_matrices(entries: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    results = create_matrix_list()
    for index in range(len(shapes)):
        results.append(reduce_matrix(extract_matrix(entries, shapes, index)))
    return pack_matrices(results, entries.shape[1] + _MAX_ADDED_ROW_COUNT, entries.shape[2])


@LazyJitFunction
def _compute_rewrite_flags(entries: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray]:
    flags = np.zeros(len(shapes), np.int64)
    for index in range(len(shapes)):
        matrix = extract_matrix(entries, shapes, index)
        matching = compute_matching(matrix)
        if _trim_matrix(matrix).shape != matrix.shape:
            flags[index] |= POINT_OR_LINEAR_EQUATION
        if _find_ineffective_row(matrix, matching) >= 0:
            flags[index] |= INEFFECTIVE_SPLIT
        if _apply_variety_identity(matrix, matching.supports).shape != matrix.shape:
            flags[index] |= VARIETY_IDENTITY
    return (flags,)


@register_kernel
def reduce_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return a listed matrix of the same manifold as `matrix`, in canonical order."""
    # The result can depend on the order of the rewrites, and therefore on the order of the rows.
    canonical = canonicalize_matrix(_trim_matrix(matrix))
    reduced = apply_all_rewrites(canonical)
    return canonical if reduced.shape == canonical.shape else canonicalize_matrix(reduced)


@register_kernel
def apply_all_rewrites(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` after rewriting it until no rewrite applies.

    The loop terminates, since each rewrite removes a column, or removes a row and adds no column.
    """
    while True:
        result = apply_first_rewrite(matrix)
        if result.shape == matrix.shape:
            return matrix
        matrix = result


@register_kernel
def apply_first_rewrite(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` after the first rewrite that applies. Every rewrite changes the shape."""
    trimmed = _trim_matrix(matrix)
    if trimmed.shape != matrix.shape:
        return trimmed
    matching = compute_matching(matrix)
    row = _find_ineffective_row(matrix, matching)
    return (
        contract_row(matrix, row)
        if row >= 0
        else _apply_variety_identity(matrix, matching.supports)
    )


@register_kernel
def _trim_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` without the rows that are points or the columns that are linear equations."""
    while True:
        shape = matrix.shape
        for row in range(matrix.shape[0] - 1, -1, -1):
            if sum_row(matrix, row) == 1:
                matrix = delete_row(matrix, row)
        for column in range(matrix.shape[1] - 1, -1, -1):
            if sum_column(matrix, column) == 1:
                matrix = delete_column(matrix, column)
        if matrix.shape == shape:
            return matrix


@register_kernel
def _find_ineffective_row(matrix: np.ndarray, matching: Matching) -> int:
    """Return the first row of `matrix` that contracts ineffectively, or -1."""
    for row in range(len(matrix)):
        if is_ineffective_contraction(matrix, matching, row):
            return row
    return -1


@register_kernel
def _apply_variety_identity(matrix: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """Rewrite the first column of `matrix` whose variety has a simpler configuration, if any."""
    for column in range(matrix.shape[1]):
        support = supports[column]
        if (
            sum_column(matrix, column) != count_mask_rows(support) + 1
            or count_mask_rows(support) > 2
        ):
            continue
        # The column has a 2 in `quadratic_row`, and possibly a 1 in `linear_row`.
        other_rows = support & (support - 1)
        quadratic_row = find_lowest_row(support)
        linear_row = find_lowest_row(other_rows)
        if matrix[quadratic_row, column] == 1:
            quadratic_row, linear_row = linear_row, quadratic_row
        space_dimensions = (
            sum_row(matrix, quadratic_row) - 1,
            sum_row(matrix, linear_row) - 1 if other_rows else -1,
        )
        if space_dimensions == (2, -1):  # a conic is a P1, on which degrees double
            result = delete_column(matrix, column)
            for other_column in range(result.shape[1]):
                result[quadratic_row, other_column] *= 2
            return result
        if space_dimensions == (3, -1):  # a quadric is P1 x P1
            return _duplicate_row(delete_column(matrix, column), quadratic_row)
        if space_dimensions == (1, 2):  # the double cover of P2 branched over a conic is P1 x P1
            result = _duplicate_row(delete_column(matrix, column), linear_row)
            return delete_row(result, quadratic_row)
        if space_dimensions == (2, 2):  # with a (1, 1) column, a del Pezzo surface of degree 4
            for other_column in range(matrix.shape[1]):
                if supports[other_column] == support and sum_column(matrix, other_column) == 2:
                    result = delete_column(matrix, other_column)
                    result[linear_row, column - 1 if column > other_column else column] = 2
                    return result
    return matrix


@register_kernel
def _duplicate_row(matrix: np.ndarray, row: int) -> np.ndarray:
    """Return `matrix` with a copy of `row` appended."""
    result = resize_matrix(matrix, matrix.shape[0] + 1, matrix.shape[1])
    for column in range(matrix.shape[1]):
        result[-1, column] = matrix[row, column]
    return result
