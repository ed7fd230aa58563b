"""The invariants of one manifold, each computed on first access."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cicy_mlflow.datasets.catalogs.builtin import read_threefold_catalog
from cicy_mlflow.datasets.id_index import find_user_catalog_ids
from cicy_mlflow.datasets.manifold_ids import (
    find_listed_matrices,
    find_manifold_ids,
    identify_matrices,
)
from cicy_mlflow.geometry import intersection
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import THREEFOLD, Dimension, FourfoldHodgeNumbers, HodgeNumbers
from cicy_mlflow.geometry.fibrations import Fibration, find_fibrations
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.geometry.reduction import reduce_batch
from cicy_mlflow.topology.rendering import render_html, render_text

Matrix = list[list[int]]


@dataclass(frozen=True, eq=False, repr=False)
class Invariants:
    """The exact invariants of one manifold, indexed in the row order of its input matrix.

    Create an instance with `cicy_mlflow.invariants`.
    """

    _batch: MatrixBatch
    _dimension: Dimension

    @cached_property
    def matrix(self) -> Matrix:
        """Return the configuration matrix, in its input order."""
        return self._batch.tolist()[0]

    @property
    def dimension(self) -> int:
        """Return the complex dimension, 3 or 4."""
        return self._dimension.value

    @property
    def ambient(self) -> str:
        """Return the ambient space, a product of projective spaces, as text."""
        return self._batch.format_ambient_spaces()[0]

    @cached_property
    def hodge(self) -> HodgeNumbers | FourfoldHodgeNumbers:
        """Return the Hodge numbers and the Euler number."""
        values = compute_hodge_numbers(self._reduced, self._dimension)
        return self._dimension.result_class(*(column.item() for column in values.values()))

    @property
    def diamond(self) -> Matrix:
        """Return the rows of the Hodge diamond, from h00 down."""
        h11, h21, *fourfold_numbers = self.hodge[:-2]
        upper_rows = [[1], [0, 0], [0, h11, 0]]
        if self._dimension is THREEFOLD:
            return [*upper_rows, [1, h21, h21, 1], *upper_rows[::-1]]
        h31, h22 = fourfold_numbers
        upper_rows.append([0, h21, h21, 0])
        return [*upper_rows, [1, h31, h22, h31, 1], *upper_rows[::-1]]

    @cached_property
    def manifold(self) -> str:
        """Return the manifold id, which is equal for all matrices known to be equivalent."""
        return str(find_manifold_ids(self._reduced, self._dimension)[0])

    @cached_property
    def nonzero_intersections(self) -> intersection.Intersections:
        """Return the nonzero entries of `intersections` whose indices are non-decreasing."""
        return intersection.compute_intersections(self._array)

    @cached_property
    def intersections(self) -> np.ndarray:
        """Return the symmetric tensor of integrals of x_r x_s x_t; four-folds have four indices."""
        return intersection.to_symmetric_tensor(self.nonzero_intersections, len(self._array))

    @cached_property
    def c2(self) -> np.ndarray:
        """Return the integrals of c2 x_r, or for a four-fold the matrix of those of c2 x_r x_s."""
        twice_c2_class = intersection.compute_twice_c2_class(self._array)
        return np.tensordot(twice_c2_class, self.intersections, 2) // 2

    @cached_property
    def spanned_classes(self) -> int:
        """Return how many of the h11 classes the rows span; `intersections` covers only those."""
        pairings = self.intersections.reshape(len(self._array), -1)
        return int(np.linalg.matrix_rank(pairings[:, pairings.any(axis=0)]))

    @property
    def reduced(self) -> Matrix:
        """Return the listed matrix that `matrix` reduces to, in canonical order."""
        return self._reduced.tolist()[0]

    @cached_property
    def other_listed(self) -> list[Matrix]:
        """Return the listed matrices of the manifold, other than `reduced`."""
        listed_batch = find_listed_matrices(self._reduced, self._dimension)
        return [matrix for matrix in listed_batch.tolist() if matrix != self.reduced]

    @cached_property
    def favourable(self) -> Matrix | None:
        """Return an equivalent matrix whose rows are a basis of H2, preferring `matrix` itself.

        The result is None for a four-fold, and for a threefold whose h11 is not proved.
        """
        if self._dimension is not THREEFOLD or not self.hodge.proved:
            return None
        if self.hodge.h11 == self.spanned_classes == len(self._array):
            return self.matrix
        indices = read_threefold_catalog("original").find_indices(
            self._reduced.compute_matrix_ids()
        )
        return read_threefold_catalog("favourable").batch[indices].tolist()[0]

    @cached_property
    def fibrations(self) -> list[Fibration]:
        """Return the fibrations that are projections onto subsets of the rows of `matrix`."""
        return find_fibrations(self._array)

    @cached_property
    def numbers(self) -> dict[str, str]:
        """Return the record ids of the manifold in each added list that contains it, by name."""
        matrix_ids = identify_matrices(self._batch, self._dimension).matrix_ids
        columns = find_user_catalog_ids(matrix_ids.tolist(), [self.manifold], self._dimension)
        return {name: record_ids for name, (record_ids,) in columns.items() if record_ids}

    def to_dict(self) -> dict[str, Any]:
        """Return the invariants as JSON-compatible values, with row indices counted from 1."""
        return {
            "matrix": self.matrix,
            "ambient": self.ambient,
            "dimension": self.dimension,
            "manifold": self.manifold,
            **self.numbers,
            **dict(zip(self._dimension.value_names, self.hodge, strict=True)),
            "diamond": self.diamond,
            "spanned_classes": self.spanned_classes,
            "intersections": [
                {"rows": [row + 1 for row in rows], "value": value}
                for rows, value in self.nonzero_intersections.items()
            ],
            "c2": self.c2.tolist(),
            "reduced": self.reduced,
            "other_listed": self.other_listed,
            "favourable": self.favourable,
            "fibrations": [
                {
                    "fibre": fibration.fibre,
                    "base_dimension": fibration.base_dimension,
                    "rows": [row + 1 for row in fibration.rows],
                    "base": fibration.base,
                }
                for fibration in self.fibrations
            ],
        }

    def __repr__(self) -> str:
        return render_text(self.to_dict())

    def _repr_html_(self) -> str:
        return render_html(self.to_dict())

    @cached_property
    def _array(self) -> np.ndarray:
        return np.array(self.matrix, np.int64)

    @cached_property
    def _reduced(self) -> MatrixBatch:
        return reduce_batch(self._batch)
