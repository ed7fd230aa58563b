"""Fitting and saving users' networks, classifiers, features, augmentation and initial weights."""

from dataclasses import replace

import numpy as np
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.neural.backend import keras, tf
from cicy_mlflow.training.neural.trainer import Trainer
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from tests.support.training import FAST_PARAMS, create_job, run_eagerly
from tests.unit.training.helpers import build_linear_network, fit_job, train_bundle

SCALE = 0.5


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)

    def call(self, x):
        return self.dense(tf.reduce_sum(x, axis=1))


def build_softmax(shape, outputs):
    layers = [keras.layers.Flatten(), keras.layers.Dense(outputs, "softmax")]
    return keras.Sequential([keras.Input(shape), *layers])


def build_wide_softmax(shape, outputs):
    return build_softmax(shape, 40)


def build_lambda(shape=None, outputs=1):
    layers = [
        keras.layers.Lambda(lambda x: SCALE * keras.ops.sum(x, 1)),
        keras.layers.Dense(outputs),
    ]
    return keras.Sequential(layers)


def build_with_width(shape, outputs, width=1):
    layers = [keras.layers.Flatten(), keras.layers.Dense(width), keras.layers.Dense(outputs)]
    return keras.Sequential(layers)


def count_rows(matrix):
    return [len(matrix), 1]


@pytest.fixture(autouse=True)
def eager_mode():
    with run_eagerly():
        yield


@pytest.fixture
def create_small_job(small_dataset_path):
    def create_network_job(model, features=None, space=None, **params):
        fast_params = FAST_PARAMS.get(model, {}) if isinstance(model, str) else {}
        params = (
            fast_params | {"dataset": small_dataset_path, "epochs": 1, "batch_size": 128} | params
        )
        return create_job(resolve_algorithm(model, None, space, features), **params)

    return create_network_job


@pytest.mark.parametrize(
    ("create_model", "params", "has_code"),
    [
        (lambda: build_softmax, {}, False),
        (lambda: build_wide_softmax, {}, False),
        (lambda: keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)]), {}, False),
        (lambda: build_lambda, {}, True),
        (build_lambda, {}, True),
        (Subclassed, {}, True),
        (lambda: build_linear_network, {"features": lambda matrix: matrix @ matrix.T}, True),
        (lambda: "dense", {"features": "engineered", "objective": "classification"}, False),
        (lambda: "equivariant", {"features": count_rows, "target": "both"}, True),
        (
            lambda: "inception",
            {"features": "pca", "objective": "classification", "target": "both"},
            False,
        ),
    ],
)
def test_saved_network_predicts_the_same(
    create_small_job, tmp_path, create_model, params, has_code
):
    job = create_small_job(create_model(), **params)
    bundle = train_bundle(job)
    bundle.save(tmp_path / "bundle")
    loaded = ModelBundle.load(tmp_path / "bundle", trust_code=has_code)
    batch = job.split_dataset.dataset.batch[:20]
    assert loaded.has_code() is has_code
    assert loaded.predict_raw(batch) == pytest.approx(bundle.predict_raw(batch), abs=1e-5)


def test_softmax_selects_classification(create_small_job):
    result = fit_job(create_small_job(build_softmax))
    assert result.hyperparameters.params[0].objective == "classification"


def test_classifier_learns_class_that_features_determine(create_small_job):
    def encode_row_count(matrix):
        return np.arange(6) == len(matrix)

    job = create_small_job(build_softmax, encode_row_count, epochs=8, learning_rate=0.3)
    context = job.create_fit_context()
    outputs = np.rint(fit_job(job, context).regressor.predict(context.val.inputs))
    assert (outputs[:, 0] == context.val.inputs.batch.row_counts).mean() > 0.9


def test_model_instance_is_not_changed(create_small_job):
    job = create_small_job(build_linear_network)
    model = build_linear_network(job.split_dataset.dataset.padded_shape, 1)
    expected = model.get_weights()[0]
    fit_job(create_small_job(model))
    assert np.array_equal(model.get_weights()[0], expected)


def test_space_searches_only_keyword_arguments(create_small_job):
    job = create_small_job(build_with_width, space={"width": [1, 2]}, n_iter=2)
    assert "learning_rate" not in (trials := fit_job(job).tables["trials"])
    assert len(trials["width"]) == 2


def test_wrong_output_width_is_explained(create_small_job):
    with pytest.raises(UserError, match=r"must be \(batch, 1\), not \(None, 7\)"):
        fit_job(create_small_job(lambda shape, outputs: build_linear_network(shape, 7)))


def test_augmentation_changes_weights_reproducibly(create_small_job):
    jobs = [
        create_small_job(build_linear_network, augment=a) for a in ("permute", "permute", "none")
    ]
    first, same, plain = (fit_job(job).regressor.model.get_weights()[0] for job in jobs)
    assert np.array_equal(first, same)
    assert not np.allclose(first, plain)


@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [("inception", {}), ("equivariant", {"blocks": 2}), ("dense", {"train_fraction": 0.5})],
)
def test_training_starts_at_initial_model(create_small_job, algorithm, changes):
    bundle = train_bundle(create_small_job(algorithm))
    job = create_small_job(algorithm, seed=1, **changes)
    context = replace(job.create_fit_context(), initial_model=bundle)
    (params,) = job.hyperparameters.params
    regressor = job.algorithm.create_regressor(context, params)
    Trainer(regressor, context, params)  # it folds any shared weights
    expected = bundle.regressor.predict(context.val.inputs)
    assert regressor.predict(context.val.inputs) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "changes", "message"),
    [("dense", {"units": 9}, "has the shapes"), ("equivariant", {}, "takes the inputs matrix")],
)
def test_initial_model_of_other_architecture_is_refused(
    create_small_job, algorithm, changes, message
):
    bundle = train_bundle(create_small_job("dense"))
    job = create_small_job(algorithm, **changes)
    with pytest.raises(UserError, match=message):
        fit_job(job, replace(job.create_fit_context(), initial_model=bundle))


@pytest.mark.parametrize("activation", ["relu", "softplus", "sigmoid", "tanh"])
def test_bounded_output_can_reach_least_label(create_small_job, activation):
    def build(shape, outputs):
        x = keras.Input(shape)
        units = keras.layers.Dense(outputs, name="last")(keras.layers.Flatten()(x))
        return keras.Model(x, keras.layers.Activation(activation)(units))

    job = create_small_job(build)
    context = job.create_fit_context()
    regressor = job.algorithm.create_regressor(context, job.hyperparameters.params[0])
    regressor.model.weights[-1].assign([-100])
    assert regressor.predict(context.val.inputs).max() <= context.train.labels.min() + 1e-3


def test_network_may_have_head_for_each_target(create_small_job):
    def build(shape, outputs):
        x = keras.Input(shape)
        flat = keras.layers.Flatten()(x)
        return keras.Model(x, [keras.layers.Dense(1)(flat) for _ in range(outputs)])

    assert fit_job(create_small_job(build, target="both")).regressor.model.output_shape == (None, 2)
