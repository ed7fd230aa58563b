"""The output of `cicy hodge` for contradictory labels and for quotients."""

import pytest

from cicy_mlflow.formats.writers import write_chunks
from cicy_mlflow.workflows.hodge import iter_hodge_chunks
from tests.support.matrices import convert_chunks_to_rows
from tests.support.paths import READER_CASES


def compute_records(source):
    return convert_chunks_to_rows(iter_hodge_chunks(str(source)))


def test_contradictory_favourable_column_is_reported(capsys):
    compute_records('matrix,favourable\n[[5]],no\n"[[3],[3]]",yes')
    assert "Of 2 labelled matrices, 1 contradict" in capsys.readouterr().err


def test_quotient_is_marked():
    records = compute_records(READER_CASES / "quotients.csv")
    assert [record["quotient"] for record in records] == ["Z5"] * 12


@pytest.mark.parametrize("column", ["h11", "h21", "euler", "manifold"])
def test_quotient_has_no_values(column):
    records = compute_records(READER_CASES / "quotients.csv")
    assert [record[column] for record in records] == [None] * 12


@pytest.mark.parametrize(
    "output_format", ["table", "csv", "jsonl", "json", "markdown", "mathematica"]
)
def test_quotient_round_trip(tmp_path, output_format):
    source = "matrix\n[4|5]/Z5\n[4|5]"
    path = tmp_path / "output"
    with path.open("w") as file:
        write_chunks(iter_hodge_chunks(source), output_format, file)
    assert compute_records(path) == compute_records(source)
