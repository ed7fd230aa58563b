"""The inputs and the interface that all regressors have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from cicy_mlflow.geometry.batch import MatrixBatch, Shape

_CHUNK_SIZE = 4096


@dataclass(frozen=True)
class ModelInputs:
    """A `batch` of matrices, the `padded_shape` to pad them to, and `member_outputs`.

    `member_outputs` has a row for each sample and a column for each output of each base model.
    `features` holds the features of a network that takes any, so that they are computed once.
    """

    batch: MatrixBatch
    padded_shape: Shape
    member_outputs: np.ndarray
    features: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.batch)

    def select_samples(self, indices: Any) -> ModelInputs:
        """Return the samples at `indices`, which is an index array, a mask or a slice."""
        features = None if self.features is None else self.features[indices]
        return ModelInputs(
            self.batch[indices], self.padded_shape, self.member_outputs[indices], features
        )

    def iter_chunks(self) -> Iterator[ModelInputs]:
        """Yield the samples in chunks, since floats need four times the memory of the entries."""
        return (
            self.select_samples(slice(start, start + _CHUNK_SIZE))
            for start in range(0, len(self), _CHUNK_SIZE)
        )

    def to_floats(self) -> np.ndarray:
        """Return the zero-padded matrices as a float32 array of (samples, rows, columns)."""
        return self.batch.pad_entries(self.padded_shape).astype(np.float32)


class Regressor(Protocol):
    """A fitted map from inputs to outputs. `kind` is stored, and selects the class on loading."""

    kind: str

    def predict(self, inputs: ModelInputs) -> np.ndarray:
        """Return the unrounded float32 outputs for `inputs`, with a column for each target."""

    def save(self, output_directory: Path) -> None:
        """Write the regressor's files into the existing `output_directory`."""

    def get_required_libraries(self) -> set[str]:
        """Return the libraries that loading needs, beyond those that every model needs."""

    def has_code(self) -> bool:
        """Return whether the saved regressor includes a user's code or a pickle."""
