"""The packaged threefold catalogs, and their agreement with the published lists."""

import gzip
import json

import numpy as np
import pytest

from cicy_mlflow import hodge_table
from cicy_mlflow.datasets.dataset import read_dataset
from cicy_mlflow.geometry.canonical import canonicalize_batch
from tests.support.matrices import create_batch


def read_published_records(path):
    with gzip.open(path) as file:
        return list(json.load(file).values())


@pytest.fixture(scope="module")
def tables():
    return {name: read_dataset(name).to_dataframe() for name in ("original", "favourable")}


@pytest.fixture(scope="module")
def published_original(published_directory):
    records = read_published_records(published_directory / "cicy3o.json.gz")
    return [record for record in records if record["h11"]]


@pytest.fixture(scope="module")
def published_indices(original_catalog, published_original):
    """The index in the original catalog of each published matrix."""
    batch = create_batch([record["matrix"] for record in published_original])
    return original_catalog.find_indices(canonicalize_batch(batch).compute_matrix_ids())


@pytest.fixture(scope="module")
def published_favourable(published_directory):
    records = read_published_records(published_directory / "cicy3f.json.gz")
    return [record for record in records if not record["isprod"]]


@pytest.fixture(scope="module")
def solved_favourable(published_favourable):
    return hodge_table([record["matrix"] for record in published_favourable])


@pytest.mark.parametrize(
    ("name", "expected"), [("original", "4bbec23d6256f764"), ("favourable", "6d5b74a5e3b32a48")]
)
def test_checksum_is_pinned(name, expected):
    """Saved models, ids and data splits depend on the catalogs and their canonical order."""
    assert read_dataset(name).checksum[:16] == expected


def test_matrix_id_is_pinned():
    assert create_batch([[[5]]]).compute_matrix_ids().tolist() == ["xef2d127de37b"]


@pytest.mark.parametrize(("name", "expected"), [("original", (12, 15)), ("favourable", (15, 18))])
def test_max_shape(name, expected):
    assert read_dataset(name).batch.max_shape == expected


@pytest.mark.parametrize(("name", "expected"), [("original", 4874), ("favourable", 7820)])
def test_favourable_matrix_count(tables, name, expected):
    assert (tables[name]["h11"] == tables[name]["matrix"].map(len)).sum() == expected


def test_manifold_count(tables):
    assert tables["original"]["manifold"].nunique() == 7433


def test_max_matrix_count_of_manifold(tables):
    assert tables["original"]["manifold"].value_counts().max() == 15


@pytest.mark.parametrize("name", ["h11", "h21"])
def test_manifold_determines_hodge_number(tables, name):
    assert tables["original"].groupby("manifold")[name].nunique().max() == 1


def test_manifold_id_is_minimum_matrix_id(tables):
    min_ids = tables["original"].groupby("manifold")["id"].min()
    assert min_ids.tolist() == min_ids.index.tolist()


def test_favourable_catalog_references_original_ids(tables):
    assert tables["favourable"]["original_id"].equals(tables["original"]["id"])


@pytest.mark.parametrize("column", ["h11", "h21", "manifold"])
def test_favourable_catalog_has_original_values(tables, column):
    assert tables["favourable"][column].equals(tables["original"][column])


def test_favourable_matrix_determines_manifold(tables):
    assert tables["favourable"].groupby("id")["manifold"].nunique().max() == 1


def test_original_catalog_has_published_matrices(published_indices):
    assert sorted(published_indices) == list(range(7868))


@pytest.mark.parametrize("name", ["h11", "h21", "euler"])
def test_original_catalog_has_published_values(
    original_catalog, published_original, published_indices, name
):
    actual = original_catalog.values[name][published_indices].tolist()
    assert actual == [record[name] for record in published_original]


def test_solver_matches_published_favourable_list(published_favourable, solved_favourable):
    expected = [(record["h11"], record["h21"]) for record in published_favourable]
    np.testing.assert_array_equal(solved_favourable[["h11", "h21"]], expected)


def test_proved_count_of_published_favourable_list(solved_favourable):
    assert solved_favourable["proved"].value_counts().to_dict() == {True: 7820, False: 48}
