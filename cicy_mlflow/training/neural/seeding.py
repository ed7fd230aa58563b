"""Seeding a network's layers, independently of the other threads of the process."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cicy_mlflow.models.neural.backend import keras


@contextmanager
def seed_layers(seed: int) -> Iterator[None]:
    """Derive the initial weights and the dropout masks of the block's new layers from `seed`.

    Keras draws each layer's seed from Python's global generator, which a Dask worker's main thread
    also uses at any time. Inside the block, Keras draws the same sequence from a private generator.
    """
    keras.utils.set_random_seed(seed)
    keras_globals = vars(sys.modules[keras.random.SeedGenerator.__module__])
    keras_globals["python_random"] = random.Random(seed)
    try:
        yield
    finally:
        keras_globals["python_random"] = random
