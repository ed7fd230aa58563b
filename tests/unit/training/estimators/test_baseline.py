import pytest

from tests.support.training import create_job
from tests.unit.training.helpers import (
    compute_row_count_accuracy,
    compute_validation_accuracy,
    fit_job,
)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("linear", {}),
        ("linear", {"train_fraction": 0.1}),
        ("linear", {"features": "pca"}),
        ("linear_svr", {}),
        ("random_forest", {"dataset": "favourable"}),
        ("gradient_boosting", {"dataset": "favourable"}),
    ],
    ids=str,
)
def test_default_is_as_accurate_as_baseline(name, params):
    job = create_job(name, n_iter=0, **params)
    context = job.create_fit_context()
    actual = compute_validation_accuracy(context, fit_job(job, context))
    assert actual >= compute_row_count_accuracy(context.val) - 0.005


def test_explicit_hyperparameter_disables_fallback():
    job = create_job("linear", n_iter=0, alpha=1000)
    context = job.create_fit_context()
    assert compute_validation_accuracy(context, fit_job(job, context)) < 0.3


def test_fallback_predicts_row_count():
    job = create_job("linear", n_iter=0, alpha=1000, baseline_fallback=True)
    context = job.create_fit_context()
    actual = fit_job(job, context).regressor.predict(context.val.inputs)
    assert actual.ravel().tolist() == context.val.inputs.batch.row_counts.tolist()
