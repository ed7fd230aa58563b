"""Enumeration of the catalogs of threefolds and four-folds from first principles."""

from collections.abc import Iterator

import numpy as np

from cicy_mlflow.geometry.batch import (
    MatrixBatch,
    Shape,
    create_matrix_list,
    extract_matrix,
    pack_matrices,
)
from cicy_mlflow.geometry.canonical import canonicalize_batch, canonicalize_matrix
from cicy_mlflow.geometry.hodge import has_independent_rows
from cicy_mlflow.geometry.reduction import apply_first_rewrite, find_applicable_rewrites
from cicy_mlflow.geometry.splitting import EFFECTIVE, INEFFECTIVE, enumerate_splits
from cicy_mlflow.runtime.jit import LazyJitFunction

FAVOURABLE_SHAPE = (15, 18)
_PARENT_CHUNK_SIZE = 16_384


def enumerate_listed_matrices(dimension: int) -> Iterator[MatrixBatch]:
    """Yield the catalog of `dimension`, as one sorted batch for each row count, in ascending order.

    The catalog is the closure of the seeds under effective splits, restricted to the matrices
    that do not reduce. A split adds one row, so each batch derives from the previous batch.
    """
    seeds = enumerate_seeds(dimension)
    row_count = 1
    level = seeds[seeds.row_counts == row_count]
    while len(level):
        yield level
        row_count += 1
        batches = [seeds[seeds.row_counts == row_count]]
        for start in range(0, len(level), _PARENT_CHUNK_SIZE):
            parents = level[start : start + _PARENT_CHUNK_SIZE]
            children = _enumerate_listed_splits(parents.arrays, row_count, row_count + dimension)
            batches.append(MatrixBatch(*children).deduplicate_matrices()[0])
        level = MatrixBatch.from_batches(batches).deduplicate_matrices()[0]


def enumerate_seeds(dimension: int) -> MatrixBatch:
    """Return the matrices of `dimension` that do not reduce and have no row to contract.

    Each of their rows has an entry of at least 2. A connected matrix is a spanning tree of ones,
    plus `dimension` + 1 increments of its entries. Every row of a seed needs an increment, and so
    does every column that is a leaf of the tree.
    """
    increment_count = dimension + 1
    max_shape = increment_count, 2 * increment_count - 1
    trees = [MatrixBatch.from_padded(np.ones((1, 1, 1), np.uint8))]
    while len(trees[-1]):
        trees.append(
            _deduplicate_permutations(_enumerate_increments(trees[-1], max_shape, as_leaf=True))
        )
    candidates = MatrixBatch.from_batches(trees)
    for remaining_count in range(increment_count, -1, -1):
        binary_row_counts = (candidates.entries.max(axis=2) == 1).sum(axis=1)
        linear_column_counts = (candidates.entries.sum(axis=1) == 1).sum(axis=1)
        is_feasible = np.maximum(binary_row_counts, linear_column_counts) <= remaining_count
        candidates = _deduplicate_permutations(candidates[is_feasible])
        if remaining_count:
            candidates = _enumerate_increments(candidates, max_shape, as_leaf=False)
    return candidates[find_applicable_rewrites(candidates) == 0]


def find_favourable_matrices(batch: MatrixBatch, row_counts: np.ndarray) -> MatrixBatch:
    """Return the threefolds of `batch`, split ineffectively into `row_counts` independent rows.

    A matrix is unchanged if no sequence of splits reaches its row count.
    """
    return MatrixBatch(*_split_to_row_counts((*batch.arrays, row_counts), *FAVOURABLE_SHAPE))


def _deduplicate_permutations(batch: MatrixBatch) -> MatrixBatch:
    """Return the distinct canonical forms of the matrices in `batch`."""
    return canonicalize_batch(batch).deduplicate_matrices()[0]


def _enumerate_increments(batch: MatrixBatch, max_shape: Shape, as_leaf: bool) -> MatrixBatch:
    """Return every result of adding 1 to one entry of a matrix of `batch`, within `max_shape`.

    The entry is in a new row or a new column if `as_leaf` is true, and inside the matrix otherwise.
    """
    indices, rows, columns = np.indices((len(batch), *max_shape)).reshape(3, -1)
    offsets = np.column_stack([rows, columns]) - batch.shapes[indices]
    if as_leaf:
        is_allowed = (offsets.max(axis=1) == 0) & (offsets.min(axis=1) < 0)
    else:
        is_allowed = offsets.max(axis=1) < 0
    entries = batch.pad_entries(max_shape)[indices[is_allowed]]
    entries[np.arange(len(entries)), rows[is_allowed], columns[is_allowed]] += 1
    return MatrixBatch.from_padded(entries)


@LazyJitFunction
def _enumerate_listed_splits(
    entries: np.ndarray, shapes: np.ndarray, max_row_count: int, max_column_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the effective splits that do not reduce, in canonical order."""
    results = create_matrix_list()
    for index in range(len(shapes)):
        for split in enumerate_splits(extract_matrix(entries, shapes, index), EFFECTIVE):
            if apply_first_rewrite(split).shape == split.shape:
                results.append(canonicalize_matrix(split))
    return pack_matrices(results, max_row_count, max_column_count)


@LazyJitFunction
def _split_to_row_counts(
    entries: np.ndarray,
    shapes: np.ndarray,
    row_counts: np.ndarray,
    max_row_count: int,
    max_column_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Search depth first through the ineffective splits whose new row is a new class."""
    results = create_matrix_list()
    for index in range(len(shapes)):
        result = extract_matrix(entries, shapes, index)
        stack = [result]
        while len(stack):
            matrix = stack.pop()
            if matrix.shape[1] > max_column_count or not has_independent_rows(matrix):
                continue
            matrix = canonicalize_matrix(matrix)
            if len(matrix) >= row_counts[index]:
                result = matrix
                break
            children = enumerate_splits(matrix, INEFFECTIVE)
            while len(children):
                stack.append(children.pop())
        results.append(result)
    return pack_matrices(results, max_row_count, max_column_count)
