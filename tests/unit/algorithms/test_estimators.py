"""The array estimators predict as the scikit-learn estimators that they replace."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.training.base import DatasetProfile


def fit_estimator(name, x, y, **overrides):
    algorithm = load_algorithm(name)
    (params,) = algorithm.resolve_hyperparameters(DatasetProfile(), overrides).params
    return algorithm.fit_estimator(x, y, params, 0)


def test_exported_forest_equals_sklearn(monkeypatch):
    forests = []
    original_fit = RandomForestRegressor.fit

    def record_forest(forest, *arguments):
        forests.append(forest)
        return original_fit(forest, *arguments)

    monkeypatch.setattr(RandomForestRegressor, "fit", record_forest)
    x = np.random.default_rng(0).normal(size=(900, 4)).astype(np.float32)
    y = x[:, 0] * x[:, 1]
    trees = fit_estimator("random_forest", x[:300], y[:300], features="pca", n_estimators=7)
    assert trees.predict(x) == pytest.approx(forests[0].predict(x))


def test_precomputed_svr_equals_sklearn():
    x = np.random.default_rng(0).integers(0, 4, (300, 3)).astype(np.float32)
    y = x.prod(axis=1)
    params = {"C": 10.0, "epsilon": 0.1, "gamma": 0.2}
    actual = fit_estimator("svr", x, y, **params).predict(x)
    assert actual == pytest.approx(SVR(**params).fit(x, y).predict(x), abs=0.15)
