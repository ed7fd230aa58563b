import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from cicy_mlflow.models.estimators.custom_estimator import CustomEstimator


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "regressor",
    [
        KNeighborsRegressor(),
        HistGradientBoostingRegressor(max_iter=3),
        MLPRegressor(max_iter=3),
        GaussianProcessRegressor(),
        make_pipeline(PolynomialFeatures(), Ridge()),
    ],
    ids=lambda regressor: type(regressor).__name__,
)
def test_predictions_survive_saving(regressor, tmp_path):
    features = np.random.default_rng(0).normal(size=(60, 3))
    estimator = CustomEstimator(regressor.fit(features, features[:, 0]))
    estimator.save(tmp_path / "h11")
    loaded = CustomEstimator.load(tmp_path / "h11")
    assert not estimator.has_code()
    np.testing.assert_array_equal(loaded.predict(features), estimator.predict(features))
