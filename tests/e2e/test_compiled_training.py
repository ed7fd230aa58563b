"""Training with XLA, for the networks that no other test compiles."""

import numpy as np
import pytest

from tests.support.training import FAST_PARAMS, create_job


@pytest.mark.parametrize("name", ["convnet", "inception_aux", "recurrent"])
def test_compiled_fit_lowers_validation_loss(small_dataset_path, name):
    job = create_job(name, dataset=small_dataset_path, target="both", **FAST_PARAMS[name])
    history = job.algorithm.fit(job.create_fit_context(), job.hyperparameters).tables["history"]
    assert np.diff(history["val_loss"]).item() < 0
