"""Files as users' tools write them, and the published lists."""

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers import ReadOptions, read_file
from tests.support.paths import READER_CASES
from tests.unit.formats.helpers import collect_matrices, collect_records, compute_hodge_rows

# The id, h11 and h21 of each record. The id is None where the file states none.
EXPECTED_RECORDS = {
    "three-arrays.npy": [(None, 1, 101), (None, 2, 83), (None, 2, 86)],
    "quotient.tex": [(None, None, None)],
    "signed-hodge-columns.csv": [("a", 2, 83)],
    "symmetric-64.json": [(None, 1, 101)],
    "package-statements.m": [("1", 1, 89), ("2", 2, 86)],
    "long-unused-field.m.gz": [("1", 4, 68), ("2", 1, 101)],
    "long-arrow.tex": [(None, 2, 83), (None, 19, 19)],
    "commented-out-row.csv": [("A", 1, 101)],
    "pandas-index.csv": [("7887", 2, 86), ("7884", 2, 83), ("7862", 4, 68)],
    "pandas-split.json": [("7887", 2, 86), ("7884", 2, 83), ("7862", 4, 68)],
    "pandas-to_json-default.json": [("7887", 2, 86), ("7884", 2, 83), ("7862", 4, 68)],
    "cicy_id-column.csv": [("7887", 2, 86)],
    "r-missing-label.csv": [(None, 2, 83)],
    "comment-in-table.csv": [("A", 1, 101), ("B", 2, 83)],
    "comment-names-columns.csv": [("A", 1, 101)],
    "comment-taken-as-header.txt": [(None, 2, 86)],
    "title-with-word-configuration.csv": [("A", 2, 86), ("B", 2, 83)],
    "markdown-empty-cell-no-spaces.md": [("A", 1, 101)],
    "list-under-a-key.json": [("7890", 1, 101)],
    "quintic-with-63-points.json": [(None, 1, 101)],
}


@pytest.mark.parametrize("file_name", EXPECTED_RECORDS)
def test_file_is_read(file_name, capsys):
    actual = [
        (None if row["id"].startswith("x") else row["id"], row["h11"], row["h21"])
        for row in compute_hodge_rows(READER_CASES / file_name)
    ]
    assert actual == EXPECTED_RECORDS[file_name]
    assert "but the computed value is" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [
        ("transposed.m", "// Transpose"),
        ("unclosed-comment.m", "line 2: a comment opens"),
        ("stated-ambient.json", "states P2 x P2.*a row for each equation"),
        ("table.h5", "HDF5"),
        ("scaled.npy", "multiply them back"),
        ("pandas-one-matrix-header.csv", "ambiguous"),
        ("mathematica-export-list.csv", "Mathematica's CSV export.*list.m"),
        ("mathematica-export-rules.csv", "Mathematica's CSV export.*list.m"),
        ("association.wl", "only StartConf, Done.*--field"),
        ("two-matrix-fields.jsonl", "before, after.*--field"),
    ],
)
def test_file_is_refused(file_name, expected_message):
    with pytest.raises(UserError, match=expected_message):
        list(read_file(READER_CASES / file_name))


@pytest.mark.parametrize(
    ("file_name", "options", "expected"),
    [
        ("two-matrix-fields.jsonl", ReadOptions(field="after"), [[3], [3]]),
        ("association.wl", ReadOptions(field="startconf"), [[3], [3]]),
        (
            "pandas-one-matrix-header.csv",
            ReadOptions(input_format="rows"),
            [[0, 1], [1, 1], [4, 1]],
        ),
    ],
)
def test_options_override_detection(file_name, options, expected):
    assert collect_matrices(read_file(READER_CASES / file_name, options)) == [expected]


def test_commented_out_matrix_is_reported(capsys):
    list(read_file(READER_CASES / "commented-out-row.csv"))
    assert "skipped a matrix, because the line starts with #" in capsys.readouterr().err


def test_quotient_is_marked_and_has_no_values():
    names = ("quotient", "h11", "h21", "euler", "manifold")
    rows = compute_hodge_rows(READER_CASES / "quotients.csv")
    actual = [[row[name] for name in names] for row in rows]
    assert actual == [["Z5", None, None, None, None]] * 12


@pytest.fixture(scope="module")
def oxford_chunks(published_directory):
    return list(read_file(published_directory / "cicylist.txt"))


def test_published_list_has_all_matrices(oxford_chunks):
    assert sum(len(chunk.batch) for chunk in oxford_chunks) == 7890


def test_published_list_has_all_products(oxford_chunks):
    assert sum(chunk.is_product.sum() for chunk in oxford_chunks) == 22


def test_published_text_and_json_agree(oxford_chunks, published_directory):
    json_chunks = list(read_file(published_directory / "cicy3o.json.gz"))
    assert collect_matrices(json_chunks) == collect_matrices(oxford_chunks)
    actual_ids = [record.id for record in collect_records(json_chunks)]
    assert actual_ids == [record.id for record in collect_records(oxford_chunks)]


@pytest.mark.parametrize(
    "file_name",
    [
        "cicy3list_2014_excerpt.txt",
        "cicy4list_first5.txt",
        "cicylist_excerpt.m",
        "coxeter_excerpt.m",
        "coxeter_excerpt.txt",
    ],
)
def test_published_excerpt_keeps_ids_and_labels(published_directory, file_name, capsys):
    rows = compute_hodge_rows(published_directory / "formats" / file_name)
    assert all(row["id"].isdecimal() for row in rows)
    assert f"Of {len(rows)} labelled matrices, 0 contradict" in capsys.readouterr().err
