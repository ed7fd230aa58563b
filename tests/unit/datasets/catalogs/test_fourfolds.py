"""The four-fold cache, with a truncated catalog; and with --whole-list, the full catalog."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from cicy_mlflow.datasets.catalogs import fourfolds
from cicy_mlflow.datasets.catalogs.builtin import Catalog, read_manifold_aliases, resolve_aliases
from cicy_mlflow.datasets.catalogs.derivation import DerivedCatalog
from cicy_mlflow.datasets.groups import get_group_ids
from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.dimensions import FOURFOLD
from cicy_mlflow.geometry.equivalence import traverse_equivalences
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.runtime.paths import write_atomically
from tests.support.matrices import compute_sorted_invariants

# Without the in-memory cache, each call reads the file and no test affects another.
load_catalog = fourfolds.load_fourfold_catalog.__wrapped__

CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: data[:200] + bytes(9) + data[209:],
}


@pytest.fixture(scope="module")
def small_catalog(fourfold_batch):
    ids = fourfold_batch.compute_matrix_ids()
    values = compute_hodge_numbers(fourfold_batch, FOURFOLD)
    return Catalog(FOURFOLD, fourfold_batch, values, ids, ids)


@pytest.fixture
def derive_mock(small_catalog, tmp_path, monkeypatch):
    """A replacement for the derivation that returns `small_catalog`, with an empty cache."""
    mock = Mock(return_value=DerivedCatalog(small_catalog, {}))
    checksum = fourfolds._compute_digest(fourfolds._serialize_catalog(small_catalog))
    monkeypatch.setattr(fourfolds, "get_cache_directory", lambda: tmp_path / "cache")
    monkeypatch.setattr(fourfolds, "CHECKSUM", checksum)
    monkeypatch.setattr(fourfolds, "derive_catalog", mock)
    return mock


@pytest.fixture(params=CORRUPTIONS)
def corrupt_cache(request, derive_mock, small_catalog):
    fourfolds.write_cached_fourfolds(small_catalog)
    path = fourfolds.get_fourfold_cache_path()
    path.write_bytes(CORRUPTIONS[request.param](path.read_bytes()))


@pytest.fixture(scope="module")
def full_catalog(request):
    if not request.config.getoption("--whole-list"):
        pytest.skip("deriving all four-folds takes minutes; run make fourfolds")
    return fourfolds.load_fourfold_catalog()


def test_concurrent_loads_derive_once(derive_mock, small_catalog):
    with ThreadPoolExecutor(3) as executor:
        futures = [executor.submit(load_catalog) for _ in range(3)]
    assert [len(future.result().matrix_ids) for future in futures] == [
        len(small_catalog.matrix_ids)
    ] * 3
    assert derive_mock.call_count == 1


def test_second_load_reads_cache(derive_mock, fourfold_batch):
    load_catalog()
    assert load_catalog().batch.is_equal(fourfold_batch).all()
    assert derive_mock.call_count == 1


@pytest.mark.usefixtures("corrupt_cache")
def test_corrupt_cache_is_ignored():
    assert fourfolds.read_cached_fourfolds() is None


@pytest.mark.usefixtures("corrupt_cache")
def test_corrupt_cache_is_rebuilt(derive_mock, small_catalog):
    np.testing.assert_array_equal(load_catalog().matrix_ids, small_catalog.matrix_ids)
    assert derive_mock.call_count == 1
    np.testing.assert_array_equal(
        fourfolds.read_cached_fourfolds().matrix_ids, small_catalog.matrix_ids
    )


@pytest.mark.usefixtures("derive_mock")
def test_stale_temp_directory_is_removed():
    path = fourfolds.get_fourfold_cache_path()
    path.parent.mkdir()
    with write_atomically(path) as temp_path:
        temp_path.touch()
    # Recreate the state that a kill inside the block leaves.
    temp_path.parent.mkdir()
    path.rename(temp_path)
    load_catalog()
    assert [entry for entry in path.parent.iterdir() if entry.suffix != ".lock"] == [path]


@pytest.mark.usefixtures("derive_mock")
def test_checksum_mismatch_is_refused(monkeypatch):
    monkeypatch.setattr(fourfolds, "CHECKSUM", "0" * 64)
    with pytest.raises(UserError, match="pinned checksum"):
        load_catalog()


@pytest.mark.usefixtures("derive_mock")
def test_unusable_cache_directory_is_reported():
    fourfolds.get_fourfold_cache_path().parent.touch()
    with pytest.raises(UserError, match="set CICY_CACHE"):
        load_catalog()


def test_matrix_count(full_catalog):
    assert len(full_catalog.matrix_ids) == 905_684


def test_max_shape(full_catalog):
    assert full_catalog.batch.max_shape == (16, 20)


def test_manifold_count(full_catalog):
    assert len(np.unique(full_catalog.manifold_ids)) == 846_591


def test_favourable_matrix_count(full_catalog):
    assert (full_catalog.values["h11"] == full_catalog.batch.row_counts).sum() == 493_542


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # mean, minimum, maximum, number of distinct values, mode, count of the mode
        ("h11", (10.065124, 1, 24, 23, 10, 151_447)),
        ("h21", (0.816733, 0, 33, 31, 0, 634_463)),
        ("h31", (39.550615, 20, 426, 235, 32, 53_896)),
        ("h22", (240.829490, 204, 1752, 304, 204, 96_754)),
    ],
)
def test_published_statistics(full_catalog, name, expected):
    column = pd.Series(full_catalog.values[name])
    counts = column.value_counts()
    mean = round(column.mean(), 6)
    actual = (mean, column.min(), column.max(), len(counts), counts.idxmax(), counts.max())
    assert actual == expected


def test_distinct_hodge_diamond_count(full_catalog):
    table = pd.DataFrame(full_catalog.values)
    assert len(table.drop_duplicates(list(FOURFOLD.hodge_names))) == 4417


def test_manifold_determines_hodge_numbers(full_catalog):
    groups = pd.DataFrame(full_catalog.values).groupby(full_catalog.manifold_ids)
    assert groups[list(FOURFOLD.hodge_names)].nunique().max().max() == 1


def test_traversal_gives_catalog_manifold_ids(full_catalog):
    indices = np.random.default_rng(0).choice(len(full_catalog.matrix_ids), 20_000)
    min_reachable_ids = traverse_equivalences(full_catalog.batch[indices])[1]
    actual = resolve_aliases(min_reachable_ids, read_manifold_aliases(FOURFOLD))
    np.testing.assert_array_equal(actual, full_catalog.manifold_ids[indices])


@pytest.mark.parametrize(("h11", "h31"), [(7, 40), (12, 30)])
def test_equal_invariants_imply_one_group(full_catalog, h11, h31):
    values = full_catalog.values
    indices = np.flatnonzero((values["h11"] == h11) & (values["h31"] == h31))
    manifold_ids = full_catalog.manifold_ids[indices]
    matrices = full_catalog.batch[indices].tolist()
    table = pd.DataFrame({"group": get_group_ids(manifold_ids, FOURFOLD)})
    table["invariants"] = list(map(compute_sorted_invariants, matrices))
    table["manifold"] = manifold_ids
    assert table.groupby("invariants")["manifold"].nunique().max() > 1
    assert table.groupby("invariants")["group"].nunique().max() == 1
