from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from pydantic import Field

from cicy_mlflow.config.base import Config
from cicy_mlflow.config.param_specs import LayerSizes
from cicy_mlflow.config.parsing import format_value, parse_params
from cicy_mlflow.errors import UserError


class ExampleParams(Config):
    epochs: int = Field(ge=1, le=5000)
    C: float = Field(ge=0, le=10)
    positive: bool
    loss: Literal["huber", "mse"]
    units: LayerSizes
    dataset: str


FIELDS = ExampleParams.model_fields


@pytest.mark.parametrize(
    ("name", "raw_value", "expected"),
    [
        ("epochs", "12", 12),
        ("epochs", " 12 ", 12),
        ("epochs", "1e3", 1000),
        ("epochs", 12.0, 12),
        ("C", "1e-3", 0.001),
        ("C", 2, 2.0),
        ("positive", "TRUE", True),
        ("positive", False, False),
        ("loss", "MSE", "mse"),
        ("units", "8,4", (8, 4)),
        ("units", "(8, 4)", (8, 4)),
        ("units", [8, 4], (8, 4)),
        ("units", 8, (8,)),
        ("dataset", "Mine.CSV", "Mine.CSV"),
        ("dataset", Path("data/mine.csv"), "data/mine.csv"),
    ],
)
def test_value_is_converted_to_field_type(name, raw_value, expected):
    actual = parse_params(FIELDS, {name: raw_value})[name]
    assert (type(actual), actual) == (type(expected), expected)


def test_names_are_case_insensitive():
    assert parse_params(FIELDS, {"Epochs": 2, "c": 1}) == {"epochs": 2, "C": 1.0}


@pytest.mark.parametrize("raw_value", [None, "auto", " Auto "])
def test_auto_selects_default(raw_value):
    assert parse_params(FIELDS, {"epochs": raw_value}) == {}


@pytest.mark.parametrize("raw_value", [1, "auto"])
def test_unknown_name_is_refused(raw_value):
    with pytest.raises(UserError, match=r"no parameter 'epoch'.*epochs, C, positive"):
        parse_params(FIELDS, {"epoch": raw_value})


@pytest.mark.parametrize(
    ("name", "raw_value", "allowed_values"),
    [
        ("epochs", "0", "from 1 to 5000"),
        ("epochs", "1.5", "from 1 to 5000"),
        ("epochs", "inf", "from 1 to 5000"),
        ("epochs", "many", "from 1 to 5000"),
        ("C", "11", "from 0 to 10"),
        ("C", "nan", "from 0 to 10"),
        ("positive", "yes", "one of true, false"),
        ("loss", "mae", "one of huber, mse"),
        ("units", "", "joined by commas"),
        ("units", "8,0", "joined by commas"),
        ("units", "1,1,1,1,1,1,1,1,1", "joined by commas"),
    ],
)
def test_invalid_value_is_refused(name, raw_value, allowed_values):
    with pytest.raises(UserError, match=f"^{name} must be .*{allowed_values}, not '{raw_value}'$"):
        parse_params(FIELDS, {name: raw_value})


@pytest.mark.parametrize(
    ("value", "expected"), [(True, "true"), ((8, 4), "8,4"), (0.001, "0.001"), ("Mine", "Mine")]
)
def test_value_is_formatted_as_command_line_text(value, expected):
    assert format_value(value) == expected


def test_array_is_formatted_as_list():
    assert format_value(np.array([0.25, 0.5])) == "0.25,0.5"
