"""Invariants against known values, identities, a reference expansion and the published list."""

import random
import re
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest

from cicy_mlflow import invariants
from cicy_mlflow.formats.readers import read_file
from tests.support.matrices import rewrite_matrix

QUINTIC = [[5]]
SEXTIC = [[6]]
SCHOEN = [[1, 1], [3, 0], [0, 3]]


@pytest.fixture(scope="module")
def sample_invariants(threefold_matrices, fourfold_batch):
    """The invariants of listed threefolds and four-folds, and of rewritten forms of some."""
    generator = random.Random(0)
    matrices = generator.sample(threefold_matrices, 25)
    matrices += generator.sample(fourfold_batch.tolist(), 25)
    matrices += [rewrite_matrix(matrix, generator, 2) for matrix in matrices[::3]]
    return list(map(invariants, matrices))


@pytest.fixture(scope="module")
def permuted_cases(sample_invariants):
    """Triples of invariants, a row permutation, and the invariants of the permuted matrix."""
    generator = np.random.default_rng(1)
    cases = []
    for original in sample_invariants[::2]:
        order = generator.permutation(len(original.matrix))
        cases.append((original, order, invariants(np.array(original.matrix)[order, ::-1])))
    return cases


@pytest.fixture(scope="module")
def favourable_pairs(threefold_matrices):
    """Pairs of the invariants of a listed threefold and those of its favourable matrix."""
    originals = map(invariants, random.Random(1).sample(threefold_matrices, 20))
    return [(original, invariants(original.favourable)) for original in originals]


def expand_normal_class(matrix):
    """Return the coefficients of the product of the equations' classes, by dense multiplication."""
    coefficients = np.zeros([sum(row) for row in matrix], int)
    coefficients.flat[0] = 1
    for column in zip(*matrix, strict=True):
        coefficients = sum(
            degree * np.delete(np.insert(coefficients, 0, 0, row), -1, row)
            for row, degree in enumerate(column)
        )
    return coefficients


@pytest.mark.parametrize(("matrix", "expected"), [(QUINTIC, 5), (SEXTIC, 6)])
def test_hypersurface_intersection_number(matrix, expected):
    assert invariants(matrix).intersections.item() == expected


@pytest.mark.parametrize(("matrix", "expected"), [(QUINTIC, [50]), (SEXTIC, [[90]])])
def test_hypersurface_c2(matrix, expected):
    assert invariants(matrix).c2.tolist() == expected


def test_sextic_diamond():
    assert invariants(SEXTIC).diamond[4] == [1, 426, 1752, 426, 1]


def test_schoen_rows_span_three_classes():
    assert invariants(SCHOEN).spanned_classes == 3


def test_schoen_has_no_favourable_matrix():
    assert invariants(SCHOEN).favourable is None


def test_schoen_has_other_listed_matrices():
    assert len(invariants(SCHOEN).other_listed) == 14


def test_quintic_has_no_fibration():
    assert invariants(QUINTIC).fibrations == []


def test_schoen_fibrations():
    actual = [(fibration.fibre, fibration.rows) for fibration in invariants(SCHOEN).fibrations]
    assert actual == [
        ("elliptic curve", (0, 1)),
        ("elliptic curve", (0, 2)),
        ("abelian surface", (0,)),
    ]


def test_fourfold_fibration_counts():
    actual = Counter(fibration.fibre for fibration in invariants([[2]] * 5).fibrations)
    assert actual == {"elliptic curve": 10, "K3 surface": 10, "Calabi-Yau threefold": 5}


def test_favourable_rows_are_basis(favourable_pairs):
    for original, favourable in favourable_pairs:
        assert len(favourable.matrix) == original.hodge.h11
        assert favourable.spanned_classes == original.hodge.h11


def test_favourable_matrix_has_same_manifold(favourable_pairs):
    for original, favourable in favourable_pairs:
        assert favourable.manifold == original.manifold


def test_riemann_roch_gives_integers(sample_invariants):
    generator = np.random.default_rng(0)
    for result in sample_invariants:
        for bundle in generator.integers(-5, 6, (5, len(result.matrix))):
            cubic_term = result.intersections @ bundle @ bundle @ bundle
            if result.dimension == 3:
                assert (2 * cubic_term + result.c2 @ bundle) % 12 == 0
            else:
                assert (cubic_term @ bundle + result.c2 @ bundle @ bundle) % 24 == 0


@pytest.mark.parametrize("name", ["intersections", "c2"])
def test_row_permutation_permutes_tensor(permuted_cases, name):
    for original, order, permuted in permuted_cases:
        tensor = getattr(original, name)
        expected = tensor[np.ix_(*[order] * tensor.ndim)]
        np.testing.assert_array_equal(getattr(permuted, name), expected)


def test_row_permutation_permutes_fibrations(permuted_cases):
    for original, order, permuted in permuted_cases:
        actual = {
            (fibration.fibre, frozenset(order[list(fibration.rows)].tolist()))
            for fibration in permuted.fibrations
        }
        expected = {
            (fibration.fibre, frozenset(fibration.rows)) for fibration in original.fibrations
        }
        assert actual == expected


@pytest.mark.parametrize("name", ["manifold", "reduced", "hodge"])
def test_row_permutation_preserves_attribute(permuted_cases, name):
    for original, _, permuted in permuted_cases:
        assert getattr(permuted, name) == getattr(original, name)


def test_intersections_match_dense_expansion(threefold_matrices):
    for matrix in [matrix for matrix in threefold_matrices if len(matrix) <= 4][::20]:
        coefficients = expand_normal_class(matrix)
        actual = invariants(matrix).intersections
        for rows in combinations_with_replacement(range(len(matrix)), 3):
            exponents = np.array(coefficients.shape) - 1 - np.bincount(rows, minlength=len(matrix))
            expected = coefficients[tuple(exponents)] if exponents.min() >= 0 else 0
            assert actual[rows] == expected


def test_c2_matches_published_list(published_directory):
    checked_count = 0
    for records, batch, product_mask, _ in read_file(published_directory / "cicylist.txt"):
        for record, matrix, is_product in zip(records, batch.tolist(), product_mask, strict=True):
            if not is_product:
                c2_text = dict(zip(*record.fields, strict=True))["c2"]
                expected = list(map(int, re.findall(r"\d+", c2_text)))
                assert invariants(matrix).c2.tolist() == expected
                checked_count += 1
    assert checked_count == 7868
