"""The ids of a model's training samples, encoded as sorted integers."""

from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.datasets.groups import read_group_table
from cicy_mlflow.geometry.dimensions import Dimension


class TrainingIds(NamedTuple):
    """The encoded ids of the training matrices and of their manifolds, each sorted and unique.

    `validation_ids` are the manifolds that selected and calibrated the model. Formats before 4 did
    not record them.
    """

    matrix_ids: np.ndarray
    manifold_ids: np.ndarray
    validation_ids: np.ndarray = np.empty(0, np.int64)

    @classmethod
    def from_ids(cls, matrix_ids: Any, manifold_ids: Any, validation_ids: Any = ()) -> TrainingIds:
        """Return the encoded form of the strings `matrix_ids`, `manifold_ids`, `validation_ids`."""
        return cls(
            *(np.unique(encode_ids(ids)) for ids in (matrix_ids, manifold_ids, validation_ids))
        )

    def merge_ids(self, other: TrainingIds) -> TrainingIds:
        """Return the union of these ids and `other`."""
        return TrainingIds(*map(np.union1d, self, other, strict=True))

    def contains_matrices(self, matrix_ids: Any) -> np.ndarray:
        """Return whether each of the strings `matrix_ids` is the id of a training matrix."""
        return is_in_sorted(encode_ids(matrix_ids), self.matrix_ids)


def compute_group_ids(manifold_ids: np.ndarray, dimension: Dimension) -> np.ndarray:
    """Return sorted, encoded ids that include the group id of each of the encoded `manifold_ids`.

    `dimension` selects the table of groups.
    """
    group_by_manifold = read_group_table(dimension)
    is_included = is_in_sorted(encode_ids(list(group_by_manifold)), manifold_ids)
    group_ids = encode_ids(list(group_by_manifold.values()))
    return np.sort(np.append(manifold_ids, group_ids[is_included]))


def encode_ids(ids: Any) -> np.ndarray:
    """Return an int64 for each of `ids`, which are a prefix letter and 12 hexadecimal digits."""
    characters = np.asarray(ids, "S13").view(np.uint8).reshape(-1, 13)[:, 1:]
    digits = (characters & 15) + 9 * (characters > ord("9"))
    return digits @ (16 ** np.arange(11, -1, -1, dtype=np.int64))


def is_in_sorted(values: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    """Return whether each of `values` occurs in `sorted_values`, by binary search."""
    return np.searchsorted(sorted_values, values, "right") > np.searchsorted(sorted_values, values)
