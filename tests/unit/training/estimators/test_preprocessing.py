import numpy as np
import pytest

from cicy_mlflow.datasets import features
from cicy_mlflow.training.estimators.preprocessing import merge_duplicates

PADDED_MATRICES = np.pad(np.float32([[4, 1], [1, 1]]), (0, 1))[None]


def test_merged_samples_are_weighted_by_count():
    x, y, weights = merge_duplicates(np.array([[2], [1], [2], [2]]), np.array([5, 5, 5, 6]))
    assert x.tolist() == [[2], [1], [2]]
    assert y.tolist() == [5, 5, 6]
    assert weights.tolist() == [2, 1, 1]


def test_engineered_features_of_known_matrix():
    groups = features.compute_engineered_features(PADDED_MATRICES, "h21")
    assert features.concatenate_features(groups).tolist() == [[2, 1, 4, 0, 140, 10, 0]]


def test_equation_degrees_of_known_matrix():
    assert features.compute_deg_eqs(PADDED_MATRICES).tolist() == [[2, 5, 0]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("num_ex", 3), ("num_over", 3), ("num_cp_1", 1), ("rank_matrix", 2), ("mean_dim_cp", 2.5)],
)
def test_scalar_feature_of_known_matrix(name, expected):
    assert features.compute_scalar_features(PADDED_MATRICES)[name].tolist() == [expected]
