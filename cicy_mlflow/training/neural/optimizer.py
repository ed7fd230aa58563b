"""Muon for the hidden kernels, and Adam for all other weights.

The method is that of `keras.optimizers.Muon`. Here kernels of one shape are orthogonalized
together, and through their small Gram matrices.
"""

from collections import defaultdict
from collections.abc import Sequence

from cicy_mlflow.models.neural.backend import keras, tf
from cicy_mlflow.models.neural.graph_layers import GATED_LAYER_NAME
from cicy_mlflow.training.neural.blocks import OUTPUT_LAYER
from cicy_mlflow.training.neural.params import NeuralParams

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
# The root mean square of an Adam update. Matching it lets both methods share a learning rate.
_ADAM_UPDATE_RMS = 0.2


class MuonOptimizer:
    """Updates `weights` according to `params`. With optimizer=adam, Adam updates all of them."""

    def __init__(self, weights: Sequence[keras.Variable], params: NeuralParams) -> None:
        self._weights = weights
        self._clip_norm = params.clip_norm
        uses_muon = params.optimizer == "muon"
        weight_decay = params.weight_decay or None
        indices_by_kind = defaultdict(list)
        self._adam_indices = []
        for index, weight in enumerate(weights):
            if uses_muon and _is_hidden_kernel(weight):
                indices_by_kind[tuple(weight.shape), GATED_LAYER_NAME in weight.path].append(index)
            else:
                self._adam_indices.append(index)
        self._groups = [_KernelGroup(indices, *kind) for kind, indices in indices_by_kind.items()]
        self._muon_indices = [index for group in self._groups for index in group.indices]
        self._sgd = keras.optimizers.SGD(weight_decay=weight_decay)
        adam_options = {"beta_2": 0.99} if uses_muon else {"weight_decay": weight_decay}
        self._adam = keras.optimizers.Adam(**adam_options)
        self._adam.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        self._sgd.build([weights[index] for index in self._muon_indices])
        self._adam.build([weights[index] for index in self._adam_indices])

    @property
    def variables(self) -> list:
        """The optimizer's state, which a checkpoint must hold."""
        return [group.momentum for group in self._groups] + self._adam.variables

    def apply_gradients(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None:
        """Take one step along `gradients`, one for each weight, with `learning_rate`."""
        if self._clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._clip_norm)
        muon_updates = [u for group in self._groups for u in group.compute_updates(gradients)]
        for optimizer, updates, indices in (
            (self._sgd, muon_updates, self._muon_indices),
            (self._adam, [gradients[index] for index in self._adam_indices], self._adam_indices),
        ):
            if indices:
                optimizer.learning_rate.assign(learning_rate)
                optimizer.apply(updates, [self._weights[index] for index in indices])


def _is_hidden_kernel(weight: keras.Variable) -> bool:
    path = weight.path.lower()
    return len(weight.shape) == 2 and OUTPUT_LAYER not in path and "embedding" not in path


class _KernelGroup:
    """Kernels of one shape. A gated layer's kernel is updated as two separate halves."""

    def __init__(self, indices: list[int], shape: tuple[int, int], is_gated: bool) -> None:
        self.indices = indices
        self._part_count = 2 if is_gated else 1
        part_shape = shape[0], shape[1] // self._part_count
        self._scale = _ADAM_UPDATE_RMS * max(part_shape) ** 0.5
        self.momentum = tf.Variable(tf.zeros([len(indices) * self._part_count, *part_shape]))

    def compute_updates(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        stacked = tf.stack([gradients[index] for index in self.indices])
        gradient = tf.concat(tf.split(stacked, self._part_count, axis=2), axis=0)
        momentum = self.momentum.assign(gradient + _MOMENTUM * self.momentum)
        updates = self._scale * _orthogonalize_matrices(gradient + _MOMENTUM * momentum)
        return tf.unstack(tf.concat(tf.split(updates, self._part_count, axis=0), axis=2))


def _orthogonalize_matrices(x: tf.Tensor) -> tf.Tensor:
    """Bring the singular values of each matrix in the stack `x` close to one.

    Each Newton-Schulz step multiplies by a polynomial in the Gram matrix. The polynomials are
    multiplied first, so that a long kernel enters only two products.
    """
    if x.shape[1] < x.shape[2]:
        return tf.linalg.matrix_transpose(_orthogonalize_matrices(tf.linalg.matrix_transpose(x)))
    x /= tf.sqrt(tf.reduce_sum(tf.square(x), axis=(1, 2), keepdims=True)) + 1e-7
    gram = tf.matmul(x, x, transpose_a=True)
    product = factor = _evaluate_polynomial(gram)
    for _ in range(_NEWTON_SCHULZ_STEPS - 1):
        gram = factor @ gram @ factor
        factor = _evaluate_polynomial(gram)
        product @= factor
    return x @ product


def _evaluate_polynomial(gram: tf.Tensor) -> tf.Tensor:
    constant, linear, quadratic = _NEWTON_SCHULZ_COEFFICIENTS
    return constant * tf.eye(gram.shape[1]) + linear * gram + quadratic * (gram @ gram)
