"""Determinantal splits and contractions. Those that are ineffective preserve the manifold."""

from typing import Any

import numpy as np

from cicy_mlflow.geometry.batch import create_matrix_list
from cicy_mlflow.geometry.matching import Matching, compute_matching, has_nodes
from cicy_mlflow.geometry.matrix_ops import ONE, compare_columns, delete_row, sum_column
from cicy_mlflow.runtime.jit import register_kernel, register_nonallocating_kernel

# These are NumPy values, since Numba compiles a kernel again for each Python literal argument.
EFFECTIVE: Any = np.True_
INEFFECTIVE: Any = np.False_


@register_kernel
def enumerate_splits(
    matrix: np.ndarray, is_effective: bool, max_partition_count: int = 2**62
) -> list[np.ndarray]:
    """Return the effective splits of `matrix` if `is_effective`, and otherwise the ineffective.

    A split writes a column as a sum of columns, and joins them by a new last row of ones. A long
    column of an unlisted matrix has billions of such partitions, so only the first
    `max_partition_count` of each column are tested.
    """
    splits = create_matrix_list()
    matching = compute_matching(matrix)
    removed_columns = np.empty(1, np.int64)
    for column in range(matrix.shape[1]):
        is_duplicate = False
        for earlier_column in range(column):
            is_duplicate |= compare_columns(matrix, earlier_column, column) == 0
        if is_duplicate:
            continue
        removed_columns[0] = column
        # `parts` has one column for each part, and a last column for the unassigned remainder.
        parts = np.zeros((len(matrix), sum_column(matrix, column) + 1), np.int64)
        for row in range(len(matrix)):
            parts[row, 0] = matrix[row, column]
        part_supports = np.empty(parts.shape[1], np.int64)
        part_count = _advance_partition(parts, ONE)
        partition_count = 0
        while part_count and partition_count < max_partition_count:
            for part in range(part_count):
                part_supports[part] = 0
                for row in range(len(matrix)):
                    part_supports[part] |= min(parts[row, part], ONE) << row
            if has_nodes(matching, removed_columns, part_supports[:part_count]) == is_effective:
                splits.append(_split_column(matrix, column, parts, part_count))
            part_count = _advance_partition(parts, part_count)
            partition_count += 1
    return splits


@register_kernel
def is_ineffective_contraction(matrix: np.ndarray, matching: Matching, row: int) -> bool:
    """Return whether `row` of `matrix` can be contracted without changing the manifold.

    `matching` must be a matching of `matrix`.
    """
    joined_columns = np.empty(matrix.shape[1], np.int64)
    part_supports = np.empty(matrix.shape[1], np.int64)
    part_count = 0
    for column in range(matrix.shape[1]):
        if matrix[row, column] > 1:
            return False
        if matrix[row, column]:
            joined_columns[part_count] = column
            part_supports[part_count] = matching.supports[column] & ~(ONE << row)
            part_count += 1
    return not has_nodes(matching, joined_columns[:part_count], part_supports[:part_count])


@register_kernel
def contract_row(matrix: np.ndarray, index: int) -> np.ndarray:
    """Return `matrix` without the row at `index`, which must hold only zeros and ones.

    The columns that the row joined are replaced by their sum, as the last column.
    """
    other_rows = delete_row(matrix, index)
    column_count = 1
    for column in range(matrix.shape[1]):
        column_count += 1 - matrix[index, column]
    result = np.zeros((len(other_rows), column_count), np.int64)
    copied_count = 0
    for column in range(matrix.shape[1]):
        target_column = column_count - 1 if matrix[index, column] else copied_count
        copied_count += 1 - matrix[index, column]
        for row in range(len(other_rows)):
            result[row, target_column] += other_rows[row, column]
    return result


@register_kernel
def _split_column(
    matrix: np.ndarray, column: int, parts: np.ndarray, part_count: int
) -> np.ndarray:
    """Return `matrix` with `column` replaced by the first `part_count` `parts`, and a new row."""
    row_count = matrix.shape[0]
    copied_count = matrix.shape[1] - 1
    result = np.zeros((row_count + 1, copied_count + part_count), np.int64)
    for row in range(row_count):
        for index in range(copied_count):
            result[row, index] = matrix[row, index if index < column else index + 1]
        for part in range(part_count):
            result[row, copied_count + part] = parts[row, part]
            result[row_count, copied_count + part] = 1
    return result


@register_nonallocating_kernel
def _advance_partition(parts: np.ndarray, part_count: int) -> int:
    """Advance `parts` in place to the next partition into descending columns.

    Return its number of parts, or 0 after the last partition.
    """
    last_part = part_count - 1
    remainder = parts.shape[1] - 1
    while last_part >= 0:
        if not _decrement_part(parts, last_part, remainder):
            last_part -= 1
            continue
        while last_part == 0 or compare_columns(parts, last_part, last_part - 1) <= 0:
            if sum_column(parts, remainder) == 0:
                return last_part + 1
            last_part += 1
            for row in range(len(parts)):
                parts[row, last_part] = parts[row, remainder]
                parts[row, remainder] = 0
    return 0


@register_nonallocating_kernel
def _decrement_part(parts: np.ndarray, part: int, remainder: int) -> bool:
    """Make the column `part` the next smaller one that the column `remainder` allows.

    Return whether the part is still non-zero.
    """
    row = len(parts) - 1
    while parts[row, part] == 0:
        row -= 1
    parts[row, part] -= 1
    parts[row, remainder] += 1
    for later_row in range(row + 1, len(parts)):
        parts[later_row, part] = parts[later_row, remainder]
        parts[later_row, remainder] = 0
    return sum_column(parts, part) > 0
