"""The fibrations that are visible in a matrix: its projections onto the bases of sets of rows."""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.geometry.matching import compute_matching, find_base
from cicy_mlflow.geometry.matrix_ops import ONE, compute_dimension, int64

_FIBRE_BY_FACTOR_DIMENSIONS = {
    (1,): "elliptic curve",
    (2,): "K3 surface",
    (3,): "Calabi-Yau threefold",
    (1, 1): "abelian surface",
    (1, 2): "elliptic curve x K3 surface",
    (1, 1, 1): "abelian threefold",
}


class Fibration(NamedTuple):
    """A fibration with the generic fibre `fibre`, over a base of dimension `base_dimension`.

    `rows` are the zero-based indices of the rows of the base. `base` describes their spaces and
    the columns that lie within them. An elliptic curve here is any curve of genus one: the
    fibration need not have a section.
    """

    fibre: str
    base_dimension: int
    rows: tuple[int, ...]
    base: str


def find_fibrations(matrix: np.ndarray) -> list[Fibration]:
    """Return the fibrations of `matrix`, by descending base dimension and then by rows."""
    dimension = int(compute_dimension(matrix))
    rank_by_base: dict[int, int] = {}
    stack = [int64(0)]
    with np.errstate(over="ignore"):
        matching = compute_matching(matrix)
        while stack:  # every base is the base of a smaller base plus one row
            smaller_base = stack.pop()
            for row in range(len(matrix)):
                if not smaller_base >> row & 1:
                    rank, base = find_base(matching, smaller_base | ONE << row, dimension)
                    if 0 < rank < dimension and int(base) not in rank_by_base:
                        rank_by_base[int(base)] = rank
                        if rank < dimension - 1:
                            stack.append(base)
    fibrations = [_create_fibration(matrix, base, rank) for base, rank in rank_by_base.items()]
    return sorted(fibrations, key=lambda fibration: (-fibration.base_dimension, fibration.rows))


def _create_fibration(matrix: np.ndarray, base_mask: int, rank: int) -> Fibration:
    is_base_row = np.array([bool(base_mask >> row & 1) for row in range(len(matrix))])
    is_fibre_column = matrix[~is_base_row].any(axis=0)
    spaces = " x ".join(f"P{n}" for n in matrix[is_base_row].sum(axis=1) - 1)
    base_columns = matrix[is_base_row][:, ~is_fibre_column].T.tolist()
    equations = ", ".join(str(tuple(column)).replace(",)", ")") for column in base_columns)
    factor_dimensions = _compute_factor_dimensions(matrix[~is_base_row][:, is_fibre_column])
    return Fibration(
        fibre=_FIBRE_BY_FACTOR_DIMENSIONS[factor_dimensions],
        base_dimension=rank,
        rows=tuple(np.flatnonzero(is_base_row).tolist()),
        base=f"{equations} in {spaces}" if equations else spaces,
    )


def _compute_factor_dimensions(matrix: np.ndarray) -> tuple[int, ...]:
    """Return the sorted non-zero dimensions of the diagonal blocks of `matrix`."""
    is_reachable = matrix @ matrix.T > 0
    for _ in range(len(matrix).bit_length()):  # transitive closure, by repeated squaring
        is_reachable = is_reachable @ is_reachable
    components = np.unique(is_reachable, axis=0)
    blocks = (matrix[rows][:, matrix[rows].any(axis=0)] for rows in components)
    return tuple(sorted(filter(None, (int(compute_dimension(block)) for block in blocks))))
