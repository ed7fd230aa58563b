"""Checking a matrix against the ambient space that its record states."""

import json

import pytest

from cicy_mlflow.errors import UserError
from tests.unit.formats.helpers import read_matrices

AMBIENT_KEYS = ["ambient", "DimPs", "Ambient Space", "dim_cp", "DimList", "dims"]
P1_P3_NOTATIONS = [
    [1, 3],
    "P1 x P3",
    "{1, 3}",
    r"\mathbb{P}^1 \times \mathbb{P}^3",
    "ℙ¹ ℙ³",
    ["P3", "P1"],
]


@pytest.mark.parametrize("key", AMBIENT_KEYS)
@pytest.mark.parametrize("ambient_space", P1_P3_NOTATIONS, ids=str)
def test_matching_matrix_is_accepted(key, ambient_space):
    assert read_matrices(json.dumps({key: ambient_space, "matrix": [[2], [4]]})) == [[[2], [4]]]


@pytest.mark.parametrize("key", AMBIENT_KEYS)
@pytest.mark.parametrize("ambient_space", P1_P3_NOTATIONS, ids=str)
def test_transposed_matrix_is_refused(key, ambient_space):
    with pytest.raises(UserError, match="a row for each equation"):
        read_matrices(json.dumps({key: ambient_space, "matrix": [[2, 4]]}))


@pytest.mark.parametrize(
    "fields",
    [{"ambient": "(P1)^4"}, {"ambient_dim": 4}, {"dims": [4, 1]}, {"n": 7}, {"ambient": None}],
    ids=str,
)
def test_consistent_or_unrelated_field_is_accepted(fields):
    tetraquadric = [[2]] * 4
    assert read_matrices(json.dumps(fields | {"matrix": tetraquadric})) == [tetraquadric]
