"""Parsing the grid of a sweep."""

import numpy as np
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.experiments.grids import parse_grid


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("n-estimators=50, 200", {"n_estimators": ["50", "200"]}),
        ("a=1,2;b=x", {"a": ["1", "2"], "b": ["x"]}),
        ("a=1,2 b=x", {"a": ["1", "2"], "b": ["x"]}),
        ("filters=[8,8],[4]", {"filters": ["[8,8]", "[4]"]}),
        (
            "test_filter=h11<4 and num_cp=3,h11>=4",
            {"test_filter": ["h11<4 and num_cp=3", "h11>=4"]},
        ),
        ({"a": np.arange(2), "b": "x", "c": [(8, 8)]}, {"a": [0, 1], "b": ["x"], "c": [(8, 8)]}),
    ],
)
def test_grid_is_parsed(grid, expected):
    assert parse_grid(grid) == expected


@pytest.mark.parametrize("grid", ["50,200", "a=", "a=1;A=2", {"a": []}, [1, 2]])
def test_invalid_grid_is_refused(grid):
    with pytest.raises(UserError, match="grid must"):
        parse_grid(grid)
