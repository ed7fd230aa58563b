"""Exporting built-in catalogs, and adding and using a user catalog."""

import pytest

from cicy_mlflow import load_split
from cicy_mlflow.datasets.dataset import read_dataset
from cicy_mlflow.datasets.id_index import find_user_catalog_ids
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers import ReadOptions
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.workflows.catalogs import add_user_catalog, iter_catalog_chunks
from cicy_mlflow.workflows.hodge import iter_hodge_chunks
from tests.support.matrices import convert_chunks_to_rows, write_records
from tests.support.paths import READER_CASES


def compute_record(source):
    (record,) = convert_chunks_to_rows(iter_hodge_chunks(source))
    return record


@pytest.fixture
def oxford_catalog(threefold_matrices, tmp_path):
    """The user catalog `oxford`, with ids from 100, whose source file has been deleted."""
    path = tmp_path / "list.jsonl"
    records = (
        {"Num": 100 + index, "Conf": matrix, "has_many_rows": len(matrix) > 2}
        for index, matrix in enumerate(threefold_matrices[:200])
    )
    add_user_catalog("Oxford", write_records(path, records), ReadOptions())
    path.unlink()


@pytest.mark.parametrize(
    ("name", "id_columns"),
    [("original", ["manifold"]), ("favourable", ["original_id", "manifold"])],
)
def test_export_columns(name, id_columns):
    expected = ["id", "ambient", "h11", "h21", "euler", "proved", "matrix", *id_columns]
    assert list(next(iter_catalog_chunks(name))) == expected


@pytest.mark.usefixtures("oxford_catalog")
def test_record_id_selects_record(threefold_matrices):
    record = compute_record("oxford:103")
    assert record["id"] == "103"
    assert record["matrix"] == threefold_matrices[3]
    assert record["oxford"] == "103"


@pytest.mark.usefixtures("oxford_catalog")
def test_equivalent_matrix_gets_record_id():
    assert compute_record("[[5, 1]]")["oxford"] == "100"


@pytest.mark.usefixtures("oxford_catalog")
@pytest.mark.parametrize(
    ("source", "message"), [("103", "use oxford:103"), ("oxford:9", "no record with the id 9")]
)
def test_unresolved_record_id_is_refused(source, message):
    with pytest.raises(UserError, match=message):
        compute_record(source)


@pytest.mark.usefixtures("oxford_catalog")
def test_catalog_column_is_target():
    assert load_split("oxford", "has_many_rows").train.y.max() == 1


@pytest.mark.usefixtures("oxford_catalog")
def test_reserved_column_name_gets_suffix(original_catalog):
    actual = find_user_catalog_ids(original_catalog.matrix_ids[:1], [None], THREEFOLD, ["oxford"])
    assert actual == {"oxford_id": ["100"]}


def test_reserved_catalog_name_is_refused():
    with pytest.raises(UserError, match="'euler' is reserved"):
        add_user_catalog("euler", "original", ReadOptions())


def test_catalog_keeps_decimal_comma_labels():
    add_user_catalog("volumes", str(READER_CASES / "decimal-comma.csv"), ReadOptions())
    assert read_dataset("volumes", target="volume").get_column("volume").values.tolist() == [
        1.5,
        2.25,
        3,
    ]


def test_catalog_keeps_quotient_groups():
    add_user_catalog("quotients", str(READER_CASES / "quotients.csv"), ReadOptions())
    assert compute_record("quotients:q3")["quotient"] == "Z5"
