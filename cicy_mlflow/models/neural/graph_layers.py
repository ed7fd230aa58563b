"""Layers on the bipartite graph whose nodes are the rows and the columns of a matrix.

A layer takes the matrix with the axis of its nodes first, so one layer serves both rows and
columns. Padding sends no message and is never pooled, so several matrices can be packed along the
diagonal of one input.

The attribute names `mix` and `project` are paths in the weights file, and so are part of the model
format.
"""

from typing import Any

from cicy_mlflow.models.neural.backend import keras, tf

GATED_LAYER_NAME = "gate_and_value"
_MAX_COUNTED_VALUE = 6
_MAX_WALK_LENGTH = 6


@keras.saving.register_keras_serializable("cicy", "NodeCounts")
class NodeCounts(keras.layers.Layer):
    """A layer of initial node features: a row's sum, its count of each entry, and closed walks.

    The walk counts distinguish graphs that message passing alone cannot.
    """

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        """Return the output shape for `input_shape`."""
        return (*input_shape[:2], 1 + 2 * _MAX_COUNTED_VALUE + _MAX_WALK_LENGTH - 1)

    def call(self, matrix: tf.Tensor) -> tf.Tensor:
        """Return the features of each row of `matrix`."""
        counted_values = tf.range(1.0, _MAX_COUNTED_VALUE + 1)
        total = tf.reduce_sum(matrix, axis=2, keepdims=True)
        entry_counts = tf.reduce_sum(
            tf.cast(matrix[..., None] == counted_values, tf.float32), axis=2
        )
        adjacency = tf.matmul(matrix, matrix, transpose_b=True)
        adjacency *= 1 - tf.eye(tf.shape(matrix)[1])
        walks = adjacency
        closed_walks = []
        for _ in range(2, _MAX_WALK_LENGTH + 1):
            closed_walks.append(tf.reduce_sum(walks * adjacency, axis=2, keepdims=True))
            walks = tf.matmul(walks, adjacency)
        one_hot_total = tf.cast(total == counted_values, tf.float32)
        walk_features = tf.math.log1p(tf.concat(closed_walks, 2)) / 2
        return tf.concat([total / 2, one_hot_total, entry_counts, walk_features], 2)


@keras.saving.register_keras_serializable("cicy", "NodeUpdate")
class NodeUpdate(keras.layers.Layer):
    """A gated residual update of one set of nodes, from sums over their neighbours in the other."""

    def build(self, nodes_shape: tuple) -> None:
        """Create the two dense layers for `nodes_shape`."""
        width = nodes_shape[-1]
        self.mix = keras.layers.Dense(2 * width, name=GATED_LAYER_NAME)
        self.mix.build((None, 3 * width))
        self.project = keras.layers.Dense(width, kernel_initializer="zeros")
        self.project.build((None, width))

    def compute_output_shape(self, nodes_shape: tuple) -> tuple:
        """Return the output shape, which is `nodes_shape`."""
        return nodes_shape

    def call(self, nodes: tf.Tensor, others: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
        """Return `nodes` updated with messages from `others`, along the edges of `matrix`."""
        is_edge = tf.sign(matrix)
        others = _normalize_rms(others)
        messages = tf.concat(
            [_normalize_rms(nodes), is_edge @ others, (matrix - is_edge) @ others], 2
        )
        gate, value = tf.split(self.mix(tf.reshape(messages, [-1, messages.shape[-1]])), 2, axis=1)
        return nodes + tf.reshape(self.project(tf.nn.silu(gate) * value), tf.shape(nodes))


@keras.saving.register_keras_serializable("cicy", "SlotPool")
class SlotPool(keras.layers.Layer):
    """A layer that pools the nodes of each matrix in a pack. `mode` is 'sum' or 'mean'."""

    def __init__(self, mode: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mode = mode

    def compute_output_shape(self, nodes_shape: tuple, slots_shape: tuple) -> tuple:
        """Return (packs, slots, width) for `nodes_shape` and `slots_shape`."""
        return *slots_shape[:2], nodes_shape[2]

    def call(self, nodes: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        """Return the pooled `nodes` of each slot. `slots` has a mask of nodes for each slot."""
        total = slots @ nodes
        node_counts = tf.reduce_sum(slots, axis=2, keepdims=True)
        return total if self.mode == "sum" else total / tf.maximum(node_counts, 1)


@keras.saving.register_keras_serializable("cicy", "Pool")
class Pool(keras.layers.Layer):
    """A layer of model format 1 that pools one padded matrix. `mode` is 'sum' or 'mean'."""

    def __init__(self, mode: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mode = mode

    def compute_output_shape(self, nodes_shape: tuple) -> tuple:
        """Return (batch, width) for `nodes_shape`."""
        return nodes_shape[0], nodes_shape[2]

    def call(self, nodes: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
        """Return the pooled `nodes`, excluding those whose row of `matrix` is padding."""
        node_mask = tf.sign(tf.reduce_sum(matrix, axis=2, keepdims=True))
        total = tf.reduce_sum(nodes * node_mask, axis=1)
        return total if self.mode == "sum" else total / tf.reduce_sum(node_mask, axis=1)


def _normalize_rms(x: tf.Tensor) -> tf.Tensor:
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=2, keepdims=True) + 1e-6)
