import pytest

from tests.support.training import create_job, run_eagerly
from tests.unit.training.helpers import compute_validation_accuracy, fit_job


@pytest.fixture(scope="module")
def search_job(small_dataset_path):
    params = {"units": 4, "epochs": 4, "settle": 0, "transform": "log1p", "batch_size": 80}
    return create_job("dense", dataset=small_dataset_path, n_iter=3, **params)


@pytest.fixture(scope="module")
def search_result(search_job):
    with run_eagerly():
        return fit_job(search_job)


@pytest.fixture(scope="module")
def best_trial(search_result):
    complete_trials = search_result.tables["trials"].query("not dropped")
    return complete_trials.loc[complete_trials["val_accuracy"].idxmax()]


def test_search_runs_n_iter_trials(search_result):
    assert len(search_result.tables["trials"]) == 3


def test_result_has_params_of_best_trial(search_result, best_trial):
    assert search_result.hyperparameters.params[0].learning_rate == best_trial["learning_rate"]


@run_eagerly()
def test_result_has_accuracy_of_best_trial(search_job, search_result, best_trial):
    actual = compute_validation_accuracy(search_job.create_fit_context(), search_result)
    assert actual == best_trial["val_accuracy"]
