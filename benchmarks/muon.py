"""One step of our Muon, against `keras.optimizers.Muon`, on the equivariant network's weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.measure import time_call
from cicy_mlflow.models.neural.backend import keras, tf
from cicy_mlflow.training.neural.blocks import OUTPUT_LAYER
from cicy_mlflow.training.neural.optimizer import MuonOptimizer
from tests.support.training import create_job

_STEP_COUNT = 100


def _time_step(apply_gradients: Callable[[list], object], gradients: list) -> float:
    @tf.function(jit_compile=True)
    def take_step(gradients: list) -> None:
        apply_gradients(gradients)

    return time_call(lambda: [take_step(gradients) for _ in range(_STEP_COUNT)], 4) / _STEP_COUNT


def run_benchmark() -> None:
    generator = np.random.default_rng(0)
    for target in ("h11", "h21"):
        job = create_job("equivariant", target=target)
        params = job.hyperparameters.params[0]
        weights = job.algorithm.build_model(job.create_fit_context(), params).trainable_weights
        gradients = [tf.constant(generator.normal(size=w.shape), tf.float32) for w in weights]
        optimizer = MuonOptimizer(weights, params)
        reference = keras.optimizers.Muon(
            params.learning_rate,
            weight_decay=params.weight_decay,
            global_clipnorm=params.clip_norm or None,
            exclude_layers=[OUTPUT_LAYER],
        )
        reference.build(weights)
        step = partial(optimizer.apply_gradients, learning_rate=params.learning_rate)
        seconds = _time_step(step, gradients)
        reference_seconds = _time_step(reference.apply, gradients)
        print(
            f"{target}: {1000 * seconds:.2f} ms a step; Keras {1000 * reference_seconds:.2f} ms; "
            f"ratio {reference_seconds / seconds:.1f}",
            flush=True,
        )
