"""Keras's same-padded Conv2D, computed in a Fourier basis.

The study's kernels are about as long as the matrix, so the transform needs 6 to 11 times fewer
multiplications. Tensors have the cells-first layout, (rows, columns, batch, channels), which makes
every step a matrix product.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.models.neural.backend import keras, tf


class _FourierFactors(NamedTuple):
    """Real matrices such that convolution(x, k) = output @ ((signal @ x) * (kernel @ k))."""

    signal: np.ndarray
    kernel: np.ndarray
    output: np.ndarray


@cache
def _compute_fourier_factors(length: int, tap_count: int) -> _FourierFactors:
    period = length + tap_count // 2  # the minimum for which no value wraps into the output
    signal = []
    kernel = []
    output = []
    for frequency in range(period // 2 + 1):
        phase_step = 2j * np.pi * frequency / period
        signal_basis = np.exp(-phase_step * np.arange(length))
        kernel_basis = np.exp(phase_step * (np.arange(tap_count) - (tap_count - 1) // 2))
        output_basis = signal_basis.conj() / period
        if 2 * frequency % period == 0:
            signal += [signal_basis.real]
            kernel += [kernel_basis.real]
            output += [output_basis.real]
        else:  # Gauss's three real products for a complex one, doubled for its conjugate
            signal += [signal_basis.real, signal_basis.imag, signal_basis.real + signal_basis.imag]
            kernel += [kernel_basis.real, kernel_basis.imag, kernel_basis.real + kernel_basis.imag]
            output += [
                2 * (output_basis.real + output_basis.imag),
                2 * (output_basis.imag - output_basis.real),
                -2 * output_basis.imag,
            ]
    factors = (np.array(factor, np.float32) for factor in (signal, kernel, np.transpose(output)))
    return _FourierFactors(*factors)


def _multiply_first_axis(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    product = tf.matmul(matrix, tf.reshape(x, [x.shape[0], -1]))
    return tf.reshape(product, [len(matrix), x.shape[1], -1, x.shape[3]])


def _swap_spatial_axes(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, 2, 3])


@keras.saving.register_keras_serializable("cicy", "FourierConv2D")
class FourierConv2D(keras.layers.Layer):
    """A same-padded convolution with `filters` output channels, in the cells-first layout.

    `kernel_size` and `kernel_regularizer` are as in Conv2D. The kernel is Conv2D's, flattened to
    (taps x input channels, filters) as the Muon optimizer requires.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: tuple[int, int],
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = tuple(kernel_size)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def get_config(self) -> dict[str, Any]:
        """Return the stored config. It omits the regularizer, which only affects training."""
        return super().get_config() | {"filters": self.filters, "kernel_size": self.kernel_size}

    def build(self, input_shape: tuple) -> None:
        """Create the kernel and the bias for `input_shape`."""
        tap_count = int(np.prod(self.kernel_size))
        channel_count = input_shape[-1]
        limit = (6 / (tap_count * (channel_count + self.filters))) ** 0.5  # Conv2D's Glorot range
        self.kernel = self.add_weight(
            name="kernel",
            shape=(tap_count * channel_count, self.filters),
            initializer=keras.initializers.RandomUniform(-limit, limit),
            regularizer=self.kernel_regularizer,
        )
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        """Return the output shape for `input_shape`."""
        return (*input_shape[:-1], self.filters)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return the convolution of `x` with the kernel, plus the bias."""
        if x.shape[-1] == 1:  # one channel has too few products to amortize a transform
            return self._convolve_patches(x) + self.bias
        return self._convolve_spectra(x) + self.bias

    def _convolve_patches(self, x: tf.Tensor) -> tf.Tensor:
        row_count, column_count = x.shape[:2]
        padded = tf.pad(
            x, [[(size - 1) // 2, size // 2] for size in self.kernel_size] + [[0, 0]] * 2
        )
        patches = [
            padded[top : top + row_count, left : left + column_count]
            for top, left in np.ndindex(self.kernel_size)
        ]
        product = tf.matmul(tf.reshape(tf.concat(patches, -1), [-1, len(patches)]), self.kernel)
        return tf.reshape(product, [row_count, column_count, -1, self.filters])

    def _convolve_spectra(self, x: tf.Tensor) -> tf.Tensor:
        channel_count = x.shape[-1]
        kernel = tf.reshape(self.kernel, [*self.kernel_size, channel_count, self.filters])
        # The kernel's gradient is computed twice as fast with the longer axis last.
        is_transposed = self.filters < channel_count
        if is_transposed:
            kernel = tf.linalg.matrix_transpose(kernel)
        row_factors, column_factors = (
            _compute_fourier_factors(length, tap_count) if tap_count > 1 else None
            for length, tap_count in zip(x.shape[:2], self.kernel_size, strict=True)
        )
        if row_factors:
            x = _multiply_first_axis(row_factors.signal, x)
            kernel = _multiply_first_axis(row_factors.kernel, kernel)
        if column_factors:
            x = _multiply_first_axis(column_factors.signal, _swap_spatial_axes(x))
            kernel = _multiply_first_axis(column_factors.kernel, _swap_spatial_axes(kernel))
        mode_count = kernel.shape[0] * kernel.shape[1]
        y = tf.matmul(
            tf.reshape(x, [mode_count, -1, channel_count]),
            tf.reshape(kernel, [mode_count, *kernel.shape[2:]]),
            transpose_b=is_transposed,
        )
        y = tf.reshape(y, [x.shape[0], x.shape[1], -1, self.filters])
        if column_factors:
            y = _swap_spatial_axes(_multiply_first_axis(column_factors.output, y))
        return _multiply_first_axis(row_factors.output, y) if row_factors else y


@keras.saving.register_keras_serializable("cicy", "CellsFirst")
class CellsFirst(keras.layers.Layer):
    """A layer that converts (batch, rows, columns) to the cells-first layout, with one channel."""

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        """Return the output shape for `input_shape`."""
        return (*input_shape[1:], input_shape[0], 1)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return `x` with the shape (rows, columns, batch, 1)."""
        return tf.transpose(x, [1, 2, 0])[..., None]


@keras.saving.register_keras_serializable("cicy", "FlattenCells")
class FlattenCells(keras.layers.Layer):
    """A layer that flattens the cells-first layout, in the order of Keras's Flatten."""

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        """Return the output shape for `input_shape`."""
        row_count, column_count, batch_size, channel_count = input_shape
        return batch_size, row_count * column_count * channel_count

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return `x` with the shape (batch, features)."""
        feature_count = self.compute_output_shape(x.shape)[1]
        return tf.reshape(tf.transpose(x, [2, 0, 1, 3]), [-1, feature_count])


@keras.saving.register_keras_serializable("cicy", "ValidCells")
class ValidCells(keras.layers.Layer):
    """A layer that crops a same-padded convolution of `kernel_size` to a valid-padded one."""

    def __init__(self, kernel_size: tuple[int, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_size = tuple(kernel_size)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        """Return the output shape for `input_shape`."""
        lengths = (
            length - tap_count + 1
            for length, tap_count in zip(input_shape, self.kernel_size, strict=False)
        )
        return *lengths, *input_shape[2:]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return the cells of `x` whose receptive field contains no padding."""
        top, left = ((tap_count - 1) // 2 for tap_count in self.kernel_size)
        row_count, column_count = self.compute_output_shape(tuple(x.shape))[:2]
        return x[top : top + row_count, left : left + column_count]
