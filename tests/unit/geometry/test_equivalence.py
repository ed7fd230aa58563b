import numpy as np
import pandas as pd
import pytest

from cicy_mlflow import invariants
from cicy_mlflow.datasets.catalogs.builtin import read_manifold_aliases
from cicy_mlflow.geometry.dimensions import FOURFOLD
from cicy_mlflow.geometry.equivalence import (
    find_equivalent_matrices,
    find_min_reachable_ids,
    traverse_equivalences,
)
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from tests.support.matrices import create_batch

# Two matrices of one four-fold. No sequence of steps leads from the second to the first.
IRREVERSIBLE_PAIR = [
    [[3, 2, 0, 0], [0, 0, 3, 1], [1, 0, 0, 1]],
    [[3, 2, 0, 0, 0], [0, 0, 2, 2, 1], [1, 0, 0, 0, 1]],
]


@pytest.fixture(scope="module")
def equivalent_batches(fourfold_batch):
    """Listed four-folds, and for each a matrix that is one step away."""
    neighbours, source_indices = find_equivalent_matrices(fourfold_batch)
    assert len(neighbours) > 20
    return fourfold_batch[source_indices], neighbours


def assert_equal_fourfold_values(actual_batch, expected_batch):
    pd.testing.assert_frame_equal(
        pd.DataFrame(compute_hodge_numbers(actual_batch, FOURFOLD)),
        pd.DataFrame(compute_hodge_numbers(expected_batch, FOURFOLD)),
    )


def find_manifold_ids(matrices):
    return [invariants(matrix).manifold for matrix in matrices]


def test_equivalent_matrices_have_equal_values(equivalent_batches):
    sources, neighbours = equivalent_batches
    assert_equal_fourfold_values(neighbours, sources)


def test_equivalent_matrices_have_equal_manifold_ids(equivalent_batches):
    sources, neighbours = equivalent_batches
    assert find_manifold_ids(neighbours[:20].tolist()) == find_manifold_ids(sources[:20].tolist())


def test_min_reachable_id_follows_edge_direction():
    ids = np.array(["a", "b", "c", "d"])
    actual = find_min_reachable_ids(ids, np.array(["d", "c", "a"]), np.array(["c", "b", "b"]))
    assert actual.tolist() == ["a", "b", "b", "b"]


def test_traversal_does_not_reverse_steps():
    batch = create_batch(IRREVERSIBLE_PAIR[1:])
    visited_batch, _ = traverse_equivalences(batch)
    assert IRREVERSIBLE_PAIR[0] not in visited_batch.tolist()


def test_alias_joins_irreversible_step():
    expected_id = create_batch(IRREVERSIBLE_PAIR).compute_matrix_ids()[0]
    assert find_manifold_ids(IRREVERSIBLE_PAIR) == [expected_id, expected_id]


def test_aliases_join_matrices_with_equal_values(fourfold_batch):
    index_by_id = {
        matrix_id: index for index, matrix_id in enumerate(fourfold_batch.compute_matrix_ids())
    }
    index_pairs = [
        (index_by_id[matrix_id], index_by_id[manifold_id])
        for matrix_id, manifold_id in read_manifold_aliases(FOURFOLD).items()
        if matrix_id in index_by_id and manifold_id in index_by_id
    ]
    assert len(index_pairs) > 5
    matrix_indices, manifold_indices = np.transpose(index_pairs)
    assert_equal_fourfold_values(fourfold_batch[matrix_indices], fourfold_batch[manifold_indices])
