"""Elementary operations on the rows and columns of one matrix.

A set of rows is a signed 64-bit mask, which is negative if it contains the row of index 63. The
support of a column is the mask of the rows where the column is non-zero.
"""

from typing import Any

import numpy as np

from cicy_mlflow.runtime.jit import register_kernel, register_nonallocating_kernel

# Numba compiles a kernel again for each Python literal argument, but only once for NumPy integers.
int64: Any = np.int64
ONE = int64(1)

# The 64 signed powers of two have distinct remainders modulo 131.
_ROW_BY_REMAINDER = np.zeros(131, np.int64)
_ROW_BY_REMAINDER[(ONE << np.arange(64)) % 131] = np.arange(64)


@register_nonallocating_kernel
def find_lowest_row(row_mask: int) -> int:
    """Return the lowest row index in `row_mask`."""
    return _ROW_BY_REMAINDER[(row_mask & -row_mask) % 131]


@register_nonallocating_kernel
def count_mask_rows(row_mask: int) -> int:
    """Return the number of rows in `row_mask`."""
    count = 0
    while row_mask:
        row_mask &= row_mask - 1
        count += 1
    return count


@register_nonallocating_kernel
def create_full_mask(matrix: np.ndarray) -> int:
    """Return the mask of all the rows of `matrix`."""
    return ((ONE << (len(matrix) - 1)) - 1) * 2 + 1  # a shift by 64 would be undefined


@register_kernel
def compute_supports(matrix: np.ndarray) -> np.ndarray:
    """Return, for each column of `matrix`, the mask of the rows where it is non-zero."""
    supports = np.zeros(matrix.shape[1], np.int64)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            supports[column] |= min(matrix[row, column], ONE) << row
    return supports


@register_nonallocating_kernel
def sum_row(matrix: np.ndarray, row: int) -> int:
    """Return the sum of `row` of `matrix`, which is n + 1 for a projective space P^n."""
    total = 0
    for column in range(matrix.shape[1]):
        total += matrix[row, column]
    return total


@register_nonallocating_kernel
def sum_column(matrix: np.ndarray, column: int) -> int:
    """Return the sum of `column` of `matrix`."""
    total = 0
    for row in range(matrix.shape[0]):
        total += matrix[row, column]
    return total


@register_nonallocating_kernel
def compute_dimension(matrix: np.ndarray) -> int:
    """Return the complex dimension of the manifold that `matrix` describes."""
    dimension = -matrix.shape[1]
    for row in range(len(matrix)):
        dimension += sum_row(matrix, row) - 1
    return dimension


@register_nonallocating_kernel
def is_connected(supports: np.ndarray, rows: int) -> bool:
    """Return whether the columns with `supports` connect all the rows in the mask `rows`."""
    visited_rows = rows & -rows
    previous_rows = 0
    while visited_rows != previous_rows:
        previous_rows = visited_rows
        for support in supports:
            if support & visited_rows:
                visited_rows |= support & rows
    return visited_rows == rows


@register_kernel
def resize_matrix(matrix: np.ndarray, row_count: int, column_count: int) -> np.ndarray:
    """Return a copy of `matrix`, truncated or zero-padded to `row_count` x `column_count`."""
    result = np.zeros((row_count, column_count), np.int64)
    for row in range(min(row_count, matrix.shape[0])):
        for column in range(min(column_count, matrix.shape[1])):
            result[row, column] = matrix[row, column]
    return result


@register_kernel
def delete_row(matrix: np.ndarray, index: int) -> np.ndarray:
    """Return a copy of `matrix` without the row at `index`."""
    result = np.empty((matrix.shape[0] - 1, matrix.shape[1]), np.int64)
    for row in range(result.shape[0]):
        for column in range(result.shape[1]):
            result[row, column] = matrix[row if row < index else row + 1, column]
    return result


@register_kernel
def delete_column(matrix: np.ndarray, index: int) -> np.ndarray:
    """Return a copy of `matrix` without the column at `index`."""
    result = np.empty((matrix.shape[0], matrix.shape[1] - 1), np.int64)
    for row in range(result.shape[0]):
        for column in range(result.shape[1]):
            result[row, column] = matrix[row, column if column < index else column + 1]
    return result


@register_nonallocating_kernel
def compare_columns(matrix: np.ndarray, first: int, second: int) -> int:
    """Compare the columns `first` and `second` of `matrix` lexicographically.

    The result is negative, zero or positive if `first` is smaller, equal or larger.
    """
    for row in range(matrix.shape[0]):
        if matrix[row, first] != matrix[row, second]:
            return matrix[row, first] - matrix[row, second]
    return 0


@register_nonallocating_kernel
def compare_rows(matrix: np.ndarray, first: int, second: int) -> int:
    """Compare the rows `first` and `second` of `matrix`, with the signs of `compare_columns`."""
    for column in range(matrix.shape[1]):
        if matrix[first, column] != matrix[second, column]:
            return matrix[first, column] - matrix[second, column]
    return 0


@register_nonallocating_kernel
def compare_matrices(first: np.ndarray, second: np.ndarray) -> int:
    """Compare `first` and `second` in row-major order, with the signs of `compare_columns`.

    The two matrices must have the same shape.
    """
    for row in range(first.shape[0]):
        for column in range(first.shape[1]):
            if first[row, column] != second[row, column]:
                return first[row, column] - second[row, column]
    return 0
