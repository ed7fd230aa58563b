"""Statements next to the data in Mathematica and Python files."""

import pytest

from cicy_mlflow.errors import UserError
from tests.unit.formats.helpers import read_matrices


@pytest.mark.parametrize(
    "text",
    [
        'BeginPackage["a`"]\nm::usage = "text";\nm = {{5}}\nEndPackage[]',
        'm = {{5}}\nPrint["rows: ", Length[m]];',
        'version = "1.0"; count = 1;\nm = {{5}};\nProtect[m]',
        '"""One matrix."""\nm = [[5]]\nprint("rows", len(m), end="")',
    ],
)
def test_inert_statements_are_skipped(text):
    assert read_matrices(text) == [[[5]]]


@pytest.mark.parametrize(
    "statement",
    ["Print[m = Transpose[m]]", "Print[AppendTo[m, {1}]]", "Print[m] // f", "m[[1]] = 2"],
)
def test_statement_with_side_effect_is_refused(statement):
    with pytest.raises(UserError, match=r"line 2: .*may change the matrix"):
        read_matrices("m = {{5}}\n" + statement)
