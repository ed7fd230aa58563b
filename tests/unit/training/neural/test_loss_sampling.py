"""Drawing training samples in proportion to their errors."""

import numpy as np
import pytest

from cicy_mlflow.models.neural.collators import create_collator
from cicy_mlflow.training.neural.sampler import BatchSampler
from tests.support.training import create_job


@pytest.fixture
def sampler():
    """A sampler whose every draw is one epoch, less a partial batch."""
    job = create_job("inception", epochs=20, rare_rows=0, loss_sampling=0.7)
    context = job.create_fit_context()
    collator = create_collator(("matrix",), context.train.inputs)
    return BatchSampler(collator, context, job.hyperparameters.params[0])


def count_draws(sampler):
    packs = sampler.get_packs(0, sampler.steps_per_epoch)
    return np.bincount(packs.ravel(), minlength=len(sampler.errors))


def test_equal_errors_repeat_no_sample(sampler):
    assert count_draws(sampler).max() == 1


@pytest.mark.parametrize(("error", "expected"), [(4, 0.3 + 0.7 * 4), (20, 0.3 + 0.7 * 8)])
def test_count_follows_capped_error(sampler, error, expected):
    sampler.errors[7] = error
    assert count_draws(sampler)[7] == pytest.approx(expected, abs=1)


def test_error_is_running_mean(sampler):
    sampler.record_errors(np.array([[2, -1]]), np.array([[3.0, 9.0]]))
    assert sampler.errors[[2, -1]] == pytest.approx([0.3 + 0.7 * 3, 1])
