import joblib
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from cicy_mlflow.errors import DivergedError
from cicy_mlflow.models.targets import Target
from cicy_mlflow.training.estimators.cross_validation import PruningCrossValidator
from tests.support.training import create_job
from tests.unit.training.helpers import fit_job


@pytest.fixture(scope="module")
def search_result(small_dataset_path):
    params = {"n_iter": 9, "folds": 9, "features": "matrix", "target": "h21", "positive": False}
    return fit_job(create_job("linear", dataset=small_dataset_path, **params))


@pytest.fixture(scope="module")
def complete_trials(search_result):
    return search_result.tables["trials"].query("folds == 9")


def test_search_runs_n_iter_trials(search_result):
    assert len(search_result.tables["trials"]) == 9


def test_search_prunes_trials(complete_trials):
    assert len(complete_trials) < 9


def test_explicit_param_is_not_searched(search_result):
    assert "positive" not in search_result.tables["trials"]
    assert search_result.hyperparameters.params[0].positive is False


def test_metric_is_best_complete_score(search_result, complete_trials):
    assert search_result.metrics["cv_accuracy_h21"] == complete_trials["cv_accuracy"].max()


def test_final_fit_uses_best_complete_trial(search_result, complete_trials):
    best_trial = complete_trials.loc[complete_trials["cv_accuracy"].idxmax()]
    assert search_result.hyperparameters.params[0].alpha == best_trial["alpha"]


def test_search_without_free_params_runs_one_trial(small_dataset_path):
    job = create_job("svr", dataset=small_dataset_path, C=1, gamma=0.1, epsilon=0.1, folds=2)
    assert len(fit_job(job).tables["trials"]) == 1


def test_diverged_candidate_does_not_fail_search():
    def fit_estimator(x, y, is_diverging, seed):
        if is_diverging:
            raise DivergedError
        return LinearRegression().fit(x, y)

    y = np.arange(20)
    targets = Target("h11")
    validator = PruningCrossValidator(fit_estimator, y[:, None], y, y % 2, targets, (0.5,), 0)
    with joblib.parallel_config(backend="sequential"):
        assert validator.evaluate_candidates([True, False]) == [0, 1]
