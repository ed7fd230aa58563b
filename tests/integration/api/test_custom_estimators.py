"""Any object with `fit` and `predict`, and any feature function."""

import threading
from types import SimpleNamespace

import mlflow
import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy.linalg import svdvals
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking.model_uri import load_model
from tests.integration.logged_runs import predict_records, read_logged_run, train_logged_run
from tests.support.cli import invoke_cicy
from tests.support.tracking import copy_store, create_template_store

BICUBIC = [[3], [3]]
TRACING_SOURCE = """
import os
import helper

class Tracer:
    def __setstate__(self, state):
        open(os.environ["TRACE_PATH"], "w").close()
        self.__dict__.update(state)

    def fit(self, x, y):
        self.shift = 0

    def predict(self, x):
        from nested import late

        return helper.count_rows(x) + late.SHIFT

model = Tracer()
features = "num_cp"
"""


class RowCounter:
    """Predicts h11 = m, and holds a lock if it is to be unpicklable."""

    def __init__(self, has_lock=False):
        self.lock = threading.Lock() if has_lock else None

    def fit(self, x, y):
        pass

    def predict(self, x):
        return x[:, 0]


@pytest.fixture(scope="module")
def models(empty_store_path, tmp_path_factory, fast_params):
    """The runs of several kinds of model by name, and a stack of them."""
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        path.with_name("idea.py").write_text(TRACING_SOURCE)
        path.with_name("helper.py").write_text("def count_rows(x):\n    return x[:, 0]\n")
        path.with_name("nested").mkdir()
        (path.parent / "nested" / "__init__.py").touch()
        (path.parent / "nested" / "late.py").write_text("SHIFT = 0\n")
        arguments = {
            "lgbm": (LGBMRegressor(n_estimators=5, verbosity=-1, n_jobs=1), {}),
            "tree": (DecisionTreeClassifier(max_depth=3), {"features": "num_cp"}),
            "spectrum": (Ridge(), {"features": lambda matrix: svdvals(matrix)}),
            "idea": (path.with_name("idea.py"), {}),
            "locked": (RowCounter(has_lock=True), {"features": "num_cp"}),
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TRACE_PATH", str(path.with_name("trace")))
            runs = {
                name: train_logged_run(model, name=name, **fast_params, **params)
                for name, (model, params) in arguments.items()
            }
        stack = train_logged_run("stacking", **fast_params, members="lgbm,tree", trust_code=True)
    return SimpleNamespace(store_path=path, stack=stack, **runs)


@pytest.fixture
def model_store(models, working_directory, monkeypatch):
    """A copy of the store. It yields the file that unpickling the model `idea` creates."""
    copy_store(models.store_path, working_directory)
    monkeypatch.setenv("TRACE_PATH", str(working_directory / "traced"))
    return working_directory / "traced"


def read_requirements(run):
    path = mlflow.pyfunc.get_model_dependencies(run.model_uri)
    with open(path) as file:
        return {line.partition("==")[0] for line in file}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("tree", "False"), ("lgbm", "True"), ("spectrum", "True"), ("stack", "True")],
)
def test_model_is_marked_if_it_has_code(models, name, expected):
    assert getattr(models, name).tags["cicy.has_code"] == expected


@pytest.mark.parametrize(
    ("name", "library"), [("lgbm", "lightgbm"), ("spectrum", "scipy"), ("stack", "lightgbm")]
)
def test_requirements_name_libraries(models, model_store, name, library):
    assert {library, "cloudpickle"} <= read_requirements(getattr(models, name))


def test_classifier_predicts_its_class(models, model_store, small_dataset_path):
    data = cicy_mlflow.load_split(small_dataset_path, features="num_cp")
    expected = (
        DecisionTreeClassifier(max_depth=3).fit(data.train.x, data.train.y).predict(data.test.x)
    )
    assert models.tree.read_table("test_predictions")["h11"].tolist() == expected.tolist()


def test_raw_model_is_fitted_estimator(models, model_store):
    assert mlflow.pyfunc.load_model(models.tree.model_uri).get_raw_model().max_depth == 3


def test_settings_are_parameters(models):
    assert (models.lgbm.params["n_estimators"], models.lgbm.params["num_leaves"]) == ("5", "31")


def test_local_modules_are_logged(models):
    assert models.idea.list_files("**/*.py") == {"idea.py", "helper.py", "__init__.py", "late.py"}


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "[[5]]", "--model", "{uri}"),
        ("evaluate", "{uri}"),
        ("explain", "{uri}"),
        ("rerun", "{run_id}"),
        ("stack", "--members", "{uri}", "--dataset", "{dataset}"),
        ("train", "dense", "--init-model", "{uri}", "--dataset", "{dataset}"),
    ],
)
def test_no_stored_code_runs_without_trust(models, model_store, small_dataset_path, arguments):
    values = {
        "uri": models.idea.model_uri,
        "run_id": models.idea.run_id,
        "dataset": small_dataset_path,
    }
    with pytest.raises(UserError, match="--trust-code"):
        invoke_cicy(*(argument.format(**values) for argument in arguments))
    assert not model_store.exists()


def test_stored_code_runs_with_trust(models, model_store):
    (record,) = predict_records(BICUBIC, models.idea.model_uri, "--trust-code")
    assert (record["h11"], model_store.exists()) == (2, True)


def test_features_of_varying_length_are_padded(models, model_store):
    (pipeline,) = load_model(models.spectrum.model_uri, trust_code=True).bundle.regressor.pipelines
    assert pipeline.features.custom.shape == (
        min(load_model(models.tree.model_uri).bundle.metadata.padded_shape),
    )


def test_unsavable_model_is_scored(models):
    metrics = models.locked.metrics
    assert metrics["test_accuracy_h11"] == metrics["test_baseline_h11_equals_m"]


def test_run_says_why_it_has_no_model(models, model_store):
    assert "cannot pickle '_thread.lock'" in models.locked.description
    with pytest.raises(UserError, match=r"has no model; your estimator cannot be pickled"):
        load_model(models.locked.run_id)


def test_unsavable_model_is_on_leaderboard(models, model_store):
    assert "locked" in invoke_cicy("leaderboard").stdout


def test_rerun_of_own_model_matches(models, model_store):
    result = cicy_mlflow.repeat_run(models.idea.run_id, trust_code=True)
    assert result.metrics["metrics_match"] == 1
    assert read_logged_run(result.run_id).params["code"]


def test_non_finite_outputs_are_refused(client, fast_params):
    model = RowCounter()
    model.predict = lambda x: np.full(len(x), np.nan)
    with pytest.raises(UserError, match="NaN or infinite"):
        cicy_mlflow.train(model, **fast_params)
