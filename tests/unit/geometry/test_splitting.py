import random
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest

from cicy_mlflow.geometry.canonical import canonicalize_matrix
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.geometry.matching import compute_matching
from cicy_mlflow.geometry.splitting import (
    contract_row,
    enumerate_splits,
    is_ineffective_contraction,
)
from tests.support.matrices import create_batch


class SplitCase(NamedTuple):
    parent: np.ndarray
    split: np.ndarray
    is_effective: bool


@pytest.fixture(scope="module")
def split_cases(listed_batch):
    """Up to 8 effective and 8 ineffective splits of each of 25 listed matrices."""
    indices = random.Random(1).sample(range(len(listed_batch)), 25)
    cases = [
        SplitCase(parent, split, is_effective)
        for parent in map(np.array, listed_batch[indices].tolist())
        for is_effective in (True, False)
        for split in enumerate_splits(parent, is_effective)[:8]
    ]
    assert {case.is_effective for case in cases} == {True, False}
    return cases


def compute_euler_changes(cases, dimension):
    parent_values = compute_hodge_numbers(create_batch([case.parent for case in cases]), dimension)
    split_values = compute_hodge_numbers(create_batch([case.split for case in cases]), dimension)
    return split_values["euler"] - parent_values["euler"]


def multiply_by_class(polynomial, degrees):
    """Return the dense `polynomial` times the linear form `degrees`, truncated to its shape."""
    product = np.zeros_like(polynomial)
    for row in np.flatnonzero(degrees):
        product.swapaxes(0, row)[1:] += degrees[row] * polynomial.swapaxes(0, row)[:-1]
    return product


def multiply_by_chern_class(polynomial, bundles, degree):
    """Return `polynomial` times the Chern class of `degree` of the sum of the line `bundles`."""
    terms = (
        reduce(multiply_by_class, subset, polynomial) for subset in combinations(bundles, degree)
    )
    return sum(terms, np.zeros_like(polynomial))


def compute_singular_locus_degree(case, dimension):
    """Return the degree of the singular locus of a split's determinant, without any matching.

    By Porteous's formula, the class of the locus is c2^2 - c1 c3 of the sum of the parts.
    """
    columns = case.split[:-1].T
    is_part = case.split[-1] == 1
    hyperplanes = [np.ones(len(case.parent), int)] * (dimension.value - 3)
    unit = np.zeros(case.parent.sum(axis=1), int)
    unit.flat[0] = 1
    variety = reduce(multiply_by_class, [*columns[~is_part], *hyperplanes], unit)
    parts = columns[is_part]
    c2_c2 = multiply_by_chern_class(multiply_by_chern_class(variety, parts, 2), parts, 2)
    c1_c3 = multiply_by_chern_class(multiply_by_chern_class(variety, parts, 1), parts, 3)
    return (c2_c2 - c1_c3).flat[-1]


def test_effective_split_has_singular_locus(split_cases, dimension):
    # The Euler number cannot decide this for a four-fold, whose singular curve may be a torus.
    actual = [compute_singular_locus_degree(case, dimension) > 0 for case in split_cases]
    assert actual == [case.is_effective for case in split_cases]


def test_ineffective_split_preserves_euler_number(split_cases, dimension):
    cases = [case for case in split_cases if not case.is_effective]
    assert not compute_euler_changes(cases, dimension).any()


@pytest.mark.parametrize("dimension", [THREEFOLD], ids=["threefold"], indirect=True)
def test_each_node_adds_two_to_euler_number(split_cases, dimension):
    node_counts = np.array([compute_singular_locus_degree(case, dimension) for case in split_cases])
    np.testing.assert_array_equal(compute_euler_changes(split_cases, dimension), 2 * node_counts)


def test_contraction_has_effectiveness_of_split(split_cases):
    actual = [
        is_ineffective_contraction(case.split, compute_matching(case.split), len(case.split) - 1)
        for case in split_cases
    ]
    assert actual == [not case.is_effective for case in split_cases]


def test_contraction_inverts_split(split_cases):
    for parent, split, _ in split_cases:
        actual = canonicalize_matrix(contract_row(split, len(split) - 1))
        np.testing.assert_array_equal(actual, parent)
