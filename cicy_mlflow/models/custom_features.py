"""Custom features: a user's function of a matrix, stored as source code or else as a pickle."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.batch import MatrixBatch, Shape
from cicy_mlflow.models.pickling import PICKLE_SUFFIX, Pickle, create_pickle, load_pickle
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.local_modules import find_names

FeatureFunction = Callable[[np.ndarray], Any]

_ALLOWED_MODULES = (
    "numpy",
    "math",
    "itertools",
    "collections",
    "functools",
    "fractions",
    "statistics",
)
_MAX_SHAPE_SAMPLES = 20_000


@dataclass(frozen=True)
class CustomFeatures:
    """A user's `function`, which receives each matrix as an integer array without padding.

    `source` is a self-contained module that defines it, or empty if it must be pickled. Its results
    are padded with zeros to `shape`, which is empty before `fit_shape` and in old models.
    """

    function: FeatureFunction
    source: str = ""
    shape: tuple[int, ...] = ()

    @classmethod
    def from_function(cls, function: FeatureFunction) -> CustomFeatures:
        """Return the features of `function`, with its source if that can stand alone."""
        # A decorator, a closure or another library makes any step of the extraction fail.
        with suppress(Exception):
            source = _extract_source(function)
            return cls(_compile_function(source), source)
        return cls(function)

    def fit_shape(self, batch: MatrixBatch, padded_shape: Shape) -> CustomFeatures:
        """Return a copy with the shape of the results for the training matrices `batch`.

        Results that vary in shape also get room for any matrix within `padded_shape`.
        """
        shapes = {array.shape for array in self._compute_arrays(batch[:_MAX_SHAPE_SAMPLES])}
        if len(set(map(len, shapes))) > 1:
            raise UserError(f"your features have different numbers of axes: {sorted(shapes)[:5]}")
        shape = tuple(map(max, zip(*shapes, strict=True)))
        if len(shapes) > 1:
            largest_shape = (max(padded_shape),) * len(shape)
            with suppress(Exception):  # the function may reject a matrix that is no manifold
                largest_shape = np.shape(self.function(np.ones(padded_shape, np.int64)))
            shape = tuple(map(max, shape, (*largest_shape, *shape), strict=False))
            logger.info(f"Your features vary in shape, and are padded with zeros to {shape}.")
        return replace(self, shape=shape)

    def compute_features(self, batch: MatrixBatch) -> np.ndarray:
        """Return a float32 array with the features of each matrix in `batch`."""
        arrays = self._compute_arrays(batch)
        shape = self.shape or arrays[0].shape
        features = np.zeros((len(arrays), *shape), np.float32)
        for index, array in enumerate(arrays):
            if array.ndim != len(shape) or any(np.greater(array.shape, shape)):
                raise UserError(
                    f"your features of {batch[[index]].to_json()[0]} have the shape {array.shape}, "
                    f"beyond the {shape} of the training matrices; pad them to a fixed shape"
                )
            features[index][tuple(slice(length) for length in array.shape)] = array
        return features

    def get_required_libraries(self) -> set[str]:
        """Return the libraries that the function needs, beyond NumPy."""
        return set() if self.source else set(self._pickle.libraries)

    def save(self, stem: Path) -> None:
        """Write the function to the file `stem`, with the extension of source or of a pickle."""
        if self.source:
            Path(f"{stem}.py").write_text(self.source, encoding="utf-8")
        else:
            Path(f"{stem}{PICKLE_SUFFIX}").write_bytes(self._pickle.content)

    @classmethod
    def load(cls, stem: Path, shape: tuple[int, ...]) -> CustomFeatures:
        """Return the features of `shape` that `save` wrote to `stem`. This runs their code."""
        if (path := Path(f"{stem}{PICKLE_SUFFIX}")).exists():
            return cls(load_pickle(path.read_bytes()), "", shape)
        source = Path(f"{stem}.py").read_text("utf-8")
        return cls(_compile_function(source), source, shape)

    @cached_property
    def _pickle(self) -> Pickle:
        return create_pickle(self.function, "your feature function")

    def _compute_arrays(self, batch: MatrixBatch) -> list[np.ndarray]:
        arrays = []
        for matrix in batch.to_arrays():
            try:
                array = np.atleast_1d(np.asarray(self.function(matrix.copy()), np.float32))
            except Exception as error:
                raise UserError(f"your features failed on {matrix.tolist()}: {error!r}") from error
            if not array.size or not np.isfinite(array).all():
                raise UserError(
                    f"your features must be finite numbers, but for {matrix.tolist()} they are "
                    f"{array.tolist()!s:.200}"
                )
            arrays.append(array)
        return arrays


def _extract_source(function: FeatureFunction) -> str:
    """Return the source of a module that defines `function` under the name `features`.

    The module includes the imports, helper functions and constants that the function uses.
    """
    definitions: dict[str, str] = {}
    value_by_name = {"features": function}
    _collect_definitions(function.__name__, function, definitions, value_by_name)
    statements = [
        "from __future__ import annotations",
        *definitions.values(),
        f"features = {function.__name__}",
    ]
    return "\n\n".join(statements) + "\n"


def _compile_function(source: str) -> FeatureFunction:
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    return namespace["features"]


def _collect_definitions(
    name: str, value: Any, definitions: dict[str, str], value_by_name: dict[str, Any]
) -> None:
    """Add to `definitions` the statement that binds `name` to `value`, after its dependencies.

    The functions may be from several modules, so `value_by_name` detects a name with two values.
    """
    if value_by_name.setdefault(name, value) is not value:
        raise ValueError(f"{name} has several values")
    if name in definitions:
        return
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if (module or "").partition(".")[0] in _ALLOWED_MODULES and hasattr(value, "__name__"):
        prefix = "import" if isinstance(value, ModuleType) else f"from {module} import"
        definitions[name] = f"{prefix} {value.__name__} as {name}"
    elif isinstance(value, bool | int | float | str | tuple | list | dict) and _is_literal(value):
        definitions[name] = f"{name} = {value!r}"
    elif isinstance(value, FunctionType) and value.__name__ == name and not value.__closure__:
        definitions[name] = textwrap.dedent(inspect.getsource(value)).strip()
        for module in find_names(value.__code__, "IMPORT_NAME"):
            if module.partition(".")[0] not in _ALLOWED_MODULES:
                raise ValueError(f"{name} imports {module}")
        for dependency in sorted(
            find_names(value.__code__, "LOAD_GLOBAL") & value.__globals__.keys()
        ):
            _collect_definitions(
                dependency, value.__globals__[dependency], definitions, value_by_name
            )
        definitions[name] = definitions.pop(name)  # move the function after its dependencies
    else:
        raise ValueError(f"{name} cannot be written as source code")


def _is_literal(value: Any) -> bool:
    try:
        return ast.literal_eval(repr(value)) == value
    except ValueError, SyntaxError:
        return False
