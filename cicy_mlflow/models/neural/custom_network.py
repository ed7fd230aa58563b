"""A user's network that only its own code can rebuild, such as one with a layer subclass."""

from collections.abc import Callable
from typing import Any

from cicy_mlflow.models.neural.backend import keras, tf


class CustomNetwork(keras.layers.Layer):
    """A layer that runs the model from `create_network()`.

    Keras saves the weights. The function is saved beside them, and is not in the config. The
    class is not registered, since Keras's registry would override the class from `bind_function`.
    """

    def __init__(self, create_network: Callable[[], keras.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.create_network = create_network
        self.network = create_network()

    def get_config(self) -> dict[str, Any]:
        """Return the stored config, which is only the name."""
        return {"name": self.name}

    def build(self, input_shape: tuple) -> None:
        """Create the weights for `input_shape`, by calling the network."""
        self.network(tf.zeros([1, *input_shape[1:]]))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        """Return the output shape for `input_shape`, which only a call can tell of some code."""
        return input_shape[0], *self.call(tf.zeros([1, *input_shape[1:]])).shape[1:]

    def call(self, x: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        """Return the network's outputs for `x`. `training` selects its mode."""
        return merge_outputs(self.network(x, training=training))

    @classmethod
    def bind_function(cls, create_network: Callable[[], keras.Layer]) -> type[CustomNetwork]:
        """Return a class that Keras can load in place of this one, with `create_network`."""

        class BoundNetwork(CustomNetwork):
            @classmethod
            def from_config(cls, config: dict[str, Any]) -> CustomNetwork:
                return CustomNetwork(create_network, **config)

        return BoundNetwork


def merge_outputs(outputs: Any) -> Any:
    """Return a network's `outputs`, which may be several heads or a vector, with a column each."""
    heads = [
        keras.ops.expand_dims(head, 1) if len(head.shape) == 1 else head
        for head in keras.tree.flatten(outputs)
    ]
    return keras.ops.concatenate(heads, axis=1) if len(heads) > 1 else heads[0]
