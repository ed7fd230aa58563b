"""A shallow regressor, which has a feature map and an estimator for each target."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.calibration import encode_class_probabilities
from cicy_mlflow.models.estimators.array_estimators import (
    Estimator,
    deserialize_estimator,
    serialize_estimator,
)
from cicy_mlflow.models.estimators.custom_estimator import CustomEstimator
from cicy_mlflow.models.feature_map import FeatureMap


@dataclass(frozen=True)
class OneVersusRest:
    """A classifier whose `estimators` each learned the indicator of one of `classes`."""

    classes: np.ndarray
    estimators: list[Estimator | CustomEstimator]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return an output for each sample of the features `x`, which rounds to its class."""
        scores = np.column_stack([estimator.predict(x) for estimator in self.estimators])
        return encode_class_probabilities(scores.clip(0), self.classes, scores.argmax(axis=1))


type AnyEstimator = Estimator | CustomEstimator | OneVersusRest


class TargetPipeline(NamedTuple):
    """The feature map and the fitted estimator of one target."""

    features: FeatureMap
    estimator: AnyEstimator

    def predict(self, inputs: ModelInputs) -> np.ndarray:
        """Return the unrounded float32 output for each sample of `inputs`."""
        outputs = [
            self.estimator.predict(self.features.transform(chunk)) for chunk in inputs.iter_chunks()
        ]
        return np.concatenate(outputs).astype(np.float32)


@dataclass
class EstimatorRegressor:
    """A regressor with one of `pipelines` for each target, in the order of the output columns."""

    pipelines: list[TargetPipeline]
    kind: str = "shallow"

    def predict(self, inputs: ModelInputs) -> np.ndarray:
        """Return the unrounded float32 outputs for `inputs`, with a column for each target."""
        return np.column_stack([pipeline.predict(inputs) for pipeline in self.pipelines])

    def list_custom_estimators(self) -> list[CustomEstimator]:
        """Return the fitted copies of a user's estimator, if the regressor has any."""
        estimators = [
            part
            for _, estimator in self.pipelines
            for part in getattr(estimator, "estimators", [estimator])
        ]
        return [estimator for estimator in estimators if isinstance(estimator, CustomEstimator)]

    def get_required_libraries(self) -> set[str]:
        """Return the libraries that loading a user's estimator and features needs, if any."""
        return set().union(
            *(estimator.get_required_libraries() for estimator in self.list_custom_estimators()),
            *(features.get_required_libraries() for features, _ in self.pipelines),
        )

    def has_code(self) -> bool:
        """Return whether the features are a user's, or the estimator is saved as a pickle."""
        has_custom_features = any(features.custom for features, _ in self.pipelines)
        return has_custom_features or any(e.has_code() for e in self.list_custom_estimators())

    def save(self, output_directory: Path) -> None:
        """Write the feature map and the estimator of each target into `output_directory`."""
        for feature_map, estimator in self.pipelines:
            feature_map.save(output_directory / feature_map.target)
            _save_estimator(estimator, output_directory / f"{feature_map.target}.estimator")

    @classmethod
    def load(cls, directory: Path, targets: tuple[str, ...]) -> EstimatorRegressor:
        """Return the regressor for `targets` in `directory`. This runs any stored code."""
        pipelines = [
            TargetPipeline(
                FeatureMap.load(directory / target),
                _load_estimator(directory / f"{target}.estimator"),
            )
            for target in targets
        ]
        return cls(pipelines)


def _save_estimator(estimator: AnyEstimator, stem: Path) -> None:
    if isinstance(estimator, CustomEstimator):
        estimator.save(stem)
    elif isinstance(estimator, OneVersusRest):
        np.savez_compressed(f"{stem}.npz", form="OneVersusRest", classes=estimator.classes)
        for index, part in enumerate(estimator.estimators):
            _save_estimator(part, Path(f"{stem}.{index}"))
    else:
        np.savez_compressed(f"{stem}.npz", **serialize_estimator(estimator))


def _load_estimator(stem: Path) -> AnyEstimator:
    if not Path(f"{stem}.npz").exists():
        return CustomEstimator.load(stem)
    with np.load(f"{stem}.npz", allow_pickle=False) as arrays:
        if arrays["form"] != "OneVersusRest":
            return deserialize_estimator(arrays)
        classes = arrays["classes"]
    parts: list = [_load_estimator(Path(f"{stem}.{index}")) for index in range(len(classes))]
    return OneVersusRest(classes, parts)
