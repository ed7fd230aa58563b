"""Derivation of the built-in catalogs from first principles, with exact values and manifold ids."""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.datasets.catalogs.builtin import Catalog
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import THREEFOLD, Dimension
from cicy_mlflow.geometry.enumeration import enumerate_listed_matrices, find_favourable_matrices
from cicy_mlflow.geometry.equivalence import find_equivalent_matrices, find_min_reachable_ids
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.runtime.console import create_progress_bar

_CHUNK_SIZE = 16_384


class DerivedCatalog(NamedTuple):
    """A derived `catalog`, and the `manifold_aliases` that identify manifolds without it."""

    catalog: Catalog
    manifold_aliases: dict[str, str]


def derive_catalog(dimension: Dimension, expected_count: int | None = None) -> DerivedCatalog:
    """Enumerate and solve the listed matrices of `dimension`, and group them into manifolds.

    `expected_count` is only the total of the progress bar.
    """
    levels = []
    with create_progress_bar(
        None, f"Enumerating {dimension.noun}s", " matrices", expected_count
    ) as progress:
        for level in enumerate_listed_matrices(dimension.value):
            levels.append(level)
            progress.update(len(level))
    batch = MatrixBatch.from_batches(levels)
    del levels
    ids = batch.compute_matrix_ids()
    value_chunks = []
    source_chunks = []
    target_chunks = []
    with create_progress_bar(None, "Solving and identifying", " matrices", len(batch)) as progress:
        for start in range(0, len(batch), _CHUNK_SIZE):
            chunk = batch[start : start + _CHUNK_SIZE]
            value_chunks.append(compute_hodge_numbers(chunk, dimension))
            equivalent_batch, source_indices = find_equivalent_matrices(chunk)
            source_chunks.append(ids[start + source_indices])
            target_chunks.append(equivalent_batch.compute_matrix_ids())
            progress.update(len(chunk))
    values = {
        name: np.concatenate([columns[name] for columns in value_chunks])
        for name in value_chunks[0]
    }
    # Each equivalence is a directed edge. A manifold is a component of the undirected graph.
    source_ids = np.concatenate(source_chunks)
    target_ids = np.concatenate(target_chunks)
    manifold_ids = find_min_reachable_ids(
        ids, np.append(source_ids, target_ids), np.append(target_ids, source_ids)
    )
    # A threefold is looked up by its matrix id, and a four-fold by the minimum id that it reaches.
    keys = ids if dimension is THREEFOLD else find_min_reachable_ids(ids, source_ids, target_ids)
    is_alias = keys != manifold_ids
    aliases = dict(zip(keys[is_alias].tolist(), manifold_ids[is_alias].tolist(), strict=True))
    return DerivedCatalog(Catalog(dimension, batch, values, ids, manifold_ids), aliases)


def derive_favourable_catalog(original: Catalog) -> Catalog:
    """Return the `original` threefolds, each split into a favourable matrix if one exists."""
    # Where h11 is not proved, no determinantal split produces the extra classes.
    row_counts = np.where(original.values["proved"], original.values["h11"], 0)
    batch = find_favourable_matrices(original.batch, row_counts)
    values = compute_hodge_numbers(batch, THREEFOLD)
    return Catalog(
        THREEFOLD,
        batch,
        values,
        batch.compute_matrix_ids(),
        original.manifold_ids,
        original.matrix_ids,
    )
