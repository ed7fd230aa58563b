import numpy as np
import pytest

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.models.neural.backend import keras, tf
from cicy_mlflow.models.neural.graph_layers import GATED_LAYER_NAME
from cicy_mlflow.training.base import DatasetProfile
from cicy_mlflow.training.neural.optimizer import MuonOptimizer

LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.3
SHAPES = {
    "tall": (960, 16),
    "wide": (18, 64),
    "first_square": (32, 32),
    "second_square": (32, 32),
    "column": (40, 1),
    "bias": (16,),
    "output": (16, 2),
}


def create_weights(shapes):
    return [keras.Variable(np.ones(shape, "float32"), name=name) for name, shape in shapes.items()]


def create_gradient_steps(shapes, rank):
    """Return gradients for three steps. Real ones often have a low rank, which amplifies errors."""
    generator = np.random.default_rng(0)

    def create_gradient(shape):
        left = generator.normal(size=(shape[0], rank))
        return tf.constant(left @ generator.normal(size=(rank, *shape[1:])), tf.float32)

    return [[create_gradient(shape) for shape in shapes.values()] for _ in range(3)]


def compute_updates(shapes, gradient_steps, optimizer="muon", clip_norm=0):
    """Return the change of each weight after MuonOptimizer has applied `gradient_steps`."""
    overrides = {"optimizer": optimizer, "clip_norm": clip_norm, "weight_decay": WEIGHT_DECAY}
    (params,) = load_algorithm("dense").resolve_hyperparameters(DatasetProfile(), overrides).params
    weights = create_weights(shapes)
    muon = MuonOptimizer(weights, params)
    for gradients in gradient_steps:
        muon.apply_gradients(gradients, LEARNING_RATE)
    return [weight.numpy() - 1 for weight in weights]


def create_keras_optimizer(name, clip_norm):
    options = {
        "learning_rate": LEARNING_RATE,
        "weight_decay": WEIGHT_DECAY,
        "global_clipnorm": clip_norm or None,
    }
    if name == "muon":
        return keras.optimizers.Muon(
            **options, adam_beta_2=0.99, adam_weight_decay=None, exclude_layers=["output"]
        )
    adam = keras.optimizers.Adam(**options)
    adam.exclude_from_weight_decay(var_names=["bias"])
    return adam


@pytest.mark.parametrize(
    ("name", "rank", "clip_norm"), [("muon", 64, 0), ("muon", 2, 1), ("adam", 64, 1)]
)
def test_updates_equal_keras(name, rank, clip_norm):
    gradient_steps = create_gradient_steps(SHAPES, rank)
    reference = create_keras_optimizer(name, clip_norm)
    weights = create_weights(SHAPES)
    for gradients in gradient_steps:
        reference.apply(gradients, weights)
    updates = compute_updates(SHAPES, gradient_steps, name, clip_norm)
    for actual, weight in zip(updates, weights, strict=True):
        expected = weight.numpy() - 1
        assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(actual), weight.name


def test_gated_kernel_is_updated_as_two_halves():
    shapes = {GATED_LAYER_NAME: (48, 32), f"other_{GATED_LAYER_NAME}": (48, 32)}
    gradient_steps = create_gradient_steps(shapes, rank=64)
    half_gradient_steps = [
        [half for gradient in gradients for half in tf.split(gradient, 2, axis=1)]
        for gradients in gradient_steps
    ]
    expected = compute_updates(dict.fromkeys("abcd", (48, 16)), half_gradient_steps)
    actual = compute_updates(shapes, gradient_steps)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)
