import numpy as np
import pandas as pd
import pytest

from cicy_mlflow import hodge_numbers, hodge_table
from tests.unit.geometry.generators import LARGE_QUINTICS

TABLE_LENGTH = 700


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[5]], (1, 101, -200)),
        ([[3], [3]], (2, 83, -162)),
        ([[2], [2], [2], [2]], (4, 68, -128)),
        ([[1, 1], [3, 0], [0, 3]], (19, 19, 0)),
        ([[1, 3, 0], [1, 0, 3]], (14, 23, -18)),
        pytest.param([[5, 1]], (1, 101, -200), id="linear-equation"),
        pytest.param([[5], [1]], (1, 101, -200), id="point"),
        pytest.param([[5, 0], [1, 1]], (1, 101, -200), id="line-cut-to-point"),
        pytest.param([[1, 1, 1], [4, 4, 1]], (2, 86, -168), id="dimension-column"),
        pytest.param(np.pad([[5.0]], (0, 3)), (1, 101, -200), id="padded-floats"),
    ],
)
def test_known_threefold_values(matrix, expected):
    assert hodge_numbers(matrix)[:3] == expected


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[6]], (1, 0, 426, 1752, 2610)),
        ([[2, 5]], (1, 0, 356, 1472, 2190)),
        ([[3, 4]], (1, 0, 237, 996, 1476)),
        ([[2]] * 5, (5, 0, 227, 972, 1440)),
        pytest.param([[5, 6]], (1, 0, 426, 1752, 2610), id="dimension-column"),
    ],
)
def test_known_fourfold_values(matrix, expected):
    assert hodge_numbers(matrix)[:5] == expected


@pytest.mark.parametrize("name", LARGE_QUINTICS)
def test_large_matrix_has_quintic_values(name):
    assert hodge_numbers(LARGE_QUINTICS[name])[:2] == (1, 101)


@pytest.mark.parametrize(
    "convert_batch",
    [
        pytest.param(lambda batch: batch.tolist(), id="lists"),
        pytest.param(lambda batch: batch.entries.astype(float), id="padded-array"),
        pytest.param(lambda batch: pd.DataFrame({"Matrix": map(str, batch.tolist())}), id="table"),
        pytest.param(lambda batch: str(batch.tolist()), id="text"),
    ],
)
def test_table_matches_catalog(convert_batch, original_catalog):
    actual = hodge_table(convert_batch(original_catalog.batch[:TABLE_LENGTH]))
    pd.testing.assert_frame_equal(actual, pd.DataFrame(original_catalog.values)[:TABLE_LENGTH])


def test_table_preserves_series_index():
    table = hodge_table(pd.Series([[[5]], "3 3"], index=["a", "b"]))
    assert table["h21"].to_dict() == {"a": 101, "b": 73}


def test_empty_input_gives_empty_table():
    assert hodge_table([]).empty
