import numpy as np
import pytest

from cicy_mlflow.models.neural.collators import PaddingCollator
from cicy_mlflow.training.neural.sampler import BatchSampler
from tests.support.training import create_job


def create_sampler(**params):
    """Return the training samples of the original dataset, and a sampler of batches of two."""
    job = create_job("dense", batch_size=2, **params)
    context = job.create_fit_context()
    collator = PaddingCollator(("matrix",), context.train.inputs)
    return context.train, BatchSampler(collator, context, job.hyperparameters.params[0])


def get_epoch_indices(sampler):
    return sampler.get_packs(0, sampler.steps_per_epoch).ravel()


def test_step_budget_is_divided_into_intervals():
    _, sampler = create_sampler(steps=9000)
    assert (sampler.interval_count, sampler.steps_per_interval) == (9, 1000)


def test_long_epoch_has_several_intervals():
    samples, sampler = create_sampler(steps=9000)
    assert sampler.intervals_per_epoch == pytest.approx(len(samples.labels) / 2000, rel=0.05)


def test_rare_label_is_oversampled():
    samples, sampler = create_sampler()
    is_rare = samples.labels[:, 0] == 19
    assert is_rare.sum() < 25 < is_rare[get_epoch_indices(sampler)].sum()


def test_common_label_is_not_oversampled():
    samples, sampler = create_sampler()
    is_common = samples.labels[:, 0] == 7
    assert is_common[get_epoch_indices(sampler)].sum() <= is_common.sum()


def test_dropping_outliers_disables_oversampling():
    assert create_job("dense", outliers="drop").hyperparameters.params[0].rare_rows == 0


def test_favour_small_oversamples_small_matrices():
    samples, sampler = create_sampler(favour_small=0.5, rare_rows=0)
    row_counts = samples.inputs.batch.row_counts
    epoch_frequencies = np.bincount(row_counts[get_epoch_indices(sampler)])
    oversampling_factors = epoch_frequencies / np.bincount(row_counts).clip(1)
    assert oversampling_factors[[2, 4, 7, 10]].round().tolist() == [7, 2, 1, 1]
