"""Validation of Python input."""

import json

import pandas as pd
import pytest

from cicy_mlflow import hodge_numbers, hodge_table
from cicy_mlflow.errors import UserError
from tests.support.paths import READER_CASES


def test_quotient_column_of_table_is_refused():
    columns = {"matrix": ["[[5]]"] * 2, "product": False, "quotient": [None, "Z5"], "note": "x"}
    with pytest.raises(UserError, match="quotient by Z5"):
        hodge_table(pd.DataFrame(columns))


def test_empty_quotient_column_of_table_is_accepted():
    table = pd.DataFrame({"matrix": ["[[5]]"], "product": False, "quotient": float("nan")})
    assert hodge_table(table)["h21"].tolist() == [101]


def test_quotient_is_refused():
    with pytest.raises(UserError, match="quotient by Z5"):
        hodge_numbers("[4|5]/Z5")


@pytest.mark.parametrize(
    "convert_records",
    [list, pd.DataFrame, lambda records: records[0]],
    ids=["list", "dataframe", "dict"],
)
def test_stated_ambient_space_is_checked(convert_records):
    records = json.loads((READER_CASES / "stated-ambient.json").read_text())
    with pytest.raises(UserError, match="row for each equation"):
        hodge_table(convert_records(records))
