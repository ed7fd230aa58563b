"""The readers read back what the writers write."""

import json

import pytest

from cicy_mlflow.datasets.columns import ColumnReader
from cicy_mlflow.workflows.hodge import iter_hodge_chunks
from tests.support.matrices import convert_chunks_to_rows
from tests.unit.formats.helpers import (
    OUTPUT_FORMATS,
    collect_records,
    compute_hodge_rows,
    format_chunks,
    read_content,
)

SPECIAL_CHARACTER_IDS = [
    "=1+1", 'a "b", c', "Lütken & co_1", "007", "'x", "50%", "a\\b", "x|y", "[1]", "{{", "#1",
]  # fmt: skip
# The LaTeX reader reads only the matrices and their ids.
FORMATS_WITH_FIELDS = [name for name in OUTPUT_FORMATS if name != "latex"]


@pytest.fixture(scope="module")
def hodge_chunks(sample_matrices):
    """The output of `cicy hodge` for ids that need escaping, and for a product."""
    records = [
        {"id": record_id, "matrix": matrix}
        for record_id, matrix in zip(SPECIAL_CHARACTER_IDS, sample_matrices, strict=False)
    ]
    records.append({"id": "product", "matrix": [[3, 0], [0, 4]]})
    return list(iter_hodge_chunks(json.dumps(records)))


def compute_round_trip_rows(chunks, output_format, directory):
    """Write `chunks` to a file, and return the rows of `cicy hodge` for that file."""
    path = directory / "output"
    path.write_text(format_chunks(chunks, output_format), encoding="utf-8")
    return compute_hodge_rows(path)


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_rows_round_trip(hodge_chunks, output_format, tmp_path):
    actual = compute_round_trip_rows(hodge_chunks, output_format, tmp_path)
    assert actual == convert_chunks_to_rows(hodge_chunks)


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_ids_round_trip(hodge_chunks, output_format):
    records = collect_records(read_content(format_chunks(hodge_chunks, output_format)))
    assert [record.id for record in records] == [*SPECIAL_CHARACTER_IDS, "product"]


def test_csv_escapes_formula(hodge_chunks):
    assert "\n'=1+1," in format_chunks(hodge_chunks, "csv")


@pytest.mark.parametrize("output_format", FORMATS_WITH_FIELDS)
def test_floats_round_trip(output_format):
    expected = [1.5e-9, 3e-9, 1234567.891, -2.5e20]
    chunk = {"matrix": ["[[5]]"] * len(expected), "w0": expected}
    records = collect_records(read_content(format_chunks([chunk], output_format)))
    reader = ColumnReader("w0")
    for record in records:
        reader.add_record(record)
    assert reader.create_column().values.tolist() == expected


def test_latex_keeps_every_digit():
    assert "1.2345678e-09" in format_chunks([{"w0": [1.2345678e-9]}], "latex")


@pytest.mark.parametrize("output_format", FORMATS_WITH_FIELDS)
def test_quotient_round_trips(output_format, tmp_path):
    chunks = list(iter_hodge_chunks("matrix\n[4|5]/Z5\n[4|5]"))
    actual = compute_round_trip_rows(chunks, output_format, tmp_path)
    assert [row["quotient"] for row in actual] == ["Z5", None]
    assert actual == convert_chunks_to_rows(chunks)
