"""Lookup of the ids that a user's catalog assigns to matrices and manifolds."""

import gzip
import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from cicy_mlflow.datasets.catalogs.user_catalogs import (
    get_user_catalog_path,
    list_user_catalog_names,
)
from cicy_mlflow.datasets.labels import SolvedChunk
from cicy_mlflow.geometry.dimensions import Dimension


@dataclass
class IdIndex:
    """The record ids of one catalog, keyed by matrix id and by manifold id."""

    by_matrix: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    by_manifold: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def from_chunks(cls, chunks: Iterable[SolvedChunk]) -> IdIndex:
        """Return the index of `chunks`. A record without an id gets its position, from 1."""
        id_index = cls()
        position = 0
        for solved in chunks:
            manifold_ids = solved.expand_to_records(solved.identities.manifold_ids)
            for record, matrix_id, manifold_id in zip(
                solved.chunk.records, solved.matrix_ids, manifold_ids, strict=True
            ):
                position += 1
                id_index.add_record(record.id or str(position), matrix_id, manifold_id)
        return id_index

    def add_record(self, record_id: str, matrix_id: str, manifold_id: str | None) -> None:
        """Index `record_id` under `matrix_id`, and under `manifold_id` if there is one."""
        self.by_matrix[matrix_id].append(record_id)
        if manifold_id:
            self.by_manifold[manifold_id].append(record_id)

    def find_record_ids(
        self, matrix_id: str, manifold_id: str | None
    ) -> tuple[str | None, str | None]:
        """Return the record ids for `matrix_id`, or else for `manifold_id`, joined by "+".

        The second value is the key that matched, "matrix" or "manifold". Both values are None if
        no record matches.
        """
        if matrix_id in self.by_matrix:
            return "+".join(self.by_matrix[matrix_id]), "matrix"
        if manifold_id in self.by_manifold:
            return "+".join(self.by_manifold[manifold_id]), "manifold"
        return None, None


def find_user_catalog_ids(
    matrix_ids: Collection[str],
    manifold_ids: Collection[str | None],
    dimension: Dimension,
    reserved_names: Iterable[str] = (),
) -> dict[str, list]:
    """Return the record ids of `matrix_ids` and `manifold_ids` in each user catalog of `dimension`.

    Each column has the name of its catalog, with the suffix `_id` if that is in `reserved_names`.
    """
    columns: dict[str, list] = {}
    reserved_names = set(reserved_names)
    for name in list_user_catalog_names():
        path = get_user_catalog_path(name)
        if id_index := _load_id_index(path, path.stat().st_mtime_ns, dimension):
            id_pairs = zip(matrix_ids, manifold_ids, strict=True)
            while name in reserved_names or name in columns:
                name += "_id"
            columns[name] = [id_index.find_record_ids(*pair)[0] for pair in id_pairs]
    return columns


@lru_cache(maxsize=8)
def _load_id_index(path: Path, _mtime_ns: int, dimension: Dimension) -> IdIndex | None:
    """Return the index of the user catalog in `path`, or None if its `dimension` differs.

    The file stores each matrix id and manifold id, so no geometry is computed. `_mtime_ns` is only
    a cache key.
    """
    id_index = IdIndex()
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for record in map(json.loads, file):
            if record["dimension"] != dimension.value:
                return None
            id_index.add_record(record["id"], record["hash"], record["manifold"])
    return id_index
