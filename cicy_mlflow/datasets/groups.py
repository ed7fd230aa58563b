"""The groups of manifolds that `split=manifold` keeps in one partition.

Two manifold ids are in one group if listed matrices of theirs have equal Hodge numbers and equal
signatures. The id of a group is its minimum manifold id. Every valid matrix reduces to a listed
one, so one packaged table for each dimension covers users' files too.
"""

from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from cicy_mlflow.datasets.catalogs.builtin import (
    Catalog,
    read_packaged_table,
    resolve_aliases,
    write_packaged_table,
)
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import Dimension
from cicy_mlflow.geometry.equivalence import find_min_reachable_ids
from cicy_mlflow.geometry.signature import compute_signature
from cicy_mlflow.runtime.console import create_progress_bar

_CHUNK_SIZE = 4096


@cache
def read_group_table(dimension: Dimension) -> dict[str, str]:
    """Return the group id of each manifold of `dimension` whose group id differs from its id."""
    return dict(read_packaged_table(f"groups{dimension.value}"))


def write_group_table(dimension: Dimension, table: dict[str, str], directory: Path) -> Path:
    """Write `table` for `dimension` into `directory`, and return the path of the file."""
    pairs = sorted(table.items(), key=lambda pair: pair[::-1])  # adjacent group ids compress well
    return write_packaged_table(f"groups{dimension.value}", ["manifold", "group"], pairs, directory)


def get_group_ids(manifold_ids: np.ndarray, dimension: Dimension) -> np.ndarray:
    """Return the group id for each of `manifold_ids`, which all have `dimension`."""
    return resolve_aliases(np.asarray(manifold_ids, "U13"), read_group_table(dimension))


def derive_group_table(catalog: Catalog) -> dict[str, str]:
    """Compute, from the matrices of `catalog`, the table that `read_group_table` returns."""
    from cicy_mlflow.runtime.parallel import map_parallel

    hodge_numbers = np.column_stack(
        [catalog.values[name] for name in catalog.dimension.hodge_names]
    )
    starts = range(0, len(catalog.matrix_ids), _CHUNK_SIZE)
    chunks = [slice(start, start + _CHUNK_SIZE) for start in starts]
    argument_tuples = [(catalog.batch[chunk], hodge_numbers[chunk]) for chunk in chunks]
    job_count = -1 if len(argument_tuples) > 2 else 1
    digests = map_parallel(
        _hash_signatures, create_progress_bar(argument_tuples, "Grouping", " chunks"), job_count
    )
    _, first_indices, inverse = np.unique(
        np.concatenate(digests), return_index=True, return_inverse=True
    )
    source_ids = catalog.manifold_ids
    target_ids = catalog.manifold_ids[first_indices[inverse]]
    group_ids = find_min_reachable_ids(
        source_ids, np.append(source_ids, target_ids), np.append(target_ids, source_ids)
    )
    is_alias = group_ids != source_ids
    return dict(zip(source_ids[is_alias].tolist(), group_ids[is_alias].tolist(), strict=True))


def _hash_signatures(batch: MatrixBatch, hodge_numbers: np.ndarray) -> np.ndarray:
    signatures = (compute_signature(np.array(matrix)) for matrix in batch.tolist())
    keys = zip(hodge_numbers.tolist(), signatures, strict=True)
    return np.array([sha256(repr(key).encode()).digest() for key in keys])
