"""Names in saved models. Changing one breaks stored models, so never edit these literals."""

import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from cicy_mlflow.datasets.features import compute_scalar_features, compute_vector_features
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.bundle import create_inputs
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.models.domain import compute_domain_features
from cicy_mlflow.models.estimators.array_estimators import (
    Affine,
    GaussianExpansion,
    Perceptron,
    Trees,
)
from cicy_mlflow.models.estimators.custom_estimator import CustomEstimator
from cicy_mlflow.models.feature_map import FEATURE_SETS, FeatureMap
from cicy_mlflow.models.inference import predict_matrices
from cicy_mlflow.models.neural import convolution_layers, graph_layers
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.models.neural.collators import PACKED_INPUTS, get_named_input
from cicy_mlflow.models.neural.regressor import KerasRegressor
from cicy_mlflow.models.targets import Target
from tests.support.matrices import create_batch
from tests.unit.models.factories import create_bundle, create_regressor

COMMON_FILES = {"card.json", "checksums.json", "fitted_rows.npz"}
SHALLOW_FILES = COMMON_FILES | {"h11.features.npz", "h11.estimator.npz"}
QUINTIC = [[5]]


def count_rows(matrix):
    return [len(matrix)]


def save_bundle(tmp_path, regressor=None, members=()):
    create_bundle(regressor, members).save(tmp_path / "bundle")
    return tmp_path / "bundle"


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}


def read_arrays(path):
    with np.load(path) as arrays:
        return {key: array.tolist() for key, array in arrays.items()}


@pytest.fixture(scope="module")
def network_directory(tmp_path_factory):
    matrix = keras.Input((2, 3), name="matrix")
    model = keras.Model(matrix, keras.layers.Flatten()(matrix))
    return save_bundle(tmp_path_factory.mktemp("network"), KerasRegressor(model))


def test_shallow_model_files(tmp_path):
    assert list_files(save_bundle(tmp_path)) == SHALLOW_FILES


def test_member_files(tmp_path):
    directory = save_bundle(tmp_path, members=[create_bundle(), create_bundle()])
    member_files = {f"members/{index}/{name}" for index in "01" for name in SHALLOW_FILES}
    assert list_files(directory) == SHALLOW_FILES | member_files


def test_sklearn_model_files(tmp_path):
    directory = save_bundle(tmp_path, create_regressor(CustomEstimator(Ridge())))
    assert list_files(directory) == COMMON_FILES | {"h11.features.npz", "h11.estimator.skops"}


def test_custom_feature_files(tmp_path):
    feature_map = FeatureMap("own", "h11", custom=CustomFeatures.from_function(count_rows))
    directory = save_bundle(tmp_path, create_regressor(feature_map=feature_map))
    assert list_files(directory) == SHALLOW_FILES | {"h11.features.py"}


def test_custom_feature_symbol():
    assert CustomFeatures.from_function(count_rows).source.endswith("\nfeatures = count_rows\n")


def test_network_files(network_directory):
    assert list_files(network_directory) == COMMON_FILES | {"network.keras"}


def test_card_entries(tmp_path):
    assert json.loads((save_bundle(tmp_path) / "card.json").read_text()) == {
        "format_version": 4,
        "regressor": "shallow",
        "members": 0,
        "algorithm": "linear",
        "dataset": "original",
        "checksum": "0123",
        "dimension": 3,
        "targets": {
            "name": "h11",
            "outputs": [{"name": "h11", "kind": "whole", "categories": [], "column": ""}],
        },
        "order": "canonical",
        "reduces": True,
        "split": {"split": "manifold"},
        "frame": [2, 3],
        "takes_any_size": False,
        "offsets": [0.5],
        "confidence_curves": [[2.0, -1.0]],
        "domain": {"rows": [1, 2]},
    }


def test_network_regressor_kind(network_directory):
    assert json.loads((network_directory / "card.json").read_text())["regressor"] == "network"


@pytest.mark.parametrize(("kind", "expected"), [("whole", 2), ("real", 2.25), ("yes_no", True)])
def test_target_kinds(kind, expected):
    assert Target("label", kind).decode_outputs(np.array([2.25]), 0.5).tolist() == [expected]


def test_domain_keys():
    features = compute_domain_features(create_batch([QUINTIC]), {"h11": [1]}, is_reduced=True)
    assert set(features) == {
        "rows",
        "columns",
        "largest_entry",
        "largest_dimension",
        "has_point_or_linear_equation",
        "is_reducible",
        "is_minimal",
        "is_favourable",
        "h11",
    }


def test_training_id_arrays(tmp_path):
    actual = read_arrays(save_bundle(tmp_path) / "fitted_rows.npz")
    assert actual == {"matrices": [0x1F], "manifolds": [0xA0], "validation_manifolds": []}


def test_feature_map_arrays(tmp_path):
    feature_map = FeatureMap("pca", "h11", np.array([1]), np.array([[2]]))
    directory = save_bundle(tmp_path, create_regressor(feature_map=feature_map))
    actual = read_arrays(directory / "h11.features.npz")
    assert actual == {"name": "pca", "target": "h11", "mean": [1], "components": [[2]], "shape": []}


@pytest.mark.parametrize(
    ("estimator_class", "form", "keys"),
    [
        (Affine, "Affine", ["weights", "bias"]),
        (Perceptron, "Perceptron", ["widths", "weights", "biases"]),
        (GaussianExpansion, "GaussianExpansion", ["centres", "weights", "gamma", "bias"]),
        (Trees, "Trees", ["roots", "children", "features", "thresholds", "values", "bias"]),
    ],
)
def test_estimator_arrays(tmp_path, estimator_class, form, keys):
    values = {key: index for index, key in enumerate(keys)}
    directory = save_bundle(tmp_path, create_regressor(estimator_class(**values)))
    assert read_arrays(directory / "h11.estimator.npz") == {"form": form, **values}


def test_feature_set_names():
    assert set(FEATURE_SETS) == {"matrix", "num_cp", "engineered", "pca", "all"}


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("matrix", "h11", ["matrix row 1"]),
        ("num_cp", "h11", ["num_cp"]),
        ("engineered", "h11", ["num_cp", "dim_cp"]),
        ("engineered", "h21", ["num_cp", "dim_cp", "dim_h0_amb"]),
        ("pca", "h11", ["num_cp", "dim_cp", "pca"]),
        ("all", "h11", ["matrix row 1", "num_cp", "dim_cp"]),
        ("members", "h11", ["member output 1"]),
        ("own", "h11", ["feature 1"]),
    ],
)
def test_feature_group_order(name, target, expected):
    feature_map = FeatureMap(
        name,
        target,
        np.zeros(1),
        np.ones((1, 1)),
        CustomFeatures(count_rows) if name == "own" else None,
    )
    inputs = create_inputs(create_batch([QUINTIC]), (1, 1), [create_bundle()])
    assert list(feature_map.compute_feature_groups(inputs)) == expected


def test_engineered_feature_columns():
    padded = np.float32([QUINTIC])
    assert [*compute_scalar_features(padded), *compute_vector_features(padded)] == [
        "num_cp", "num_eqs", "num_cp_1", "num_cp_2", "num_cp_neq1", "num_over", "num_ex",
        "rank_matrix", "norm_matrix",
        "min_dim_cp", "max_dim_cp", "median_dim_cp", "mean_dim_cp",
        "min_deg_eqs", "max_deg_eqs", "median_deg_eqs", "mean_deg_eqs",
        "dim_cp", "deg_eqs", "dim_h0_amb",
    ]  # fmt: skip


def test_prediction_columns():
    assert list(predict_matrices(create_bundle(), [QUINTIC])) == [
        "h11", "h21", "euler", "learned", "h11_raw", "in_domain", "confidence",
        "h11_exact", "h21_exact", "agrees", "seen",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("layer_class", "name", "config"),
    [
        (
            convolution_layers.FourierConv2D,
            "cicy>FourierConv2D",
            {"filters": 4, "kernel_size": (2, 3)},
        ),
        (convolution_layers.CellsFirst, "cicy>CellsFirst", {}),
        (convolution_layers.FlattenCells, "cicy>FlattenCells", {}),
        (convolution_layers.ValidCells, "cicy>ValidCells", {"kernel_size": (2, 3)}),
        (graph_layers.NodeCounts, "cicy>NodeCounts", {}),
        (graph_layers.NodeUpdate, "cicy>NodeUpdate", {}),
        (graph_layers.SlotPool, "cicy>SlotPool", {"mode": "mean"}),
        (graph_layers.Pool, "cicy>Pool", {"mode": "mean"}),
    ],
)
def test_layer_name_and_config(layer_class, name, config):
    serialized = keras.saving.serialize_keras_object(layer_class(**config))
    assert serialized["registered_name"] == name
    assert serialized["config"].items() >= config.items()


def test_node_update_sublayer_attributes():
    """The attribute names are paths in the weights file."""
    layer = graph_layers.NodeUpdate()
    layer.build((None, None, 4))
    names = {name for name, value in vars(layer).items() if isinstance(value, keras.layers.Layer)}
    assert names == {"mix", "project"}


def test_packed_input_names():
    assert PACKED_INPUTS == ("packed", "row_slots", "column_slots")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("matrix", [[[5]]]), ("members", [[7]]), ("engineered", np.log1p([[1, 4, 126]]))],
)
def test_padded_input_names(name, expected):
    inputs = ModelInputs(create_batch([QUINTIC]), (1, 1), np.array([[7]]))
    np.testing.assert_allclose(get_named_input(name, inputs), expected, rtol=1e-6)
