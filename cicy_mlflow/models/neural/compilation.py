"""Compiling a function with XLA, or without it for a user's layer that XLA cannot compile."""

from collections.abc import Callable
from typing import Any

from cicy_mlflow.models.neural.backend import tf


class CompiledFunction:
    """Runs `function` as an XLA program, or as a plain graph if it has an operation XLA lacks."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graph = tf.function(function, jit_compile=True, autograph=False)

    def __call__(self, *arguments: Any) -> Any:
        """Return the result for `arguments`."""
        try:
            return self._graph(*arguments)
        except tf.errors.InvalidArgumentError as error:
            if "XLA" not in error.message:
                raise
        # The compilation failed before any variable was changed.
        self._graph = tf.function(self._function, autograph=False)
        return self._graph(*arguments)
