from itertools import islice

import pytest

from cicy_mlflow.geometry.enumeration import enumerate_listed_matrices, enumerate_seeds
from cicy_mlflow.geometry.reduction import find_applicable_rewrites


@pytest.fixture(scope="module")
def seeds_by_dimension():
    return {dimension: enumerate_seeds(dimension) for dimension in (3, 4)}


@pytest.fixture(scope="module")
def fourfold_levels():
    return list(islice(enumerate_listed_matrices(4), 3))


@pytest.mark.parametrize(("dimension", "expected_count"), [(3, 54), (4, 381)])
def test_seed_count(seeds_by_dimension, dimension, expected_count):
    assert len(seeds_by_dimension[dimension]) == expected_count


def test_fourfold_seeds_have_up_to_five_rows(seeds_by_dimension):
    assert seeds_by_dimension[4].row_counts.max() == 5


def test_fourfolds_start_with_sextic(fourfold_levels):
    assert fourfold_levels[0].tolist()[:2] == [[[6]], [[4, 3]]]


def test_each_level_adds_one_row(fourfold_levels):
    assert [set(level.row_counts.tolist()) for level in fourfold_levels] == [{1}, {2}, {3}]


def test_listed_matrices_have_no_redundancy(fourfold_levels):
    assert [find_applicable_rewrites(level).any() for level in fourfold_levels] == [False] * 3
