"""Small result tables, with the columns that a training run gives them."""

import pandas as pd
import pytest


@pytest.fixture
def predictions():
    return pd.DataFrame(
        {
            "h11": [2, 3, 5, 7],
            "h11_raw": [2.25, 3.0, 5.25, 6.75],
            "h11_exact": [2, 3, 4, 7],
            "confidence": [0.8, 1.0, 0.2, 0.6],
            "agrees": [True, True, False, True],
        }
    )
