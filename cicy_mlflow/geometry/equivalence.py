"""Different matrices that describe the same manifold."""

import numpy as np

from cicy_mlflow.geometry.batch import (
    MatrixBatch,
    create_matrix_list,
    extract_matrix,
    pack_matrices,
)
from cicy_mlflow.geometry.matching import compute_matching
from cicy_mlflow.geometry.matrix_ops import compare_matrices, int64
from cicy_mlflow.geometry.reduction import reduce_matrix
from cicy_mlflow.geometry.splitting import (
    INEFFECTIVE,
    contract_row,
    enumerate_splits,
    is_ineffective_contraction,
)
from cicy_mlflow.runtime.jit import LazyJitFunction

_MAX_LISTED_SHAPE = (16, 20)
_MAX_RANDOM_PARTITION_COUNT = 200


def find_equivalent_matrices(batch: MatrixBatch) -> tuple[MatrixBatch, np.ndarray]:
    """Return the listed matrices one step from those of `batch`, and the index of each source.

    `batch` must hold listed matrices. A step is an ineffective split, the ineffective contraction
    of another row, and a reduction.
    """
    entries, shapes, counts = _find_neighbours(batch.arrays)
    return MatrixBatch(entries, shapes), np.arange(len(batch)).repeat(counts)


def find_min_reachable_ids(ids: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the minimum id reachable from each of `ids`, by edges from `sources` to `targets`."""
    unique_ids, indices = np.unique(np.concatenate([ids, sources, targets]), return_inverse=True)
    start_indices, source_indices, target_indices = np.split(
        indices, [len(ids), len(ids) + len(sources)]
    )
    min_indices = np.arange(len(unique_ids))
    while (min_indices[target_indices] < min_indices[source_indices]).any():
        np.minimum.at(min_indices, source_indices, min_indices[target_indices])
    return unique_ids[min_indices[start_indices]]


def traverse_equivalences(batch: MatrixBatch) -> tuple[MatrixBatch, np.ndarray]:
    """Return all the listed matrices that steps reach from the listed matrices of `batch`.

    The second result is the minimum id that is reachable from each matrix of `batch`.
    """
    ids = batch.compute_matrix_ids()
    visited_ids = set(ids.tolist())
    frontier = batch.deduplicate_matrices()[0]
    visited_batches = [frontier]
    sources = [ids[:0]]
    targets = [ids[:0]]
    while len(frontier):
        neighbours, source_indices = find_equivalent_matrices(frontier)
        sources.append(frontier.compute_matrix_ids()[source_indices])
        targets.append(neighbours.compute_matrix_ids())
        neighbour_ids = targets[-1].tolist()
        is_new = np.array([matrix_id not in visited_ids for matrix_id in neighbour_ids], bool)
        visited_ids.update(neighbour_ids)
        frontier = neighbours[is_new].deduplicate_matrices()[0]
        visited_batches.append(frontier)
    min_ids = find_min_reachable_ids(ids, np.concatenate(sources), np.concatenate(targets))
    return MatrixBatch.from_batches(visited_batches), min_ids


def apply_random_split(batch: MatrixBatch, generator: np.random.Generator) -> MatrixBatch:
    """Return each matrix of `batch` after one ineffective split, which `generator` selects.

    A matrix that has no ineffective split is unchanged.
    """
    row_count, column_count = batch.max_shape
    # A column splits into at most as many parts as the sum of its entries.
    max_part_count = int(batch.entries.sum(axis=1).max(initial=1))
    arrays = *batch.arrays, generator.integers(2**31, size=len(batch))
    return MatrixBatch(*_split_matrices(arrays, row_count + 1, column_count + max_part_count))


@LazyJitFunction
def _find_neighbours(
    entries: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the entries and shapes of all the neighbours, and their count for each matrix."""
    neighbours = create_matrix_list()
    counts = np.zeros(len(shapes), np.int64)
    for index in range(len(shapes)):
        matrix = extract_matrix(entries, shapes, index)
        visited = [matrix]
        for split in enumerate_splits(matrix, INEFFECTIVE):
            matching = compute_matching(split)
            for row in range(len(split) - 1):
                if is_ineffective_contraction(split, matching, row):
                    result = reduce_matrix(contract_row(split, row))
                    is_new = True
                    for other in visited:
                        if other.shape == result.shape and compare_matrices(other, result) == 0:
                            is_new = False
                    if is_new:
                        visited.append(result)
                        neighbours.append(result)
        counts[index] = len(visited) - 1
    neighbour_entries, neighbour_shapes = pack_matrices(
        neighbours, _MAX_LISTED_SHAPE[0], _MAX_LISTED_SHAPE[1]
    )
    return neighbour_entries, neighbour_shapes, counts


@LazyJitFunction
def _split_matrices(
    entries: np.ndarray,
    shapes: np.ndarray,
    random_integers: np.ndarray,
    max_row_count: int,
    max_column_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    results = create_matrix_list()
    for index in range(len(shapes)):
        matrix = extract_matrix(entries, shapes, index)
        splits = enumerate_splits(matrix, INEFFECTIVE, int64(_MAX_RANDOM_PARTITION_COUNT))
        results.append(splits[random_integers[index] % len(splits)] if len(splits) else matrix)
    return pack_matrices(results, max_row_count, max_column_count)
