"""The input, the options and the output of `cicy hodge`."""

import json
import stat

import pytest

from cicy_mlflow.errors import UserError
from tests.support.cli import invoke_cicy

SOURCE_TEXT = "id,matrix\nq,[[5]]\n"


@pytest.fixture
def source_path(tmp_path):
    path = tmp_path / "input.csv"
    path.write_text(SOURCE_TEXT)
    return path


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "[[[1, 1], [4, 1]], [[2], [4]], [[5]]]",
            [
                ("12", "matrix", "original+favourable"),
                (None, None, "original+favourable"),
                (None, None, "original+favourable"),
            ],
        ),
        ("1 1 0; 4 1 1", [("12", "manifold", "rewritten")]),
    ],
    ids=["permuted", "rewritten"],
)
def test_match_finds_equivalent_matrix(tmp_path, source, expected):
    catalog_path = tmp_path / "list.m"
    catalog_path.write_text("{{Num -> 12, Conf -> {{1, 4}, {1, 1}}}}")
    result = invoke_cicy("hodge", source, "--match", catalog_path, "--format", "json")
    records = json.loads(result.stdout)
    assert [(r["match"], r["matched_by"], r["listed"]) for r in records] == expected


@pytest.mark.parametrize(
    ("extension", "expected_prefix"),
    [
        ("csv", "id,ambient"),
        ("jsonl", '{"id"'),
        ("json", "[{"),
        ("md", "| id"),
        ("tex", "\\begin"),
        ("m", "{{"),
    ],
)
def test_extension_selects_format(source_path, tmp_path, extension, expected_prefix):
    output_path = tmp_path / f"output.{extension}"
    invoke_cicy("hodge", source_path, "-o", output_path)
    assert output_path.read_text().startswith(expected_prefix)


def test_replaced_output_keeps_permissions(source_path, tmp_path):
    output_path = tmp_path / "output.csv"
    output_path.touch(0o600)
    assert invoke_cicy("hodge", source_path, "-o", output_path).exit_code == 0
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o600


def test_output_never_overwrites_input(source_path, tmp_path):
    link_path = tmp_path / "link.csv"
    link_path.symlink_to(source_path)
    with pytest.raises(UserError, match="is also the input"):
        invoke_cicy("hodge", source_path, "-o", link_path)
    assert source_path.read_text() == SOURCE_TEXT


def test_unsupported_extension_is_refused(source_path):
    with pytest.raises(UserError, match=r"cannot write \.xlsx"):
        invoke_cicy("hodge", source_path, "-o", "output.xlsx")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("[[7]]", "the matrix is a five-fold"),
        ("missing.csv", r"missing\.csv: No such file"),
        ("7884", "cicy data add oxford"),
        ("[[[5]], [[6]]]", "record 2: the matrix is a four-fold, but those before it are three"),
    ],
)
def test_invalid_input_is_refused(source, message):
    with pytest.raises(UserError, match=message):
        invoke_cicy("hodge", source)
