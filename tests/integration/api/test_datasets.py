"""Loading a user's file with `load_dataset`."""

import pytest

import cicy_mlflow
from tests.support.matrices import write_records


@pytest.fixture
def dataset_path(tmp_path):
    """A mislabelled matrix, the same matrix in another order, and a product manifold."""
    records = [
        {"matrix": [[1, 1], [1, 4]], "h11": 3},
        {"matrix": [[4, 1], [1, 1]]},
        {"matrix": [[3, 0], [0, 4]]},
    ]
    return write_records(tmp_path / "matrices.jsonl", records)


def test_labels_are_computed(dataset_path):
    assert cicy_mlflow.load_dataset(dataset_path)["h11"].tolist() == [2, 2]


def test_permuted_matrices_share_id(dataset_path):
    assert cicy_mlflow.load_dataset(dataset_path)["id"].nunique() == 1


@pytest.mark.parametrize(
    "expected", ["the label is h11 = 3, but the computed value is 2", "no Hodge numbers: 1"]
)
def test_problem_in_file_is_reported(dataset_path, capsys, expected):
    cicy_mlflow.load_dataset(dataset_path)
    assert expected in capsys.readouterr().err


def test_order_of_file_is_kept(dataset_path):
    actual = cicy_mlflow.load_dataset(dataset_path, order="given")["matrix"].tolist()
    assert actual == [[[1, 1], [1, 4]], [[4, 1], [1, 1]]]
