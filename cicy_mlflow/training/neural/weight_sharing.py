"""Training a convolutional network through weights that its taps and cells share.

The Hodge numbers ignore the order of rows and columns, so a good kernel is nearly the same at each
tap but its centre, and a good output layer is nearly the same at each cell. The optimizer moves
coordinates in which such weights are easy to reach. They are folded into the network's ordinary
weights after each step, so the saved network does not contain them.
"""

import math

import numpy as np

from cicy_mlflow.models.neural.backend import keras, tf
from cicy_mlflow.models.neural.convolution_layers import FlattenCells, FourierConv2D
from cicy_mlflow.training.neural.blocks import OUTPUT_LAYER
from cicy_mlflow.training.neural.params import NeuralParams, SharedConvolutionParams

SHARED_KERNEL_SCALE = 0.3


class SharedConvolution:
    """Coordinates for the kernel of `layer`, with the scale and the penalties of `params`.

    kernel[tap] = free_kernel_scale * free[tap] + 0.3 * shared, plus `centre` at the centre tap.
    `centre` and `shared` are drawn from `generator`, and are stacked into one matrix for Muon.
    Without a generator, the coordinates are those of the layer's present kernel.
    """

    def __init__(
        self,
        layer: FourierConv2D,
        params: SharedConvolutionParams,
        generator: np.random.Generator | None,
    ) -> None:
        self.weight = layer.kernel
        self._scale = params.free_kernel_scale
        self._regularizer = keras.regularizers.L1L2(params.l1, params.l2)
        is_centre = np.zeros(layer.kernel_size, np.float32)
        is_centre[tuple((size - 1) // 2 for size in layer.kernel_size)] = 1
        self._is_centre = is_centre.reshape(-1, 1, 1)
        channel_count = self.weight.shape[0] // is_centre.size
        if generator:
            limit = math.sqrt(3 / (channel_count + layer.filters))
            shared = generator.uniform(-limit, limit, (2 * channel_count, layer.filters))
            free = np.zeros(self.weight.shape)
        else:
            shared, free = self._decompose_kernel()
        self.free = keras.Variable(free, dtype="float32", name="free")
        self.shared = keras.Variable(shared, dtype="float32", name="centre_and_shared")

    def _decompose_kernel(self) -> tuple[np.ndarray, np.ndarray]:
        taps = self.weight.numpy().reshape(len(self._is_centre), -1, self.weight.shape[1])
        is_outer = 1 - self._is_centre
        outer_mean = (taps * is_outer).sum(axis=0) / max(is_outer.sum(), 1)
        centre = (taps * self._is_centre).sum(axis=0) - outer_mean
        remainder = ((taps - outer_mean) * is_outer).reshape(self.weight.shape)
        shared = np.vstack([centre, outer_mean / SHARED_KERNEL_SCALE])
        return shared, remainder / (self._scale or 1)

    def compute_weight(self) -> tf.Tensor:
        """Return the kernel that the coordinates stand for."""
        centre, shared = tf.split(self.shared, 2)
        taps = SHARED_KERNEL_SCALE * shared + self._is_centre * centre
        return self._scale * self.free + tf.reshape(taps, self.weight.shape)

    def compute_penalty(self) -> tf.Tensor:
        """Return the L1 and L2 penalty, which applies only to the part that is not shared."""
        return self._regularizer(self._scale * self.free)


class SharedOutput:
    """Coordinates for the kernel of the output `layer`, with the scale of `params`.

    kernel[cell] = free_output_scale * free[cell] + shared, for the cells of `feature_map_shape`.
    Any later rows of the kernel are for side inputs, and are free at their full scale.
    """

    def __init__(
        self, layer: keras.layers.Dense, feature_map_shape: tuple, params: SharedConvolutionParams
    ) -> None:
        self.weight = layer.kernel
        row_count, column_count, _, channel_count = feature_map_shape
        self._cell_count = row_count * column_count
        input_count, target_count = self.weight.shape
        self._side_count = input_count - self._cell_count * channel_count
        self._scales = np.ones((input_count, 1), np.float32)
        self._scales[: input_count - self._side_count] = params.free_output_scale
        self.free = keras.Variable(self.weight.numpy() / self._scales, name=f"{OUTPUT_LAYER}_free")
        self.shared = keras.Variable(
            np.zeros((channel_count, target_count), np.float32), name=f"{OUTPUT_LAYER}_shared"
        )

    def compute_weight(self) -> tf.Tensor:
        """Return the kernel that the coordinates stand for."""
        cells = tf.tile(self.shared, [self._cell_count, 1])
        return self.free * self._scales + tf.pad(cells, [[0, self._side_count], [0, 0]])

    def compute_penalty(self) -> float:
        """Return zero, since the output layer has no penalty."""
        return 0.0


class WeightSharing:
    """The coordinates in which `model` is trained. `seed` initializes the shared ones.

    If it is None, they start at the present weights. Unless `params` asks for `shared_weights`,
    they are the model's own weights.
    """

    def __init__(self, model: keras.Model, params: NeuralParams, seed: int | None) -> None:
        self.kernels: list[SharedConvolution | SharedOutput] = []
        if isinstance(params, SharedConvolutionParams) and params.shared_weights:
            generator = None if seed is None else np.random.default_rng(seed)
            for layer in model.layers:
                if isinstance(layer, FourierConv2D):
                    self.kernels.append(SharedConvolution(layer, params, generator))
                elif isinstance(layer, FlattenCells):
                    output_layer = model.get_layer(OUTPUT_LAYER)
                    self.kernels.append(SharedOutput(output_layer, layer.input.shape, params))
        folded_ids = {id(kernel.weight) for kernel in self.kernels}
        self._direct_weights = [w for w in model.trainable_variables if id(w) not in folded_ids]
        self.variables = [v for kernel in self.kernels for v in (kernel.free, kernel.shared)]
        self.model_weights = [*self._direct_weights, *(kernel.weight for kernel in self.kernels)]
        self.coordinates = [*self._direct_weights, *self.variables]
        self.fold_weights()

    def convert_gradients(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """Convert `gradients` for `model_weights` into those for `coordinates`, with penalties."""
        converted = gradients[: len(self._direct_weights)]
        for kernel, gradient in zip(self.kernels, gradients[len(converted) :], strict=True):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(gradient * kernel.compute_weight()) + kernel.compute_penalty()
            converted += tape.gradient(loss, [kernel.free, kernel.shared])
        return converted

    def fold_weights(self) -> None:
        """Set the model's weights from the coordinates."""
        for kernel in self.kernels:
            kernel.weight.assign(kernel.compute_weight())
