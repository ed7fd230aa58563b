"""Files of ids and labels, which are joined to a list."""

import pandas as pd
import pytest

from cicy_mlflow.datasets.dataset import read_dataset
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.streams import DEFAULT_READ_OPTIONS
from cicy_mlflow.workflows.catalogs import add_user_catalog
from tests.support.matrices import write_records

MATRIX_BY_ID = {"1": [[5]], "2": [[3], [3]], "3": [[2], [2], [2], [2]]}


def add_list(directory, name):
    records = ({"id": key, "matrix": matrix} for key, matrix in MATRIX_BY_ID.items())
    path = write_records(directory / f"{name}.jsonl", records)
    add_user_catalog(name, str(path), DEFAULT_READ_OPTIONS)


def read_labels(directory, text):
    path = directory / "labels.csv"
    path.write_text(text)
    return read_dataset(str(path), target="x")


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_matrix_ids_join_builtin_list(tmp_path, original_catalog, extension):
    table = pd.DataFrame({"id": original_catalog.matrix_ids[[40, 7]], "x": [5, 9]})
    path = tmp_path / f"labels.{extension}"
    if extension == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, f"to_{extension}")(path, index=False)
    dataset = read_dataset(str(path), target="x")
    assert dataset.batch.tolist() == original_catalog.batch[[40, 7]].tolist()
    assert dataset.get_column("x").values.tolist() == [5, 9]
    assert dataset.padded_shape == (12, 15)


@pytest.mark.parametrize("text", ["id,x\n2,7\n1,8\n", "Num;x\n2.0;7\n1.0;8\n"])
def test_record_ids_join_added_list(tmp_path, text):
    add_list(tmp_path, "mine")
    assert read_labels(tmp_path, text).batch.tolist() == [[[3], [3]], [[5]]]


def test_ids_of_two_lists_are_ambiguous(tmp_path):
    add_list(tmp_path, "mine")
    add_list(tmp_path, "yours")
    with pytest.raises(UserError, match="each of the lists mine, yours; name the column"):
        read_labels(tmp_path, "id,x\n2,7\n")


@pytest.mark.parametrize("text", ["yours,x\n2,7\n", "id,x\nyours:2,7\n"])
def test_column_name_or_prefix_selects_list(tmp_path, text):
    add_list(tmp_path, "mine")
    add_list(tmp_path, "yours")
    assert read_labels(tmp_path, text).table["id"].tolist() == ["2"]


@pytest.mark.parametrize(("rows", "line"), [(",7\n2,8\n", 2), ("2,8\n,7\n", 3)])
def test_blank_id_is_reported_with_line(tmp_path, rows, line):
    add_list(tmp_path, "mine")
    with pytest.raises(UserError, match=f"line {line}: the field id is blank"):
        read_labels(tmp_path, "id,x\n" + rows)


def test_unknown_id_is_named(tmp_path):
    add_list(tmp_path, "mine")
    with pytest.raises(UserError, match="line 3: the list mine has no id '9'; 1 of the 2"):
        read_labels(tmp_path, "id,x\n2,7\n9,8\n")


def test_ids_without_added_list_are_refused(tmp_path):
    with pytest.raises(UserError, match="cicy data add NAME FILE"):
        read_labels(tmp_path, "id,x\n2,7\n")


def test_invalid_matrix_is_not_taken_for_label_file(tmp_path):
    with pytest.raises(UserError, match=r"line 2 \(id 1\)"):
        read_labels(tmp_path, "id,matrix,x\n1,[[1]],7\n")
