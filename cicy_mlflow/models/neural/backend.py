"""The only import of TensorFlow and Keras, since both read their settings on import."""

from cicy_mlflow.models.neural.environment import configure_environment

configure_environment()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

# TensorFlow would otherwise warn about retracing for each new network.
tf.get_logger().setLevel("ERROR")
# A GPU would otherwise round float32 products to 10 bits, and predict differently from a CPU.
tf.config.experimental.enable_tensor_float_32_execution(False)

__all__ = ["get_device_name", "has_gpu", "keras", "list_layers", "tf"]


def has_gpu() -> bool:
    """Return whether TensorFlow sees a GPU, on which it then runs every network."""
    return bool(tf.config.list_physical_devices("GPU"))


def list_layers(model: keras.Layer) -> list[keras.Layer]:
    """Return `model` and every layer nested in it, in order. Keras has no public way to do so."""
    layers = [model]
    for child in model._flatten_layers(include_self=False, recursive=False):
        layers += list_layers(child)
    return layers


def get_device_name() -> str:
    """Return the name of the device that runs networks: the first GPU, or else 'CPU'."""
    for gpu in tf.config.list_physical_devices("GPU"):
        return f"GPU: {tf.config.experimental.get_device_details(gpu).get('device_name', gpu.name)}"
    return "CPU"
