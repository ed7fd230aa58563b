"""Choosing the output format, and replacing the output file."""

from pathlib import Path

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.output import infer_output_format, open_output
from cicy_mlflow.formats.writers import write_chunks
from cicy_mlflow.workflows.hodge import iter_hodge_chunks


@pytest.mark.parametrize(
    ("requested_format", "output_path", "expected"),
    [
        (None, None, "table"),
        (None, Path("output.CSV.gz"), "csv"),
        (None, Path("output.wl"), "mathematica"),
        (None, Path(".gz"), "table"),
        ("json", Path("output.xlsx"), "json"),
    ],
)
def test_output_format_is_inferred(requested_format, output_path, expected):
    assert infer_output_format(requested_format, output_path) == expected


def test_unsupported_extension_is_refused():
    with pytest.raises(UserError, match=r"cannot write \.xlsx"):
        infer_output_format(None, Path("output.xlsx"))


def test_successful_write_replaces_file(tmp_path):
    path = tmp_path / "output.csv"
    path.write_text("old content")
    with open_output(path) as file:
        file.write("new content")
    assert [child.read_text() for child in tmp_path.iterdir()] == ["new content"]


def test_failed_write_keeps_file(tmp_path):
    path = tmp_path / "output.csv"
    path.write_text("old content")
    with pytest.raises(UserError, match="five-fold"), open_output(path) as file:
        write_chunks(iter_hodge_chunks("[[[5]], [[7]]]"), "csv", file)
    assert [child.read_text() for child in tmp_path.iterdir()] == ["old content"]
