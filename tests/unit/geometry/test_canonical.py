import json
import random

import pytest

from cicy_mlflow.geometry.canonical import canonicalize_batch
from tests.support.matrices import create_batch, shuffle_matrix
from tests.support.paths import READER_CASES
from tests.unit.geometry.generators import LARGE_QUINTICS


def count_canonical_forms(matrix, shuffle_count):
    generator = random.Random(4)
    matrices = [matrix, *(shuffle_matrix(matrix, generator) for _ in range(shuffle_count))]
    return len(set(canonicalize_batch(create_batch(matrices)).compute_matrix_ids()))


def test_shuffled_catalog_is_restored(original_catalog, threefold_matrices):
    generator = random.Random(3)
    batch = create_batch([shuffle_matrix(matrix, generator) for matrix in threefold_matrices])
    assert canonicalize_batch(batch).is_equal(original_catalog.batch).all()


@pytest.mark.parametrize("name", LARGE_QUINTICS)
def test_large_matrix_has_one_canonical_form(name):
    assert count_canonical_forms(LARGE_QUINTICS[name], shuffle_count=1) == 1


def test_symmetric_64_by_64_matrix_has_one_canonical_form():
    matrix = json.loads((READER_CASES / "symmetric-64.json").read_text())
    assert count_canonical_forms(matrix, shuffle_count=2) == 1
