import pytest

from cicy_mlflow.training.base import derive_seed


@pytest.mark.parametrize(
    ("purpose", "expected"),
    [
        ("weights", [693186862, 1262461770]),
        ("search", [1501910198, 1735434437]),
        ("estimator", [1020622781, 1384570670]),
        ("resplit", [836141809, 1871948353]),
        ("epoch 1", [1454616402, 1075240986]),
    ],
)
def test_derived_seeds_are_stable(purpose, expected):
    assert [derive_seed(seed, purpose) for seed in (0, 7)] == expected
