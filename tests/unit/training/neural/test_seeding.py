"""The seeds of a network's layers, where other code uses Python's global generator."""

import random
from dataclasses import replace

import numpy as np

from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.training.neural.seeding import seed_layers
from tests.support.training import FAST_PARAMS, create_job


def test_global_random_draw_does_not_change_network(small_dataset_path):
    job = create_job("dense", dataset=small_dataset_path, **FAST_PARAMS["dense"])
    arguments = (job.create_fit_context([]), *job.hyperparameters.params)

    def build_after_draw(context, params):
        random.random()
        return job.algorithm.build_model(context, params)

    actual = replace(job.algorithm, build_model=build_after_draw).create_regressor(*arguments)
    expected = job.algorithm.create_regressor(*arguments)
    np.testing.assert_equal(actual.model.get_weights(), expected.model.get_weights())


def test_seeds_match_set_random_seed():
    with seed_layers(7):
        actual = keras.random.SeedGenerator().state.numpy()
    keras.utils.set_random_seed(7)
    np.testing.assert_equal(actual, keras.random.SeedGenerator().state.numpy())
