import random

import numpy as np
import pandas as pd
import pytest

from cicy_mlflow import invariants, reduce
from cicy_mlflow.datasets.manifold_ids import identify_matrices
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.geometry.equivalence import apply_random_split
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.geometry.reduction import find_applicable_rewrites, reduce_batch
from tests.support.matrices import create_batch, rewrite_matrix
from tests.unit.geometry.generators import generate_random_batch


@pytest.fixture(scope="module")
def sample_batch(dimension, listed_batch, original_catalog):
    """150 listed matrices, and all the threefolds whose values are not proved."""
    indices = random.Random(2).sample(range(len(listed_batch)), 150)
    if dimension is THREEFOLD:
        indices += np.flatnonzero(~original_catalog.values["proved"]).tolist()
    return listed_batch[indices]


@pytest.fixture(scope="module")
def rewritten_batch(sample_batch):
    generator = random.Random(2)
    batch = create_batch([rewrite_matrix(matrix, generator, 2) for matrix in sample_batch.tolist()])
    resized_fraction = (batch.shapes != sample_batch.shapes).any(axis=1).mean()
    assert resized_fraction > 0.7
    return batch


@pytest.fixture(scope="module")
def random_batch():
    generator = np.random.default_rng(0)
    return apply_random_split(generate_random_batch(3, 3000, generator), generator)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        pytest.param([[2, 1], [0, 4]], [[4], [2]], id="conic"),
        pytest.param([[2, 2], [0, 3]], [[3], [2], [2]], id="quadric"),
        pytest.param([[2, 0], [1, 2], [0, 3]], [[3], [2], [2]], id="double-plane"),
        pytest.param([[1, 1, 1], [1, 2, 0], [0, 0, 3]], [[3, 0], [1, 2], [0, 2]], id="del-pezzo"),
    ],
)
def test_identity_is_applied(matrix, expected):
    assert reduce(matrix) == expected


def test_rewriting_preserves_values(sample_batch, rewritten_batch, dimension):
    actual = pd.DataFrame(compute_hodge_numbers(rewritten_batch, dimension))
    expected = pd.DataFrame(compute_hodge_numbers(sample_batch, dimension))
    pd.testing.assert_frame_equal(actual, expected)


def test_rewriting_preserves_manifold_id(sample_batch, rewritten_batch, dimension):
    actual = identify_matrices(rewritten_batch, dimension).manifold_ids
    expected = identify_matrices(sample_batch, dimension).manifold_ids
    assert np.mean(actual == expected) > 0.98  # a few equivalences need more than one step


def test_reduced_matrix_has_no_redundancy(rewritten_batch):
    assert not find_applicable_rewrites(reduce_batch(rewritten_batch)).any()


def test_listed_matrix_is_unchanged(sample_batch):
    assert reduce_batch(sample_batch).is_equal(sample_batch).all()


def test_random_matrix_reduces_into_catalog(random_batch, original_catalog):
    assert np.isin(
        reduce_batch(random_batch).compute_matrix_ids(), original_catalog.matrix_ids
    ).all()


def test_reduction_preserves_third_chern_number(random_batch, original_catalog):
    batch = random_batch[:150]
    catalog_indices = original_catalog.find_indices(reduce_batch(batch).compute_matrix_ids())
    actual = [compute_third_chern_number(matrix) for matrix in batch.tolist()]
    assert actual == original_catalog.values["euler"][catalog_indices].tolist()


def compute_third_chern_number(matrix):
    """Return the Euler number from the intersection numbers of `matrix`, without reducing it."""
    intersections = invariants(matrix).intersections
    degrees = np.array(matrix)
    row_term = np.einsum("rrr,r", intersections, degrees.sum(axis=1))
    column_term = np.einsum("rst,rj,sj,tj", intersections, degrees, degrees, degrees, optimize=True)
    return (row_term - column_term) // 3
