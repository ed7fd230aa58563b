"""The canonical order of rows and columns.

Ids, data splits and saved models all depend on this order, so it must never change.
docs/geometry.md defines it independently of the code, and a test pins it over the whole catalog.
"""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.geometry.batch import (
    MatrixBatch,
    create_matrix_list,
    extract_matrix,
    pack_matrices,
)
from cicy_mlflow.geometry.matrix_ops import (
    ONE,
    compare_columns,
    compare_matrices,
    compare_rows,
    find_lowest_row,
    int64,
)
from cicy_mlflow.geometry.refinement import (
    build_adjacency_lists,
    compute_initial_colours,
    refine_colours,
)
from cicy_mlflow.runtime.jit import LazyJitFunction, register_kernel, register_nonallocating_kernel


def canonicalize_batch(batch: MatrixBatch) -> MatrixBatch:
    """Return each matrix of `batch` with its rows and columns in canonical order."""
    return MatrixBatch(*_canonicalize_matrices(batch.arrays))


@LazyJitFunction
def _canonicalize_matrices(
    entries: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    results = create_matrix_list()
    for index in range(len(shapes)):
        results.append(canonicalize_matrix(extract_matrix(entries, shapes, index)))
    return pack_matrices(results, entries.shape[1], entries.shape[2])


class _Node(NamedTuple):
    """An inner node of the search tree. `tied_colour` is the lowest colour of several rows."""

    row_colours: np.ndarray
    column_colours: np.ndarray
    tied_colour: int


class _Leaf(NamedTuple):
    """A leaf of the search tree. `path` holds the row that was individualized at each depth."""

    matrix: np.ndarray
    row_colours: np.ndarray
    path: np.ndarray


@register_kernel
def canonicalize_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return the one representative of all the row and column permutations of `matrix`."""
    result = _find_max_leaf(matrix)
    # Sorting rows and columns alternately makes connected rows adjacent, from which models learn
    # much better. Each pass makes the matrix lexicographically larger, so the loop terminates.
    while _sort_rows(result):
        _sort_columns(result)
    return result


@register_kernel
def _find_max_leaf(matrix: np.ndarray) -> np.ndarray:
    """Return the largest leaf of the individualization-refinement search tree of `matrix`."""
    row_lists, column_lists = build_adjacency_lists(matrix)
    row_colours = compute_initial_colours(row_lists)
    column_colours = compute_initial_colours(column_lists)
    tied_colour = refine_colours(row_lists, column_lists, row_colours, column_colours)
    if tied_colour < 0:
        return _order_by_colour(matrix, row_colours)
    max_matrix = np.zeros(matrix.shape, np.int64)
    stack = [_Node(row_colours, column_colours, tied_colour)]
    path = np.zeros(len(matrix), np.int64)
    path[0] = -1
    # Both lists start empty. The comprehensions let Numba infer their element types.
    leaves = [_Leaf(max_matrix, row_colours, path) for _ in range(0)]
    automorphisms = [row_colours for _ in range(0)]
    while len(stack):
        depth = len(stack) - 1
        node = stack[depth]
        path[depth] = _select_next_row(matrix, node, path, depth, automorphisms)
        if path[depth] < 0:
            stack.pop()
            continue
        row_colours = node.row_colours.copy()
        column_colours = node.column_colours.copy()
        for row in range(len(row_colours)):
            if row_colours[row] == node.tied_colour and row != path[depth]:
                row_colours[row] += 1
        tied_colour = refine_colours(row_lists, column_lists, row_colours, column_colours)
        if tied_colour >= 0:
            stack.append(_Node(row_colours, column_colours, tied_colour))
            path[depth + 1] = -1
            continue
        leaf = _Leaf(_order_by_colour(matrix, row_colours), row_colours, path.copy())
        for earlier_leaf in leaves:
            if compare_matrices(earlier_leaf.matrix, leaf.matrix) == 0:
                # Equal leaves define an automorphism, so the subtree below the depth at which
                # their paths diverge repeats a subtree that was already visited.
                automorphisms.append(_compute_automorphism(leaf, earlier_leaf))
                common_depth = 0
                while path[common_depth] == earlier_leaf.path[common_depth]:
                    common_depth += 1
                while len(stack) > common_depth + 1:
                    stack.pop()
                break
        else:
            leaves.append(leaf)
            if compare_matrices(leaf.matrix, max_matrix) > 0:
                max_matrix = leaf.matrix
    return max_matrix


@register_kernel
def _select_next_row(
    matrix: np.ndarray, node: _Node, path: np.ndarray, depth: int, automorphisms: list[np.ndarray]
) -> int:
    """Return the next tied row that no known automorphism maps to an earlier row, or -1."""
    for row in range(path[depth] + 1, len(matrix)):
        if node.row_colours[row] != node.tied_colour:
            continue
        earlier_rows = 0
        for earlier_row in range(row):
            earlier_rows |= int64(node.row_colours[earlier_row] == node.tied_colour) << earlier_row
        if not earlier_rows:
            return row
        if _can_swap_rows(matrix, find_lowest_row(earlier_rows), row):
            continue
        if not _compute_orbit(row, path, depth, automorphisms) & earlier_rows:
            return row
    return -1


@register_kernel
def _can_swap_rows(matrix: np.ndarray, first: int, second: int) -> bool:
    """Return whether swapping the rows `first` and `second` only permutes the columns."""
    is_matched = np.zeros(matrix.shape[1], np.bool_)
    for column in range(matrix.shape[1]):
        if is_matched[column] or matrix[first, column] == matrix[second, column]:
            continue
        for other in range(column + 1, matrix.shape[1]):
            if not is_matched[other] and _is_swapped_column(matrix, column, other, first, second):
                is_matched[other] = True
                break
        else:
            return False
    return True


@register_nonallocating_kernel
def _is_swapped_column(
    matrix: np.ndarray, column: int, other: int, first: int, second: int
) -> bool:
    """Return whether the column `other` is `column` with the rows `first` and `second` swapped."""
    if matrix[first, other] != matrix[second, column]:
        return False
    for row in range(len(matrix)):
        source_row = second if row == first else first if row == second else row
        if matrix[row, other] != matrix[source_row, column]:
            return False
    return True


@register_kernel
def _compute_orbit(row: int, path: np.ndarray, depth: int, automorphisms: list[np.ndarray]) -> int:
    """Return the orbit of `row`, as a mask, under the `automorphisms` that fix `path[:depth]`."""
    orbit = ONE << row
    previous_orbit = 0
    while orbit != previous_orbit:
        previous_orbit = orbit
        for automorphism in automorphisms:
            fixed_count = 0
            while fixed_count < depth and automorphism[path[fixed_count]] == path[fixed_count]:
                fixed_count += 1
            if fixed_count == depth:
                for source_row in range(len(automorphism)):
                    orbit |= (orbit >> source_row & 1) << automorphism[source_row]
    return orbit


@register_kernel
def _compute_automorphism(leaf: _Leaf, equal_leaf: _Leaf) -> np.ndarray:
    """Return the permutation that maps each row of `leaf` to the row of equal colour."""
    row_by_colour = leaf.row_colours.copy()
    permutation = leaf.row_colours.copy()
    for row in range(len(permutation)):
        row_by_colour[equal_leaf.row_colours[row]] = row
    for row in range(len(permutation)):
        permutation[row] = row_by_colour[leaf.row_colours[row]]
    return permutation


@register_kernel
def _order_by_colour(matrix: np.ndarray, row_colours: np.ndarray) -> np.ndarray:
    """Return `matrix` with its rows by descending colour, and then its columns sorted."""
    result = np.empty(matrix.shape, np.int64)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            result[len(matrix) - 1 - row_colours[row], column] = matrix[row, column]
    _sort_columns(result)
    return result


@register_nonallocating_kernel
def _sort_columns(matrix: np.ndarray) -> None:
    """Sort the columns of `matrix` in place, in descending lexicographic order."""
    for start in range(matrix.shape[1] - 1):
        largest = start
        for column in range(start + 1, matrix.shape[1]):
            if compare_columns(matrix, column, largest) > 0:
                largest = column
        if largest != start:
            for row in range(matrix.shape[0]):
                matrix[row, start], matrix[row, largest] = matrix[row, largest], matrix[row, start]


@register_kernel
def _sort_rows(matrix: np.ndarray) -> bool:
    """Sort adjacent rows of equal sum and maximum in place, and return whether any row moved.

    The order is descending and lexicographic.
    """
    keys = np.empty(len(matrix), np.int64)
    has_moved = False
    for row in range(matrix.shape[0]):
        row_sum = max_entry = 0
        for column in range(matrix.shape[1]):
            row_sum += matrix[row, column]
            max_entry = max(max_entry, matrix[row, column])
        keys[row] = row_sum << 8 | max_entry
        index = row
        while (
            index and keys[index - 1] == keys[index] and compare_rows(matrix, index, index - 1) > 0
        ):
            for column in range(matrix.shape[1]):
                upper_entry = matrix[index - 1, column]
                matrix[index - 1, column] = matrix[index, column]
                matrix[index, column] = upper_entry
            index -= 1
            has_moved = True
    return has_moved
