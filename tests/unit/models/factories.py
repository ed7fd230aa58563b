"""Small models for tests, built without training."""

import shutil

import numpy as np

from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.estimators.array_estimators import Affine
from cicy_mlflow.models.estimators.regressor import EstimatorRegressor, TargetPipeline
from cicy_mlflow.models.feature_map import FeatureMap
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.models.training_ids import TrainingIds
from tests.support.paths import SAVED_MODELS
from tests.support.training import create_targets

VARIETY_IDENTITY = Affine(np.ones(1), np.zeros(()))
ROW_COUNT_FEATURES = FeatureMap("num_cp", "h11")


def create_regressor(estimator=VARIETY_IDENTITY, feature_map=ROW_COUNT_FEATURES):
    """Return a regressor for h11, which by default predicts the row count."""
    return EstimatorRegressor([TargetPipeline(feature_map, estimator)])


def create_bundle(regressor=None, members=()):
    metadata = ModelMetadata(
        algorithm="linear",
        dataset="original",
        checksum="0123",
        dimension=THREEFOLD,
        targets=create_targets("h11"),
        order="canonical",
        reduces_input=True,
        split={"split": "manifold"},
        padded_shape=(2, 3),
        takes_any_size=False,
        offsets=[0.5],
        confidence_curves=[[2.0, -1.0]],
        domain={"rows": [1, 2]},
    )
    training_ids = TrainingIds.from_ids(["x00000000001f"], ["m0000000000a0"])
    return ModelBundle(metadata, regressor or create_regressor(), training_ids, members)


def unpack_saved_model(name, output_directory):
    """Unpack a released model and its expected.json, and return the bundle's directory."""
    shutil.unpack_archive(SAVED_MODELS / f"{name}.zip", output_directory)
    return output_directory / "bundle"
