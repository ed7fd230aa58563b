"""Intersection numbers of the hyperplane classes, and the second Chern class.

The results are exact, in Python integers, and follow the row order of the input matrix. A
polynomial is a dict from terms to coefficients. A term is an integer with one byte for each row,
which holds the remaining degree: how many more factors of that row's class the term can take.
"""

from collections import defaultdict
from itertools import permutations

import numpy as np

from cicy_mlflow.errors import InvalidMatrixError
from cicy_mlflow.geometry.batch import format_shape
from cicy_mlflow.geometry.euler import compute_elimination_order
from cicy_mlflow.geometry.matrix_ops import compute_dimension, compute_supports, create_full_mask

MAX_TERMS = 2_000_000

Intersections = dict[tuple[int, ...], int]
"""The non-zero integrals of products of hyperplane classes, keyed by ascending row indices."""


def compute_intersections(matrix: np.ndarray) -> Intersections:
    """Return the non-zero intersection numbers of `matrix`.

    Each term of the product of the columns gives one number: its coefficient is the integral of
    the monomial that completes the term to the top degree of the ambient space.
    """
    space_dimensions = matrix.sum(axis=1) - 1
    dimension = int(compute_dimension(matrix))
    with np.errstate(over="ignore"):
        order, _, _ = compute_elimination_order(
            compute_supports(matrix), space_dimensions, create_full_mask(matrix)
        )
    columns = matrix.T.tolist()
    remaining_column_counts = (matrix > 0).sum(axis=1).tolist()
    product = {int.from_bytes(bytes(space_dimensions.tolist()), "little"): 1}
    finished_mask = 0
    for column in order.tolist():
        next_product: dict[int, int] = defaultdict(int)
        for row, degree in enumerate(columns[column]):
            if degree:
                row_mask = 255 << 8 * row
                row_unit = 1 << 8 * row
                for term, coefficient in product.items():
                    if term & row_mask:
                        next_product[term - row_unit] += degree * coefficient
                remaining_column_counts[row] -= 1
                if not remaining_column_counts[row]:
                    finished_mask |= row_mask
        # The remaining degrees of the finished rows cannot sum to more than the dimension.
        # An integer is congruent to the sum of its bytes modulo 255.
        product = {
            term: coefficient
            for term, coefficient in next_product.items()
            if (term & finished_mask) % 255 <= dimension
        }
        if len(product) > MAX_TERMS:
            raise InvalidMatrixError(
                f"the intersection numbers of the {format_shape(matrix.shape)} matrix need more "
                f"than the limit of {MAX_TERMS:,} terms; reduce the matrix first"
            )
    return dict(sorted((_decode_term(term), coefficient) for term, coefficient in product.items()))


def to_symmetric_tensor(intersections: Intersections, row_count: int) -> np.ndarray:
    """Return `intersections` as a dense symmetric tensor whose axes have length `row_count`."""
    indices = np.array(list(intersections)).T
    values = list(intersections.values())
    tensor = np.zeros((row_count,) * len(indices), np.int64)
    for permuted_indices in permutations(indices):
        tensor[permuted_indices] = values
    return tensor


def compute_twice_c2_class(matrix: np.ndarray) -> np.ndarray:
    """Return 2 c2 of `matrix`, as a quadratic form in the hyperplane classes.

    The form is the sum of L^2 over the columns, minus the sum of (n + 1) x^2 over the rows.
    """
    return matrix @ matrix.T - np.diag(matrix.sum(axis=1))


def _decode_term(term: int) -> tuple[int, ...]:
    """Return the row indices in ascending order, each repeated by its byte in `term`."""
    rows: list[int] = []
    while term:
        rows.append((term.bit_length() - 1) // 8)
        term -= 1 << 8 * rows[-1]
    return tuple(reversed(rows))
