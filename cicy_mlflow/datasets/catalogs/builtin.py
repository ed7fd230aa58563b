"""The `Catalog` class, and the packaged files of threefolds and manifold aliases.

A packaged catalog is a gzipped CSV file whose matrices have one digit for each entry, with dots
between rows. `cicy data derive` writes these files. The four-folds are in `fourfolds.py`.
"""

import csv
import gzip
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import THREEFOLD, Dimension

FILES_DIRECTORY = Path(__file__).parent / "files"
STUDY_RANGES = {"h11": (1, 16), "h21": (15, 86)}
"""Inclusive bounds. Erbin and Finotello's study drops the threefolds outside them as outliers."""

_MAX_ROW_COUNT = 15  # over both threefold catalogs


@dataclass(frozen=True)
class Catalog:
    """A `batch` of canonical matrices, with their exact `values`, `matrix_ids` and `manifold_ids`.

    In the favourable catalog, `origin_ids` has the id of the original matrix that each matrix was
    split from. It is None in the other catalogs.
    """

    dimension: Dimension
    batch: MatrixBatch
    values: Mapping[str, np.ndarray]
    matrix_ids: np.ndarray
    manifold_ids: np.ndarray
    origin_ids: np.ndarray | None = None

    @cached_property
    def checksum(self) -> str:
        """Return the checksum of the matrices and their Hodge numbers."""
        return compute_checksum(
            self.batch, [self.values[name] for name in self.dimension.hodge_names]
        )

    def find_indices(self, ids: np.ndarray) -> np.ndarray:
        """Return the index of the first matrix with each of `ids`, or -1 if there is none."""
        order, sorted_ids = self._sorted_ids
        indices = order[np.searchsorted(sorted_ids, ids).clip(max=len(order) - 1)]
        return np.where(self.matrix_ids[indices] == ids, indices, -1)

    @cached_property
    def _sorted_ids(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.matrix_ids, kind="stable")
        return order, self.matrix_ids[order]


def compute_checksum(batch: MatrixBatch, labels: Sequence[np.ndarray]) -> str:
    """Return the SHA-256 digest of the matrices in `batch` and the columns in `labels`.

    Saved models store the digest, so the hashed bytes must never change.
    """
    if len(batch) and batch[:1].dimensions[0] == THREEFOLD.value:
        matrices = (tuple(map(tuple, matrix)) for matrix in batch.tolist())
        samples = zip(matrices, *(column.tolist() for column in labels), strict=True)
        return sha256(repr(list(samples)).encode()).hexdigest()
    digest = sha256(np.ascontiguousarray(batch.pad_entries(batch.max_shape)).data)
    digest.update(np.column_stack(labels).astype("<f8").tobytes())
    return digest.hexdigest()


@cache
def read_threefold_catalog(name: str) -> Catalog:
    """Return the packaged threefold catalog `name`, which is "original" or "favourable"."""
    matrix_texts, h11, h21, proved, origins = zip(*read_packaged_table(name), strict=True)
    row_texts = np.array(
        [text.split(".") + [""] * (_MAX_ROW_COUNT - 1 - text.count(".")) for text in matrix_texts],
        "S",
    )
    # The low four bits are the value of an ASCII digit, and 0 for a padding byte.
    entries = row_texts.view(np.uint8).reshape(*row_texts.shape, -1) & 15
    batch = MatrixBatch.from_padded(entries)
    batch = MatrixBatch(batch.pad_entries(batch.max_shape).copy(), batch.shapes)
    values = {"h11": np.array(h11).astype(np.int64), "h21": np.array(h21).astype(np.int64)}
    values |= {"euler": 2 * (values["h11"] - values["h21"]), "proved": np.array(proved) == "1"}
    ids = batch.compute_matrix_ids()
    origin_ids = np.array(origins) if origins[0] else None
    manifold_ids = resolve_aliases(
        ids if origin_ids is None else origin_ids, read_manifold_aliases(THREEFOLD)
    )
    return Catalog(THREEFOLD, batch, values, ids, manifold_ids, origin_ids)


def write_threefold_catalog(name: str, catalog: Catalog, directory: Path) -> Path:
    """Write `catalog` as the packaged file `name` in `directory`, and return the file's path."""
    values = (catalog.values[key].astype(int).tolist() for key in ("h11", "h21", "proved"))
    origin_ids = (
        [""] * len(catalog.matrix_ids) if catalog.origin_ids is None else catalog.origin_ids
    )
    records = zip(catalog.batch.format_matrices("", "", ".", ""), *values, origin_ids, strict=True)
    header = ["matrix", "h11", "h21", "proved", "origin"]
    return write_packaged_table(name, header, records, directory)


@cache
def read_manifold_aliases(dimension: Dimension) -> dict[str, str]:
    """Return the map from matrix id to manifold id for `dimension`, where the two differ.

    For four-folds the keys are minimum reachable ids; see `manifold_ids.find_manifold_ids`.
    """
    return dict(read_packaged_table(f"joins{dimension.value}"))


def write_manifold_aliases(
    dimension: Dimension, aliases: Mapping[str, str], directory: Path
) -> Path:
    """Write the `aliases` of `dimension` into `directory`, and return the file's path."""
    return write_packaged_table(
        f"joins{dimension.value}", ["id", "manifold"], sorted(aliases.items()), directory
    )


def resolve_aliases(ids: np.ndarray, aliases: Mapping[str, str]) -> np.ndarray:
    """Return `ids`, with each key of `aliases` replaced by its value."""
    return np.array([aliases.get(key, key) for key in ids.tolist()], ids.dtype)


def read_packaged_table(name: str) -> list[list[str]]:
    """Return the records of the packaged CSV file `name`, without the header."""
    with gzip.open(FILES_DIRECTORY / f"{name}.csv.gz", "rt", encoding="ascii") as file:
        return list(csv.reader(file))[1:]


def write_packaged_table(
    name: str, header: list[str], records: Iterable[Any], directory: Path
) -> Path:
    """Write `header` and `records` as the CSV file `name` in `directory`, and return its path."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([header, *records])
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{name}.csv.gz"
    path.write_bytes(gzip.compress(buffer.getvalue().encode(), mtime=0))
    return path
