"""Feature maps, which turn matrices into the features of a shallow model or of a network."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cicy_mlflow.datasets.features import (
    compute_engineered_features,
    compute_num_cp,
    concatenate_features,
    flatten_matrices,
)
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.custom_features import CustomFeatures

STUDY_FEATURE_SETS = ("matrix", "num_cp", "engineered", "pca")
FEATURE_SETS = (*STUDY_FEATURE_SETS, "all")


@dataclass(frozen=True)
class FeatureMap:
    """A transformation from model inputs to the features for predicting `target`.

    `name` is one of FEATURE_SETS, 'members' for a stack, or 'own' for a user's function. Only 'pca'
    has a fitted `mean` and `components`, and only 'own' has `custom`.
    """

    name: str
    target: str
    mean: np.ndarray = field(default_factory=lambda: np.empty(0))
    components: np.ndarray = field(default_factory=lambda: np.empty(0))
    custom: CustomFeatures | None = None

    def transform(self, inputs: ModelInputs) -> np.ndarray:
        """Return the features of `inputs` as a float32 array of (samples, features)."""
        return np.vstack(
            [
                concatenate_features(self.compute_feature_groups(chunk))
                for chunk in inputs.iter_chunks()
            ]
        )

    def transform_with_axes(self, inputs: ModelInputs) -> np.ndarray:
        """Return the features of `inputs`, keeping any further axes of a user's function."""
        return self.custom.compute_features(inputs.batch) if self.custom else self.transform(inputs)

    def compute_feature_groups(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        """Return the features of `inputs` in named groups of columns."""
        if self.name == "members":
            return _name_columns("member output", inputs.member_outputs)
        if self.custom:
            features = self.custom.compute_features(inputs.batch)
            return _name_columns("feature", features.reshape(len(features), -1))
        padded = inputs.to_floats()
        rows = {f"matrix row {index + 1}": padded[:, index] for index in range(padded.shape[1])}
        match self.name:
            case "matrix":
                return rows
            case "num_cp":
                return {"num_cp": compute_num_cp(padded)[:, None]}
            case "engineered":
                return compute_engineered_features(padded, self.target)
            case "all":
                return rows | compute_engineered_features(padded, self.target)
        projected = (flatten_matrices(padded) - self.mean) @ self.components.T
        return compute_engineered_features(padded, self.target) | {"pca": projected}

    def get_required_libraries(self) -> set[str]:
        """Return the libraries that a user's function needs."""
        return self.custom.get_required_libraries() if self.custom else set()

    def save(self, stem: Path) -> None:
        """Write the files whose paths are `stem`.features and an extension."""
        np.savez_compressed(
            f"{stem}.features.npz",
            name=self.name,
            target=self.target,
            mean=self.mean,
            components=self.components,
            shape=np.array(self.custom.shape if self.custom else (), np.int64),
        )
        if self.custom:
            self.custom.save(Path(f"{stem}.features"))

    @classmethod
    def load(cls, stem: Path) -> FeatureMap:
        """Return the feature map that `save` wrote to `stem`. This runs any stored code."""
        with np.load(f"{stem}.features.npz", allow_pickle=False) as arrays:
            name = str(arrays["name"])
            shape = tuple(arrays["shape"].tolist()) if "shape" in arrays else ()
            custom = CustomFeatures.load(Path(f"{stem}.features"), shape) if name == "own" else None
            return cls(name, str(arrays["target"]), arrays["mean"], arrays["components"], custom)


def _name_columns(noun: str, features: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{noun} {number}": column[:, None] for number, column in enumerate(features.T, 1)}
