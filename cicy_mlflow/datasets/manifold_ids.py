"""The id of the manifold that a matrix describes.

Listed matrices that `geometry.equivalence.find_equivalent_matrices` connects, in either direction,
describe one manifold. Its id is the minimum of their matrix ids.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from cicy_mlflow.constants import FOURFOLDS
from cicy_mlflow.datasets.catalogs.builtin import (
    Catalog,
    read_manifold_aliases,
    read_threefold_catalog,
    resolve_aliases,
)
from cicy_mlflow.datasets.catalogs.fourfolds import load_fourfold_catalog, read_cached_fourfolds
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.canonical import canonicalize_batch
from cicy_mlflow.geometry.dimensions import THREEFOLD, Dimension
from cicy_mlflow.geometry.equivalence import traverse_equivalences
from cicy_mlflow.geometry.reduction import reduce_batch

# For fewer matrices, traversing equivalences is faster than loading the four-fold catalog.
_FOURFOLD_LOAD_THRESHOLD = 64


class Identities(NamedTuple):
    """The canonical form, matrix id and manifold id of each matrix in a batch.

    `is_reduced` is true where the matrix itself is in the original or the four-fold catalog.
    """

    canonical_batch: MatrixBatch
    matrix_ids: np.ndarray
    manifold_ids: np.ndarray
    is_reduced: np.ndarray


def load_catalog(name: str) -> Catalog:
    """Return the built-in catalog `name`, deriving the four-folds if they are not cached."""
    return load_fourfold_catalog() if name == FOURFOLDS else read_threefold_catalog(name)


def identify_matrices(batch: MatrixBatch, dimension: Dimension) -> Identities:
    """Return the identities of the matrices in `batch`, which all have `dimension`."""
    canonical_batch = canonicalize_batch(batch)
    matrix_ids = canonical_batch.compute_matrix_ids()
    manifold_ids = np.empty_like(matrix_ids)
    is_reduced = np.zeros(len(matrix_ids), bool)
    if catalog := _get_available_catalog(dimension, len(batch)):  # listed ones need no reduction
        catalog_indices = catalog.find_indices(matrix_ids)
        manifold_ids = catalog.manifold_ids[catalog_indices]
        is_reduced = catalog_indices >= 0
    unmatched = np.flatnonzero(~is_reduced)
    reduced_batch = reduce_batch(canonical_batch[unmatched])
    manifold_ids[unmatched] = find_manifold_ids(reduced_batch, dimension)
    is_reduced[unmatched] = (reduced_batch.shapes == canonical_batch.shapes[unmatched]).all(axis=1)
    return Identities(canonical_batch, matrix_ids, manifold_ids, is_reduced)


def find_manifold_ids(reduced_batch: MatrixBatch, dimension: Dimension) -> np.ndarray:
    """Return the manifold ids of the reduced, canonical `reduced_batch` of `dimension`."""
    if dimension is THREEFOLD:
        return resolve_aliases(reduced_batch.compute_matrix_ids(), read_manifold_aliases(dimension))
    if catalog := _get_available_catalog(dimension, len(reduced_batch)):
        return catalog.manifold_ids[catalog.find_indices(reduced_batch.compute_matrix_ids())]
    # Traversing the equivalences avoids deriving the catalog. A few cannot be followed in reverse,
    # and the packaged aliases correct the ids for those.
    min_reachable_ids = traverse_equivalences(reduced_batch)[1]
    return resolve_aliases(min_reachable_ids, read_manifold_aliases(dimension))


def find_listed_matrices(reduced_batch: MatrixBatch, dimension: Dimension) -> MatrixBatch:
    """Return the listed matrices of the one manifold in `reduced_batch`, which has `dimension`.

    If the four-fold catalog is not cached, return the matrices that equivalences reach.
    """
    catalog = _get_available_catalog(dimension, _FOURFOLD_LOAD_THRESHOLD)
    if catalog is None:
        return traverse_equivalences(reduced_batch)[0]
    return catalog.batch[catalog.manifold_ids == find_manifold_ids(reduced_batch, dimension)[0]]


def _get_available_catalog(dimension: Dimension, matrix_count: int) -> Catalog | None:
    """Return the catalog of listed matrices of `dimension`.

    For four-folds, return None if it is not derived yet, or if `matrix_count` is too small to
    justify reading it.
    """
    if dimension is THREEFOLD:
        return read_threefold_catalog("original")
    if matrix_count < _FOURFOLD_LOAD_THRESHOLD:
        return None
    is_in_memory = load_fourfold_catalog.cache_info().currsize > 0
    return load_fourfold_catalog() if is_in_memory else _read_fourfolds_once()


_read_fourfolds_once = cache(read_cached_fourfolds)
