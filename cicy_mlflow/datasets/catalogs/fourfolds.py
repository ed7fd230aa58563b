"""The four-fold catalog, which is derived on first use and stored in the cache directory."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from cicy_mlflow.datasets.catalogs.builtin import Catalog
from cicy_mlflow.datasets.catalogs.derivation import derive_catalog
from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import FOURFOLD
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.paths import get_cache_directory, write_atomically

FOURFOLD_COUNT = 905_684
CHECKSUM = "1a34e6b9acff80b1fb729ddc1292d04af9ec7f87c7f437fe899c30396b454821"


def get_fourfold_cache_path() -> Path:
    """Return the path of the cache file, which may not exist."""
    return get_cache_directory() / f"fourfolds-{CHECKSUM[:12]}.npz"


@cache
def load_fourfold_catalog() -> Catalog:
    """Return the four-fold catalog, deriving and caching it if the cache is missing or corrupt."""
    if catalog := read_cached_fourfolds():
        return catalog
    with _lock_cache():
        if catalog := read_cached_fourfolds():  # written by the previous holder of the lock
            return catalog
        logger.info(f"Deriving the {FOURFOLD_COUNT:,} four-folds, once. This takes a few minutes.")
        catalog = derive_catalog(FOURFOLD, FOURFOLD_COUNT).catalog
        _write_cache_file(catalog)
    return catalog


def read_cached_fourfolds() -> Catalog | None:
    """Return the cached catalog, or None if the cache file is missing or corrupt."""
    try:
        with np.load(get_fourfold_cache_path(), allow_pickle=False) as archive:
            arrays = dict(archive)
    except OSError, ValueError, EOFError, BadZipFile, NotImplementedError, zlib.error:
        return None
    if _compute_digest(arrays) != CHECKSUM:
        return None
    batch = MatrixBatch(arrays.pop("entries"), arrays.pop("shapes").astype(np.int64))
    ids = arrays.pop("ids").astype(np.uint32).view("U13").ravel()
    manifold_ids = ids[arrays.pop("manifolds")]
    values = {name: arrays[name].astype(np.int64) for name in (*FOURFOLD.hodge_names, "euler")}
    values["proved"] = np.zeros(len(ids), bool)
    return Catalog(FOURFOLD, batch, values, ids, manifold_ids)


def has_pinned_checksum(catalog: Catalog) -> bool:
    """Return whether the digest of `catalog` equals `CHECKSUM`."""
    return _compute_digest(_serialize_catalog(catalog)) == CHECKSUM


def write_cached_fourfolds(catalog: Catalog) -> None:
    """Replace the cache file with `catalog`, which must have the pinned checksum."""
    with _lock_cache():
        _write_cache_file(catalog)


@contextmanager
def _lock_cache() -> Iterator[None]:
    """Create the cache directory, and hold the lock that excludes other writers of the file."""
    from filelock import FileLock

    path = get_fourfold_cache_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"))
        with suppress(TimeoutError):
            lock.acquire(timeout=0)
    except OSError as error:
        raise UserError(
            f"cannot cache the four-folds in {path.parent}: {error.strerror}; "
            "set CICY_CACHE to a writable directory"
        ) from error
    if not lock.is_locked:
        logger.info("Waiting for another process that is deriving the four-folds.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _write_cache_file(catalog: Catalog) -> None:
    """Write `catalog` to the cache file. The caller must hold the lock."""
    arrays = _serialize_catalog(catalog)
    if (digest := _compute_digest(arrays)) != CHECKSUM:
        raise UserError(
            f"the derived four-folds have the checksum {digest}; expected the pinned checksum "
            f"{CHECKSUM}. Please report this bug"
        )
    path = get_fourfold_cache_path()
    # Under the lock, any temporary directory of `write_atomically` is from a killed process.
    for temp_directory in path.parent.glob(f".{path.name}.*"):
        shutil.rmtree(temp_directory, ignore_errors=True)
    with write_atomically(path) as temp_path:
        np.savez_compressed(temp_path, **arrays)  # type: ignore[arg-type]


def _serialize_catalog(catalog: Catalog) -> dict[str, np.ndarray]:
    """Return the arrays of the cache file. `CHECKSUM` depends on their names and types."""
    return {
        "entries": np.ascontiguousarray(catalog.batch.entries),
        "shapes": catalog.batch.shapes.astype(np.uint8),
        "ids": catalog.matrix_ids.view(np.uint32).astype(np.uint8).reshape(-1, 13),
        "manifolds": catalog.find_indices(catalog.manifold_ids).astype("<i4"),
    } | {name: catalog.values[name].astype("<i2") for name in (*FOURFOLD.hodge_names, "euler")}


def _compute_digest(arrays: dict[str, np.ndarray]) -> str:
    digest = sha256()
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].shape}".encode())
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()
