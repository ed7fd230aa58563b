"""Training a user's own estimators, feature functions and labels with `cicy_mlflow.train`."""

import json
import math
from types import SimpleNamespace

import mlflow
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking.model_uri import load_model
from tests.integration.logged_runs import predict_records, train_logged_run
from tests.support.matrices import write_records
from tests.support.tracking import copy_store, create_template_store

BICUBIC = [[3], [3]]
EXPONENT = 2
MODEL_SOURCE = "from sklearn.linear_model import Ridge\n\nmodel = Ridge()\n"
SEARCH_SPACE = {
    "kneighborsregressor__n_neighbors": (1, 9),
    "kneighborsregressor__weights": ["uniform", "distance"],
}


def sum_powers(matrix):
    return (matrix**EXPONENT).sum()


def compute_size_features(matrix):
    """Uses a module, a helper and a constant, which must all be saved with the model."""
    return [*matrix.shape, math.log(sum_powers(matrix)), np.linalg.matrix_rank(matrix)]


def create_pipeline():
    return make_pipeline(StandardScaler(), KNeighborsRegressor())


@pytest.fixture(scope="module")
def search(empty_store_path, tmp_path_factory, fast_params):
    """A search over a pipeline, started inside a run of the user's."""
    params = fast_params | {"features": "pca", "n_iter": 3, "folds": 2}
    with create_template_store(empty_store_path, tmp_path_factory), mlflow.start_run() as parent:
        run = train_logged_run(create_pipeline(), name="scaled", space=SEARCH_SPACE, **params)
        active_id = mlflow.active_run().info.run_id
    return SimpleNamespace(run=run, parent_id=parent.info.run_id, active_id=active_id)


@pytest.fixture(scope="module")
def file_model(empty_store_path, tmp_path_factory, fast_params):
    """The run of a model file, and the members of a stack that names it."""
    with create_template_store(empty_store_path, tmp_path_factory) as store_path:
        path = store_path.with_name("my idea.py")
        path.write_text(MODEL_SOURCE)
        run = train_logged_run(path, **fast_params)
        stack = train_logged_run("stacking", **fast_params, members=["my_idea", "linear"])
        return SimpleNamespace(run=run, members=load_model(stack.model_uri).bundle.members)


@pytest.fixture(scope="module")
def feature_model(empty_store_path, tmp_path_factory, fast_params):
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        run = train_logged_run(Ridge(), name="sizes", features=compute_size_features, **fast_params)
    return SimpleNamespace(store_path=path, uri=run.model_uri)


@pytest.fixture(scope="module")
def column_models(empty_store_path, tmp_path_factory, threefold_matrices, fast_params):
    """The run and a prediction for a binary, a real and an integer column, by target name."""
    records = (
        {
            "matrix": matrix,
            "Is Wide": "yes" if len(matrix[0]) > 5 else "No",
            "size": len(matrix) / 3,
            "eqs": len(matrix[0]),
        }
        for matrix in threefold_matrices[:2000:5]
    )
    dataset = write_records(tmp_path_factory.mktemp("data") / "labelled.jsonl", records)
    params = fast_params | {"dataset": dataset, "features": compute_size_features}
    models = {}
    with create_template_store(empty_store_path, tmp_path_factory):
        for name, column in {"is_wide": "Is Wide", "size": "size", "eqs": "eqs"}.items():
            params |= {"target": column, "figures": name == "is_wide"}
            run = train_logged_run(RandomForestRegressor(10), name="forest", **params)
            (record,) = predict_records(BICUBIC, run.model_uri, "--trust-code")
            models[name] = SimpleNamespace(run=run, record=record)
    return models


@pytest.fixture(scope="module")
def favourable_model(empty_store_path, tmp_path_factory, fast_params):
    with create_template_store(empty_store_path, tmp_path_factory):
        run = train_logged_run(
            "gradient_boosting", **fast_params, target="favourable", n_estimators=5
        )
        records = predict_records([[[5]], [[5], [1]]], run.model_uri)
    return SimpleNamespace(run=run, records=records)


def test_run_is_child_of_active_run(search):
    assert search.run.tags["mlflow.parentRunId"] == search.parent_id


def test_active_run_stays_active(search):
    assert search.active_id == search.parent_id


def test_load_split_reproduces_logged_accuracy(search, small_dataset_path):
    params = search.run.params
    data = cicy_mlflow.load_split(small_dataset_path, target="h11", features="pca")
    best_params = {
        name: type(values[0])(params[f"resolved.{name}"]) for name, values in SEARCH_SPACE.items()
    }
    pipeline = create_pipeline().set_params(**best_params).fit(data.train.x, data.train.y)
    outputs = pipeline.predict(data.test.x).astype(np.float32).astype(float)
    predictions = np.floor(outputs + float(params["resolved.rounding"]))
    assert (predictions == data.test.y).mean() == search.run.metrics["test_accuracy_h11"]


def test_model_file_is_logged(file_model):
    assert (file_model.run.artifact_directory / "my idea.py").read_text() == MODEL_SOURCE


def test_model_file_is_stack_member(file_model):
    assert [member.metadata.algorithm for member in file_model.members] == ["my_idea", "linear"]


def test_error_in_model_file_names_line(tmp_path):
    (tmp_path / "broken.py").write_text("\nmodel = missing\n")
    with pytest.raises(UserError, match=r"broken.py, line 2: NameError"):
        cicy_mlflow.train(tmp_path / "broken.py")


def test_feature_code_requires_trust(feature_model, working_directory):
    copy_store(feature_model.store_path, working_directory)
    with pytest.raises(UserError, match="--trust-code"):
        predict_records(BICUBIC, feature_model.uri)


def test_trusted_feature_code_is_run(feature_model, working_directory, small_dataset_path):
    copy_store(feature_model.store_path, working_directory)
    train = cicy_mlflow.load_split(small_dataset_path, features=compute_size_features).train
    (expected,) = Ridge().fit(train.x, train.y).predict([compute_size_features(np.array(BICUBIC))])
    (record,) = predict_records(BICUBIC, feature_model.uri, "--trust-code")
    assert record["h11_raw"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("target", "measure"),
    [
        ("is_wide", "precision"),
        ("is_wide", "recall"),
        ("is_wide", "mcc"),
        ("size", "r2"),
        ("eqs", "accuracy"),
    ],
)
def test_column_that_features_determine_is_learned(column_models, target, measure):
    assert column_models[target].run.metrics[f"test_{measure}_{target}"] > 0.95


@pytest.mark.parametrize(("target", "expected"), [("is_wide", bool), ("size", float), ("eqs", int)])
def test_prediction_has_type_of_column(column_models, target, expected):
    assert type(column_models[target].record[target]) is expected


@pytest.mark.parametrize("target", ["is_wide", "size", "eqs"])
def test_column_model_predicts_no_hodge_number(column_models, target):
    assert "h11" not in column_models[target].record


def test_real_column_has_rmse(column_models):
    assert "test_rmse_size" in column_models["size"].run.metrics


def test_binary_column_has_majority_baseline(column_models):
    run = column_models["is_wide"].run
    label_fractions = run.read_table("test_predictions")["is_wide_exact"].value_counts(True)
    assert run.metrics["test_baseline_majority"] == pytest.approx(label_fractions.max())


def test_binary_column_figure_file_names(column_models):
    expected = {"breakdown.png", "confusion.png", "importances.png"}
    assert column_models["is_wide"].run.list_files("plots/*.png") == expected


def test_favourable_label_belongs_to_unreduced_matrix(favourable_model):
    assert [record["favourable_exact"] for record in favourable_model.records] == [True, False]


def test_unreduced_matrix_is_outside_domain_of_favourable_model(favourable_model):
    assert favourable_model.records[1]["in_domain"] is False


def test_favourable_is_scored_as_binary(favourable_model):
    assert "test_mcc_favourable" in favourable_model.run.metrics


def test_contradictory_hodge_labels_are_refused(client, threefold_matrices, tmp_path):
    records = ({"matrix": matrix, "h11": 77} for matrix in threefold_matrices[:100])
    with pytest.raises(UserError, match=r"100 of its 100 h11 labels.*rename the column"):
        cicy_mlflow.train("linear", dataset=write_records(tmp_path / "labels.jsonl", records))


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (3, {}, "an object with fit and predict"),
        (Ridge(), {"name": "svr"}, "built-in algorithm"),
        (Ridge(), {"space": {"beta": (0, 1)}}, "names 'beta'"),
        (Ridge(), {"features": lambda matrix: [json.dumps(matrix)]}, "your features failed on"),
        (Ridge(), {"train_filter": "__import__('os')"}, "train_filter must be comparisons"),
    ],
)
def test_unusable_model_is_refused_before_training(
    client, small_dataset_path, capsys, model, params, message
):
    with pytest.raises(UserError, match=message):
        cicy_mlflow.train(model, dataset=small_dataset_path, **params)
    assert "Learned" not in capsys.readouterr().err
