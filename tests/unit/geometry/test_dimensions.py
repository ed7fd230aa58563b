import pytest

from cicy_mlflow.geometry.dimensions import FOURFOLD


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param({"h21": 0, "euler": 2610}, {"h21": 0, "h22": 1752}, id="determined"),
        pytest.param({"h11": 1, "euler": 2610}, {"h11": 1}, id="underdetermined"),
    ],
)
def test_relations_complete_hodge_numbers(values, expected):
    assert FOURFOLD.complete_hodge_numbers(values) == expected


def test_h22_is_implied_by_other_hodge_numbers():
    implied_numbers = FOURFOLD.compute_implied_numbers({"h11": 1, "h21": 0, "h31": 426})
    assert implied_numbers["h22", "relation"] == 1752
