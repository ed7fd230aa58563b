import numpy as np
import pytest

from cicy_mlflow.models.neural.backend import keras, tf
from cicy_mlflow.models.neural.convolution_layers import FourierConv2D, ValidCells

FILTER_COUNT = 4


def to_cells_first(tensor):
    return tf.transpose(tensor, [1, 2, 0, 3])


def to_batch_first(tensor):
    return tf.transpose(tensor, [2, 0, 1, 3])


def create_layers(kernel_size, padding, input_shape):
    """Return a Conv2D and a FourierConv2D with equal random weights."""
    reference = keras.layers.Conv2D(FILTER_COUNT, kernel_size, padding=padding)
    reference.build(input_shape)
    reference.bias.assign(np.random.default_rng(1).normal(size=FILTER_COUNT))
    layer = FourierConv2D(FILTER_COUNT, kernel_size)
    layer.build(input_shape)
    layer.set_weights([reference.kernel.numpy().reshape(-1, FILTER_COUNT), reference.bias.numpy()])
    return reference, layer


def compute_outputs_and_gradients(function, inputs, weights, output_gradients):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(inputs)
    return [outputs, *tape.gradient(outputs, [inputs, *weights], output_gradients)]


@pytest.mark.parametrize("channel_count", [1, 3, 5])
@pytest.mark.parametrize(
    ("shape", "kernel_size"),
    [
        ((12, 15), (12, 1)),
        ((12, 15), (1, 15)),
        ((15, 18), (1, 18)),
        ((12, 15), (5, 5)),
        ((12, 15), (6, 6)),
        ((3, 2), (6, 6)),
        ((1, 4), (1, 1)),
    ],
    ids=str,
)
def test_outputs_and_gradients_equal_conv2d(shape, kernel_size, channel_count):
    generator = np.random.default_rng(0)
    inputs = tf.constant(generator.normal(size=(2, *shape, channel_count)), "float32")
    output_gradients = tf.constant(generator.normal(size=(2, *shape, FILTER_COUNT)), "float32")
    reference, layer = create_layers(kernel_size, "same", inputs.shape)

    def apply_layer(tensor):
        return to_batch_first(layer(to_cells_first(tensor)))

    actual = compute_outputs_and_gradients(apply_layer, inputs, layer.weights, output_gradients)
    expected = compute_outputs_and_gradients(reference, inputs, reference.weights, output_gradients)
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        np.testing.assert_allclose(np.ravel(actual_tensor), np.ravel(expected_tensor), atol=1e-4)


def test_valid_cells_equal_valid_padded_conv2d():
    inputs = np.random.default_rng(0).normal(size=(2, 7, 9, 1)).astype("float32")
    reference, layer = create_layers((4, 5), "valid", inputs.shape)
    actual = to_batch_first(ValidCells((4, 5))(layer(to_cells_first(inputs))))
    np.testing.assert_allclose(actual, reference(inputs), atol=1e-4)
