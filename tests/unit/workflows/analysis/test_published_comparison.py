"""Which published figures the report puts beside a run."""

import pytest

from cicy_mlflow.workflows.analysis.published_comparison import (
    describe_published_results,
    format_published_scores,
)
from tests.support.summaries import create_summary

STUDY = {"split": "random", "outliers": "drop"}


@pytest.mark.parametrize(
    ("algorithm", "params", "expected"),
    [
        ("inception", STUDY, "99"),
        ("inception", STUDY | {"target": "both"}, "99, 50"),
        ("svr", STUDY | {"features": "pca"}, "72"),
        ("dense", STUDY | {"train_fraction": "0.3", "objective": "classification"}, "78"),
        ("knn", {"split": "random", "dataset": "fourfolds", "target": "h22"}, "87.34"),
        ("inception", {}, ""),
        ("inception", STUDY | {"train_fraction": "0.5"}, ""),
        ("inception", STUDY | {"test_filter": "h11 > 3"}, ""),
        ("inception", STUDY | {"train_filter": "h11 > 3"}, ""),
        ("inception", STUDY | {"max_rows": "100"}, ""),
        ("dense", STUDY | {"features": "num_cp"}, ""),
        ("equivariant", STUDY, ""),
    ],
)
def test_figure_needs_same_method_and_protocol(algorithm, params, expected):
    assert format_published_scores(create_summary("id", algorithm, **params)) == expected


def test_other_protocol_is_said_to_be_incomparable():
    assert "split=random and outliers=drop" in describe_published_results(create_summary("id"))
