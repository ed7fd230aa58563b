"""Any Keras model, classification, features for networks, and `init_model`."""

from types import SimpleNamespace

import mlflow
import numpy as np
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.neural.backend import keras
from cicy_mlflow.tracking.model_uri import load_model
from tests.integration.logged_runs import read_logged_run, train_logged_run
from tests.support.tracking import copy_store, create_template_store
from tests.support.training import FAST_PARAMS, run_eagerly

MATRICES = [[[5]], [[3], [3]], [[1, 1], [4, 1]]]


class Squares(keras.layers.Layer):
    def __init__(self, width):
        super().__init__()
        self.dense = keras.layers.Dense(width)

    def call(self, x):
        return self.dense(keras.ops.sum(x**2, axis=2))


def build_subclassed(shape, outputs, width=2):
    return keras.Sequential([keras.Input(shape), Squares(width), keras.layers.Dense(outputs)])


@pytest.fixture(scope="module", autouse=True)
def eager_mode():
    with run_eagerly():
        yield


@pytest.fixture(scope="module")
def networks(empty_store_path, tmp_path_factory, small_dataset_path):
    params = {"dataset": small_dataset_path, "epochs": 1, "batch_size": 128}
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        subclassed = train_logged_run(build_subclassed, name="squares", width=3, **params)
        graph = train_logged_run("equivariant", **FAST_PARAMS["equivariant"] | params)
    return SimpleNamespace(store_path=path, subclassed=subclassed, graph=graph, params=params)


@pytest.fixture
def network_store(networks, working_directory):
    return copy_store(networks.store_path, working_directory)


def test_subclass_needs_trust(networks, network_store):
    with pytest.raises(UserError, match=r"network\.pkl.*--trust-code"):
        load_model(networks.subclassed.model_uri)


def test_keyword_argument_is_parameter_and_in_name(networks):
    run = networks.subclassed
    assert (run.params["width"], "width=3" in run.name) == ("3", True)


@pytest.mark.parametrize("name", ["subclassed", "graph"])
def test_raw_model_gives_raw_outputs(networks, network_store, name):
    model = mlflow.pyfunc.load_model(getattr(networks, name).model_uri)
    network = model.get_raw_model()
    outputs = np.ravel(network(network.encode_matrices(MATRICES)))
    assert isinstance(network, keras.Model)
    assert outputs == pytest.approx(model.predict(MATRICES)["h11_raw"], abs=1e-4)


def test_rerun_of_network_matches(networks, network_store):
    result = cicy_mlflow.repeat_run(networks.subclassed.run_id, trust_code=True)
    assert result.metrics["metrics_match"] == 1


def test_init_model_crosses_dimensions(
    networks, network_store, small_fourfold_dataset_path, capsys
):
    params = FAST_PARAMS["equivariant"] | networks.params | {"blocks": 2, "target": "all"}
    params["dataset"] = small_fourfold_dataset_path
    run = train_logged_run("equivariant", **params, init_model=networks.graph.run_id)
    initial_ids = load_model(networks.graph.model_uri).bundle.training_ids.matrix_ids
    assert run.params["init_model"] == networks.graph.model_uri
    assert np.isin(initial_ids, load_model(run.model_uri).bundle.training_ids.matrix_ids).all()


def test_init_model_that_saw_test_rows_is_refused(networks, network_store):
    params = FAST_PARAMS["equivariant"] | networks.params | {"split_seed": 1}
    with pytest.raises(
        UserError, match=r"trained on \d+ of this run's \d+ validation and test rows"
    ):
        cicy_mlflow.train("equivariant", **params, init_model=networks.graph.model_uri)


@pytest.fixture(scope="module")
def explanation(networks, tmp_path_factory):
    with create_template_store(networks.store_path, tmp_path_factory):
        return read_logged_run(cicy_mlflow.explain_model(networks.graph.run_id).run_id)


def test_explanation_figure_file_names(explanation):
    names = (
        "shuffling",
        "importances",
        "projection",
        "attributions_mistakes",
        "attributions_manifolds",
    )
    assert explanation.list_files("plots/*.png") == {f"{name}.png" for name in names}


def test_shuffling_does_not_affect_equivariant_network(explanation):
    assert explanation.read_table("shuffling")["changed"].tolist() == [0] * 4


def test_explanation_uses_validation_rows(explanation, networks):
    split = networks.graph.read_table("split")
    assert set(explanation.read_table("projection")["id"]) == set(
        split["id"][split["block"] == "val"]
    )


def test_layer_inside_subclass_is_projected(networks, network_store):
    result = cicy_mlflow.explain_model(networks.subclassed.run_id, trust_code=True, figures=False)
    assert read_logged_run(result.run_id).read_table("projection")["component 1"].std() > 0
