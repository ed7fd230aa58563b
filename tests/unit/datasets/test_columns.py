"""Target names, and the selection and parsing of a target column."""

import pandas as pd
import pytest

from cicy_mlflow.datasets.columns import format_column_name
from cicy_mlflow.datasets.dataset import read_dataset
from cicy_mlflow.errors import UserError
from tests.support.paths import READER_CASES


def read_labels(path, target):
    """Return the column `target`, with None for a blank and names for categories."""
    values, is_present, categories = read_dataset(str(path), target=target).get_column(target)
    labels = [categories[value] if categories else value for value in values.tolist()]
    return [label if present else None for label, present in zip(labels, is_present, strict=True)]


def write_column(directory, *cells):
    return write_input(directory, "matrix,x\n" + "".join(f"[[5]],{cell}\n" for cell in cells))


def write_input(directory, text):
    path = directory / "input.txt"
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("n+", "n_plus"),
        ("h11-", "h11_minus"),
        ("-chi", "minus_chi"),
        ("h11'", "h11_prime"),
        ("Is Wide", "is_wide"),
        ("free-action", "free_action"),
        ("a - b", "a_b"),
        ("my__label", "my__label"),
    ],
)
def test_target_name_keeps_signs(target, expected):
    assert format_column_name(target) == expected


@pytest.mark.parametrize(
    ("file_name", "target", "column"),
    [
        ("signed-labels.csv", "n-", "n-"),
        ("signed-labels.csv", "N+", "n+"),
        ("signed-labels.csv", "n_minus", "n-"),
        ("signed-hodge-labels.csv", "h11-", "h11-"),
        ("signed-hodge-labels.csv", "h11+", "h11+"),
    ],
)
def test_signed_target_selects_its_column(file_name, target, column):
    expected = pd.read_csv(READER_CASES / file_name)[column].tolist()
    assert read_labels(READER_CASES / file_name, target) == expected


@pytest.mark.parametrize(("target", "expected"), [("N", 2), ("n", 3)])
def test_exact_column_name_has_priority(tmp_path, target, expected):
    assert read_labels(write_input(tmp_path, "matrix,N,n\n[[5]],2,3\n"), target) == [expected]


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("matrix,A b,a-b\n[[5]],2,3\n", "a_b", "ambiguous between the columns 'A b' and 'a-b'"),
        ("matrix,x,x\n[[5]],2,3\n", "x", "ambiguous"),
        ("matrix,all\n[[5]],2\n", "all", "ambiguous between a column and several Hodge"),
        ("matrix,n+,n-\n[[5]],2,3\n", "n", "no column 'n', only matrix, n\\+, n-"),
        ("matrix,x\n[[5]],3\n[[5]],4\n[[5]],12x\n", "x", "line 4: the label x is '12x'"),
        ("matrix,x\n" + "[[5]],yes\n" * 10 + "[[5]],ys\n", "x", "the label x is 'ys'"),
        ("matrix,x\n[[5]],Z2\n[[5]],z2\n", "x", "'z2', and elsewhere 'Z2'; use one spelling"),
        ("matrix,x\n[[5]],\n", "x", "the column x is blank in every record"),
        ('matrix,x\n[[5]],"1,234"\n', "x", "decimal mark or a thousands separator"),
        ("matrix;x\n[[5]];703\n[[3],[3]];1.403\n", "x", "line 3.*whose point may be"),
        ("matrix;x\n[[5]];0,5\n[[3],[3]];1.403\n", "x", "line 3.*whose point may be"),
    ],
)
def test_unusable_label_is_refused(tmp_path, text, target, message):
    with pytest.raises(UserError, match=message):
        read_labels(write_input(tmp_path, text), target)


def test_decimal_comma_is_parsed():
    assert read_labels(READER_CASES / "decimal-comma.csv", "volume") == [1.5, 2.25, 3]


def test_decimal_point_between_semicolons_is_inferred(tmp_path):
    path = write_input(tmp_path, "matrix;x\n[[5]];1.403\n[[3],[3]];0.703\n")
    assert read_labels(path, "x") == [1.403, 0.703]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3", "", "NA", "-", "None", "4"], [3, None, None, None, None, 4]),
        (["yes", "", "No"], [True, None, False]),
        (["Z2", "1", "Z3", "none", "-", "n/a"], ["Z2", "1", "Z3", "none", None, None]),
        (["1", "Z2", "NONE"], ["1", "Z2", "NONE"]),
        (["+", "-", ""], ["+", "-", None]),
        (["yes", "no", "maybe"], ["yes", "no", "maybe"]),
    ],
)
def test_blanks_and_categories_are_parsed(tmp_path, cells, expected):
    assert read_labels(write_column(tmp_path, *cells), "x") == expected


def test_record_without_field_is_blank(tmp_path):
    path = write_input(tmp_path, '{"matrix": [[5]]}\n{"matrix": [[5]], "x": 7}\n')
    assert read_labels(path, "x") == [None, 7]


def test_too_many_categories_are_refused(tmp_path):
    with pytest.raises(UserError, match="201 different texts"):
        read_labels(write_column(tmp_path, *(f"name{i}" for i in range(201))), "x")


@pytest.mark.parametrize(
    ("target", "expected"),
    [("a, c", ["a", "c"]), ("b,c", ["b,c"]), ("h^{1,1}+,a", ["h^{1,1}+", "a"])],
)
def test_comma_separates_targets_unless_it_is_in_a_name(tmp_path, target, expected):
    path = write_input(tmp_path, 'matrix,a,c,"b,c","h^{1,1}+"\n[[5]],2,3,4,5\n')
    assert list(read_dataset(str(path), target=target).file_columns) == expected


def test_filter_column_does_not_change_checksum(tmp_path):
    path = str(write_column(tmp_path, 2, 3))
    assert read_dataset(path, filter_columns=("x",)).checksum == read_dataset(path).checksum


def test_label_is_not_taken_for_id(tmp_path):
    table = read_dataset(
        str(write_input(tmp_path, "matrix,label\n[[5]],7\n")), target="label"
    ).table
    assert table["id"].equals(table["hash"])
