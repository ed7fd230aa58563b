"""A topological signature that does not depend on the order of rows and columns."""

import numpy as np

from cicy_mlflow.geometry import intersection

type Signature = tuple[tuple[int, int, int], ...]


def compute_signature(matrix: np.ndarray) -> Signature:
    """Return the sorted triples (x^2 w^(d-2), x w^(d-1), 2 c2 x w^(d-3)) of `matrix`.

    Here x is the hyperplane class of one row, w is the sum of these classes, and d is the
    dimension. Two matrices whose intersection numbers and c2 are equal up to the order of their
    rows have equal signatures.
    """
    tensor = intersection.to_symmetric_tensor(
        intersection.compute_intersections(matrix), len(matrix)
    )
    cubic_form = tensor.sum(axis=tuple(range(3, tensor.ndim)))
    quadratic_form = cubic_form.sum(axis=2)
    twice_c2 = np.tensordot(intersection.compute_twice_c2_class(matrix), cubic_form, 2)
    row_triples = np.column_stack([quadratic_form.diagonal(), quadratic_form.sum(axis=1), twice_c2])
    return tuple(sorted(map(tuple, row_triples.tolist())))
