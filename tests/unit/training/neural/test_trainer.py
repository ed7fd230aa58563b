from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.training import create_job
from tests.unit.training.helpers import fit_job

PATIENCE = 5


@pytest.fixture(scope="module")
def paper_job(small_dataset_path):
    params = {"units": 64, "epochs": 300, "patience": PATIENCE, "learning_rate": 0.1}
    return create_job("dense", dataset=small_dataset_path, recipe="paper", **params)


@pytest.fixture(scope="module")
def paper_result(paper_job):
    return fit_job(paper_job)


@pytest.fixture(scope="module")
def checkpointed_fits(small_dataset_path, tmp_path_factory):
    """An uninterrupted fit, and a second one that resumes from its checkpoint of epoch 3."""
    params = {"filters": 2, "epochs": 4, "settle": 0, "shared_weights": True, "loss_sampling": 0.7}
    job = create_job("inception", dataset=small_dataset_path, **params)
    directory = tmp_path_factory.mktemp("checkpoints")
    checkpoint_path = directory / "checkpoint.npz"

    def copy_checkpoint(epoch, _metrics):
        checkpoint_path.copy(directory / f"{epoch}.npz")

    context = job.create_fit_context()
    uninterrupted = fit_job(
        job, replace(context, checkpoint_path=checkpoint_path, on_validation_end=copy_checkpoint)
    )
    return uninterrupted, fit_job(job, replace(context, checkpoint_path=directory / "3.npz"))


def test_paper_recipe_stops_early(paper_result):
    losses = paper_result.tables["history"]["val_loss"]
    assert len(losses) == losses.idxmin() + 1 + PATIENCE


def test_paper_recipe_keeps_best_weights(paper_job, paper_result):
    val = paper_job.create_fit_context().val
    actual = np.mean((paper_result.regressor.predict(val.inputs) - val.labels) ** 2)
    assert actual == pytest.approx(paper_result.tables["history"]["val_loss"].min(), rel=1e-4)


def test_resumed_fit_has_same_history(checkpointed_fits):
    expected, actual = (result.tables["history"] for result in checkpointed_fits)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_resumed_fit_has_same_weights(checkpointed_fits):
    expected, actual = (result.regressor.model.get_weights() for result in checkpointed_fits)
    np.testing.assert_equal(actual, expected)


def test_resumed_interval_count_is_reported(checkpointed_fits):
    assert [result.metrics["rounds_resumed"] for result in checkpointed_fits] == [0, 3]
