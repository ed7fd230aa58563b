"""The conversion of scikit-learn's trees into arrays."""

import numpy as np
import pytest

from cicy_mlflow.algorithms.gradient_boosting import convert_booster, fit_estimator, train_booster
from tests.support.training import create_job


@pytest.fixture(scope="module")
def params(small_dataset_path):
    return create_job("gradient_boosting", dataset=small_dataset_path).hyperparameters.params[0]


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("max_leaf_nodes", "max_depth"), [(6, 100), (64, 2)])
def test_predictions_equal_scikit_learn(params, loss, max_leaf_nodes, max_depth):
    generator = np.random.default_rng(0)
    x = generator.poisson([0.1, 0.5, 1, 3, 0], (900, 5)) - np.array([0.0, 0, 1, 0, 0])
    y = x[:, 1] * x[:, 2] - x[:, 3] + generator.normal(size=900)
    params = params.copy_with(
        n_estimators=20, loss=loss, max_leaf_nodes=max_leaf_nodes, max_depth=max_depth
    )
    booster = train_booster(x[:600], y[:600], params, seed=0)
    assert convert_booster(booster).predict(x) == pytest.approx(booster.predict(x), abs=1e-9)


@pytest.mark.parametrize("distinct_count", [1, 2, 65, 500])
def test_feature_is_learned_to_bin_width(params, distinct_count):
    y = 3 + np.arange(500.0) % distinct_count
    trees = fit_estimator(y[:, None], y, params, seed=0)
    assert trees.predict(y[:, None]) == pytest.approx(y, abs=0.01 + distinct_count / 64)
