"""A trained model and its saved form, which docs/model-format.md describes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cicy_mlflow import MODEL_FORMAT_VERSION
from cicy_mlflow.datasets.groups import get_group_ids
from cicy_mlflow.errors import (
    CorruptModelError,
    InvalidMatrixError,
    UnavailableModelError,
    UserError,
)
from cicy_mlflow.geometry.batch import MatrixBatch, Shape
from cicy_mlflow.geometry.canonical import canonicalize_batch
from cicy_mlflow.geometry.dimensions import DIMENSIONS
from cicy_mlflow.geometry.reduction import reduce_batch
from cicy_mlflow.geometry.validation import MAX_SIDE
from cicy_mlflow.models.base import ModelInputs, Regressor
from cicy_mlflow.models.estimators.regressor import EstimatorRegressor
from cicy_mlflow.models.integrity import METADATA_FILE, verify_bundle, write_checksums
from cicy_mlflow.models.legacy.format_1 import migrate_format_1, read_format_1_ids
from cicy_mlflow.models.legacy.format_2 import migrate_format_2
from cicy_mlflow.models.legacy.format_3 import migrate_format_3
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.models.training_ids import TrainingIds, compute_group_ids, encode_ids, is_in_sorted

_TRAINING_IDS_FILE = "fitted_rows.npz"
_CODE_FILE = re.compile(r"(?i)\.(py|pkl)$")


@dataclass(frozen=True)
class ModelBundle:
    """A regressor with its metadata and `members`, the base models whose outputs it takes.

    `training_ids` covers every sample that affected a weight, in this model or in a member.
    """

    metadata: ModelMetadata
    regressor: Regressor
    training_ids: TrainingIds
    members: Sequence[ModelBundle] = ()

    def preprocess_batch(self, batch: MatrixBatch) -> MatrixBatch:
        """Return the valid, connected matrices of `batch`, reduced and ordered as in training.

        Raise InvalidMatrixError for a matrix whose dimension is not the model's.
        """
        metadata = self.metadata
        dimensions = batch.dimensions
        if (invalid_indices := np.flatnonzero(dimensions != metadata.dimension.value)).size:
            index = int(invalid_indices[0])
            actual = DIMENSIONS[int(dimensions[index])].noun
            raise InvalidMatrixError(
                f"the matrix is a {actual}, and this model takes {metadata.dimension.noun}s", index
            )
        if not metadata.reduces_input:
            return canonicalize_batch(batch) if metadata.order == "canonical" else batch
        reduced = reduce_batch(batch)
        if metadata.order == "canonical":
            return reduced
        # Reduction also reorders, so take each matrix that was already reduced from `batch`.
        was_reduced = (reduced.shapes == batch.shapes).all(axis=1)
        indices = np.arange(len(batch)) + np.where(was_reduced, len(batch), 0)
        return MatrixBatch.from_batches([reduced, batch])[indices]

    def is_supported_shape(self, batch: MatrixBatch) -> np.ndarray:
        """Return whether the model accepts the shape of each matrix of the preprocessed `batch`."""
        is_supported = batch.is_within(self.metadata.padded_shape) | self.metadata.takes_any_size
        return np.all([is_supported, *(m.is_supported_shape(batch) for m in self.members)], axis=0)

    def predict_raw(self, batch: MatrixBatch) -> np.ndarray:
        """Return the unrounded outputs for the preprocessed `batch`, whose shapes are supported."""
        if not len(batch):
            return np.empty((0, len(self.metadata.offsets)), np.float32)
        return self.regressor.predict(self.create_inputs(batch))

    def create_inputs(self, batch: MatrixBatch) -> ModelInputs:
        """Return the regressor's inputs for the preprocessed `batch`, of supported shapes."""
        padded_shape = self.metadata.padded_shape
        if not batch.is_within(padded_shape).all():
            padded_shape = (MAX_SIDE, MAX_SIDE)
        return create_inputs(batch, padded_shape, self.members)

    def contains_groups(self, manifold_ids: Any) -> np.ndarray:
        """Return whether the model trained on a manifold in the group of each of `manifold_ids`."""
        return self._contains_ids(self._training_group_ids, manifold_ids)

    def contains_validation_groups(self, manifold_ids: Any) -> np.ndarray:
        """Return whether the group of each of `manifold_ids` had a validation sample."""
        group_ids = compute_group_ids(self.training_ids.validation_ids, self.metadata.dimension)
        return self._contains_ids(group_ids, manifold_ids)

    def _contains_ids(self, sorted_group_ids: np.ndarray, manifold_ids: Any) -> np.ndarray:
        group_ids = get_group_ids(manifold_ids, self.metadata.dimension)
        return is_in_sorted(encode_ids(group_ids), sorted_group_ids)

    @cached_property
    def _training_group_ids(self) -> np.ndarray:
        return compute_group_ids(self.training_ids.manifold_ids, self.metadata.dimension)

    def get_required_libraries(self) -> set[str]:
        """Return the optional libraries that loading the model and its members needs."""
        return self.regressor.get_required_libraries().union(
            *(member.get_required_libraries() for member in self.members)
        )

    def has_code(self) -> bool:
        """Return whether the model or a member is saved with a user's code or a pickle."""
        return self.regressor.has_code() or any(member.has_code() for member in self.members)

    def save(self, output_directory: Path) -> None:
        """Create `output_directory`, and write the bundle into it in the current format."""
        output_directory.mkdir(parents=True)
        header = {
            "format_version": MODEL_FORMAT_VERSION,
            "regressor": self.regressor.kind,
            "members": len(self.members),
        }
        fields = header | self.metadata.to_json()
        (output_directory / METADATA_FILE).write_text(json.dumps(fields, indent=1))
        np.savez_compressed(
            output_directory / _TRAINING_IDS_FILE,
            matrices=self.training_ids.matrix_ids,
            manifolds=self.training_ids.manifold_ids,
            validation_manifolds=self.training_ids.validation_ids,
        )
        self.regressor.save(output_directory)
        write_checksums(output_directory)
        for index, member in enumerate(self.members):
            member.save(output_directory / "members" / str(index))

    @classmethod
    def load(cls, directory: Path, trust_code: bool = False) -> ModelBundle:
        """Verify and return the bundle in `directory`, which may have any released format.

        A bundle with code is refused unless `trust_code` is true. Raise
        CorruptModelError if a file is proven corrupt, and UnavailableModelError if reading fails
        for another reason.
        """
        try:
            verify_bundle(directory)
            return cls._read_files(directory, trust_code)
        except UserError, MemoryError:
            raise
        except Exception as error:  # such as a full disk, or a library that is not installed
            raise UnavailableModelError(
                f"cannot load the saved model: {type(error).__name__}: {error}"
            ) from error

    @classmethod
    def _read_files(cls, directory: Path, trust_code: bool) -> ModelBundle:
        fields = json.loads((directory / METADATA_FILE).read_text())
        version = fields.pop("format_version")
        regressor_kind = fields.pop("regressor")
        member_count = fields.pop("members")
        if version > MODEL_FORMAT_VERSION:
            raise UserError(
                f"the model has format version {version}, but this release of cicy-mlflow "
                f"reads versions up to {MODEL_FORMAT_VERSION}; upgrade cicy-mlflow"
            )
        if not trust_code:
            _check_no_code(directory, fields)
        if version == 1:
            metadata, training_ids = migrate_format_1(fields, read_format_1_ids(directory))
        else:
            migrate_fields = {2: migrate_format_2, 3: migrate_format_3}.get(version, dict)
            metadata = ModelMetadata.from_json(migrate_fields(fields))
            with np.load(directory / _TRAINING_IDS_FILE) as arrays:
                validation_ids = arrays.get("validation_manifolds", np.empty(0, np.int64))
                training_ids = TrainingIds(arrays["matrices"], arrays["manifolds"], validation_ids)
        _check_target_names(metadata.targets.columns)
        regressor: Regressor
        if regressor_kind == "network":
            from cicy_mlflow.models.neural.regressor import KerasRegressor

            regressor = KerasRegressor.load(directory)
        else:
            regressor = EstimatorRegressor.load(directory, metadata.targets.columns)
        members = [
            cls._read_files(directory / "members" / str(index), trust_code)
            for index in range(member_count)
        ]
        return cls(metadata, regressor, training_ids, members)


def _check_no_code(directory: Path, fields: dict[str, Any]) -> None:
    if names := sorted(path.name for path in directory.iterdir() if _CODE_FILE.search(path.name)):
        raise UserError(
            f"the model {fields['algorithm']} runs its author's code, in {names[0]}; if you trust "
            "that code, add --trust-code (trust_code=true for a run)"
        )


def _check_target_names(names: Sequence[str]) -> None:
    """The names become file names, which must not lead outside the checked directory."""
    if not all(re.fullmatch(r"\w+", name, re.ASCII) for name in names):
        raise CorruptModelError(f"the saved model is corrupt: its targets are {names}")


def create_inputs(
    batch: MatrixBatch, padded_shape: Shape, members: Sequence[ModelBundle]
) -> ModelInputs:
    """Return the inputs for `batch` and `padded_shape`, with the raw outputs of `members`."""
    member_outputs = [
        np.empty((len(batch), 0), np.float32),
        *(member.predict_raw(batch) for member in members),
    ]
    return ModelInputs(batch, padded_shape, np.hstack(member_outputs))
