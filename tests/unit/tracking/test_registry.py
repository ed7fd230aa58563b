"""The ranking of registered versions."""

import pytest

from cicy_mlflow.tracking.registry import ModelVersion

CURRENT_SPLIT = "manifold 0 keep signature"
RELEASE_0_2_SPLIT = "manifold 0 keep"


def create_version(number, score, split=CURRENT_SPLIT):
    tags = {"val_accuracy": str(score)}
    if split:
        tags["split"] = split
    return ModelVersion("name", number, None, tags, "")


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        pytest.param((2, 0.9), (1, 0.8), id="higher score"),
        pytest.param((1, 0.9), (2, 0.9), id="older in a tie"),
        pytest.param((2, 0.1), (1, 0.9, RELEASE_0_2_SPLIT), id="current split above 0.2"),
        pytest.param((2, 0.1, RELEASE_0_2_SPLIT), (1, 0.9, None), id="0.2 above 0.1"),
    ],
)
def test_better_version_ranks_higher(better, worse):
    assert create_version(*better).rank > create_version(*worse).rank
