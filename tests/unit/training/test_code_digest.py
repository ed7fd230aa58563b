"""The digest of a user's code, and the settings of their model."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cicy_mlflow.models.pickling import create_pickle, load_pickle
from cicy_mlflow.training.code_digest import summarize_code
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from cicy_mlflow.workflows.train.fingerprint import compute_fingerprint
from cicy_mlflow.workflows.train.run_metadata import format_run_name, get_plain_params
from tests.support.training import create_job


def define_function(source, name="f"):
    namespace = {"__name__": "scratch"}
    exec(source, namespace)
    return namespace[name]


def create_closure(width):
    def build(shape, outputs):
        return width

    return build


def build_network(shape, outputs, width=32, epochs=1):
    return width


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def fit(self, x, y):
        pass

    def predict(self, x):
        return self.factor * x[:, 0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("def f(): return 1", "def f(): return 2"),
        ("K = 1\ndef f(): return K", "K = 2\ndef f(): return K"),
        ("def g(): return 1\ndef f(): return g()", "def g(): return 2\ndef f(): return g()"),
        ("def f(): return (1, 11)", "def f(): return (11, 1)"),
        tuple(
            f"from functools import cache\n@cache\ndef g(): return {i}\ndef f(): g()" for i in "12"
        ),
        ("class f:\n def m(self): return 1", "class f:\n def m(self): return 2"),
    ],
)
def test_changed_code_changes_digest(first, second):
    assert summarize_code(define_function(first)) != summarize_code(define_function(second))


def test_comments_and_line_numbers_do_not_change_digest():
    sources = ("def f(): return 1", "\n\n# note\ndef f():\n    return 1")
    assert len({summarize_code(define_function(source)).digest for source in sources}) == 1


def test_digest_survives_pickling():
    function = define_function("import math\nK = {'a': [1.5]}\ndef f(x=3): return math.sin(K)")
    copy = load_pickle(create_pickle(function, "f").content)
    assert summarize_code(copy).digest == summarize_code(function).digest


def test_array_contents_change_digest():
    assert summarize_code(np.zeros(3)).digest != summarize_code(np.ones(3)).digest


@pytest.mark.parametrize(
    ("model", "params", "expected"),
    [
        (Ridge(), {}, "mine h11"),
        (Ridge(alpha=3.0), {}, "mine h11 alpha=3.0"),
        (Ridge(), {"alpha": "3"}, "mine h11 alpha=3"),
        (make_pipeline(StandardScaler(), Ridge(2)), {}, "mine h11 ridge__alpha=2"),
        (KNeighborsRegressor(algorithm="brute"), {}, "mine h11 model__algorithm=brute"),
        (Scaled(2), {}, "mine h11 factor=2"),
        (create_closure(64), {}, "mine h11 width=64"),
        (partial(build_network, width=8), {}, "mine h11 width=8"),
        (build_network, {"width": 8, "model__epochs": 3}, "mine h11 width=8 model__epochs=3"),
    ],
)
def test_settings_are_in_run_name(model, params, expected):
    assert format_run_name(create_job(resolve_algorithm(model, "mine"), **params)) == expected


@pytest.mark.parametrize("create_model", [Ridge, Scaled, create_closure])
def test_settings_are_in_fingerprint(create_model):
    jobs = [create_job(resolve_algorithm(create_model(value), "mine")) for value in (2, 2, 3)]
    first, same, other = map(compute_fingerprint, jobs)
    assert first == same != other


def test_estimator_params_are_logged():
    params = get_plain_params(create_job(resolve_algorithm(BayesianRidge(tol=0.5))))
    assert (params["tol"], params["fit_intercept"]) == ("0.5", "true")


@pytest.mark.parametrize(("text", "expected"), [("None", None), ("auto", "auto"), ("1e-3", 0.001)])
def test_setting_takes_any_literal(text, expected):
    job = create_job(resolve_algorithm(Ridge(solver="svd")), solver=text)
    assert job.hyperparameters.params[0].solver == expected


def test_search_space_is_in_fingerprint():
    algorithms = [resolve_algorithm(Ridge(), space={"alpha": (1.0, high)}) for high in (2.0, 3.0)]
    assert len({compute_fingerprint(create_job(algorithm)) for algorithm in algorithms}) == 2
