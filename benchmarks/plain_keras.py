"""The study's h11 Inception in plain Keras. As a script, prints its seconds for one step."""

import sys

import numpy as np

from benchmarks.measure import time_call
from cicy_mlflow.models.neural.backend import keras

BATCH_SIZE = 32


def build_inception(jit_compile: bool, steps_per_execution: int = 1) -> keras.Model:
    """Return the network, compiled with `jit_compile` and `steps_per_execution`."""
    layers = keras.layers
    penalty = keras.regularizers.L1L2(1e-4, 1e-4)
    x = matrix = keras.Input((12, 15, 1))
    for filters in (32, 64, 32):
        branches = [
            layers.Conv2D(
                filters, size, padding="same", activation="relu", kernel_regularizer=penalty
            )(x)
            for size in ((12, 1), (1, 15))
        ]
        x = layers.BatchNormalization()(layers.Concatenate()(branches))
    model = keras.Model(matrix, layers.Dense(1, "relu")(layers.Flatten()(layers.Dropout(0.2)(x))))
    model.compile("adam", "mse", jit_compile=jit_compile, steps_per_execution=steps_per_execution)
    return model


if __name__ == "__main__":
    step_count = int(sys.argv[2])
    network = build_inception(sys.argv[1] == "True", step_count)
    shape = (step_count * BATCH_SIZE, 12, 15, 1)
    inputs = np.random.default_rng(0).integers(0, 2, shape).astype("float32")
    labels = inputs.sum(axis=(1, 2)) / 12
    print(time_call(lambda: network.fit(inputs, labels, BATCH_SIZE, verbose=0), 3) / step_count)
