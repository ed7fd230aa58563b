"""Matching outputs from elsewhere to the samples of a partition."""

import numpy as np
import pandas as pd
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.models.targets import Target, Targets
from cicy_mlflow.workflows.scoring.alignment import align_outputs
from tests.support.training import create_targets

SAMPLES = pd.DataFrame({"id": ["2", "0", "1"], "hash": ["xa", "xb", "xc"]})
H11 = create_targets("h11")


@pytest.mark.parametrize(
    "outputs",
    [
        [5, 6, 7],
        np.array([[5.0], [6.0], [7.0]]),
        pd.Series([5, 6, 7]),
        {"0": 6, "1": 7, "2": 5, "unused": 0},
        {0: 6, 1: 7, 2: np.array([5])},
        {"h11": [5, 6, 7]},
        {"H11": pd.Series([7, 6, 5], index=["1", "0", "2"])},
        pd.DataFrame({"IDs": ["0", "1", "2"], "H11": [6, 7, 5]}),
        pd.Series([7, 6, 5], index=["1", "0", "2"]),
        pd.DataFrame({"id": [0, 1, 2], "output": [6, 7, 5]}),
        pd.DataFrame({"id": ["0", "1", "2", "2"], "h11": [6, 7, 5, 5], "h21": 0}),
    ],
)
def test_outputs_are_matched_by_order_or_id(outputs):
    assert align_outputs(outputs, "test", SAMPLES, H11).tolist() == [[5], [6], [7]]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([5, 6], "test has 2 outputs, but the split has 3 test rows"),
        ({"0": 6, "2": 5}, "no output for 1 of the 3 test rows, such as the id 1"),
        ([5, np.nan, 7], "NaN as h11 for the id 0, at index 1"),
        ([5, 6, np.inf], "inf as h11 for the id 1"),
        ([5, "six", 7], "six as h11"),
        (np.ones((3, 4)), "4 columns; expected one for each of h11"),
        (np.ones((3, 1, 1)), "must be an array with an output for each row"),
        (pd.Series([1, 2, 3, 4], index=[*"0122"]), "several different outputs for the id 2"),
    ],
)
def test_invalid_outputs_are_refused(outputs, message):
    with pytest.raises(UserError, match=message):
        align_outputs(outputs, "test", SAMPLES, H11)


def test_named_columns_are_put_in_target_order():
    outputs = pd.DataFrame({"h21": [4, 5, 6], "h11": [1, 2, 3]})
    assert align_outputs(outputs, "val", SAMPLES, create_targets("h11", "h21"))[0].tolist() == [
        1,
        4,
    ]


def test_categories_are_given_by_name():
    targets = Targets("group", (Target("group", "category", ("Z2", "Z3")),))
    assert align_outputs(["Z3", "Z2", "Z3"], "val", SAMPLES, targets).tolist() == [[1], [0], [1]]


def test_ambiguous_ids_are_refused():
    with pytest.raises(UserError, match="several val matrices have the id a"):
        align_outputs({"a": 1}, "val", SAMPLES.assign(id="a"), H11)
