from dataclasses import replace

import numpy as np
import pytest

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.training.base import DatasetProfile, FitContext, LabeledSamples
from tests.support.training import create_job, create_targets
from tests.unit.training.helpers import fit_in_process

TARGETS = create_targets("h11", "h21", name="both")


def fit_stack(context, **overrides):
    algorithm = load_algorithm("stacking")
    hyperparameters = algorithm.resolve_hyperparameters(DatasetProfile(TARGETS), overrides)
    return fit_in_process(algorithm, context, hyperparameters)


@pytest.fixture(scope="module")
def context(original_catalog):
    """The outputs of two base models, which are equally accurate for h11.

    For h21 the second is nearly always exact, but its rare large errors would shift a plain Lasso
    toward the first.
    """
    generator = np.random.default_rng(0)
    labels = generator.integers(1, 40, (600, 2))
    outputs = np.tile(labels, 2) + generator.normal(0, [0.5, 1, 0.5, 0.01], (600, 4))
    outputs[::20, 3] += 8
    inputs = ModelInputs(original_catalog.batch[:600], (12, 15), outputs)
    samples = LabeledSamples(np.arange(600).astype(str), inputs, labels)
    return FitContext(
        TARGETS,
        train=samples,
        val=samples,
        seed=0,
        member_columns=TARGETS.columns * 2,
        member_offsets=(0.5, 0.5, 0.5, 0.3),
    )


@pytest.fixture(scope="module")
def result(context):
    return fit_stack(context)


def test_equally_accurate_members_are_averaged(result):
    assert result.member_weights[[0, 2], 0] == pytest.approx([0.5, 0.5], abs=0.1)


def test_weights_shrink_toward_best_member(result):
    assert result.member_weights[:, 1] == pytest.approx([0, 0, 0, 1], abs=0.15)


def test_offset_is_taken_from_best_member(result):
    assert result.offsets[1] == 0.3


def test_output_is_weighted_sum_of_members(context, result):
    inputs = context.train.inputs
    expected = inputs.member_outputs @ result.member_weights
    assert result.regressor.predict(inputs) == pytest.approx(expected, abs=1e-3)


def test_out_of_fold_accuracy_matches_best_member(context, result):
    assert (
        TARGETS.outputs[0].compute_score(result.out_of_fold[:, 1], context.train.labels[:, 1], 0.3)
        > 0.94
    )


def test_anchor_is_a_member_for_every_target(context):
    weights = fit_stack(context, anchor=1, alpha=1e3).member_weights
    assert weights.tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]


def test_anchor_beyond_members_is_refused(context):
    with pytest.raises(UserError, match="anchor must be from 0 to 2"):
        fit_stack(context, anchor=3)


def test_paper_protocol_fits_plain_lasso(context):
    assert fit_stack(context, protocol="paper", n_iter=0).member_weights[3, 1] < 0.5


@pytest.mark.parametrize(("params", "expected"), [({}, 0.45), ({"train_fraction": 0.3}, 0.3)])
def test_paper_protocol_sets_default_train_fraction(params, expected):
    assert (
        create_job("stacking", protocol="paper", **params).split_config.train_fraction == expected
    )


def test_stack_does_not_trail_classifier(context):
    """The first member is exact or wrong by 2, and the second has a smaller mean error."""
    labels = context.train.labels
    generator = np.random.default_rng(0)
    classes = labels + 2 * (generator.random(labels.shape) < 0.3) * generator.choice(
        [-1, 1], labels.shape
    )
    outputs = np.hstack([classes, labels + generator.choice([-0.55, 0.55], labels.shape)])
    samples = context.train._replace(inputs=replace(context.train.inputs, member_outputs=outputs))
    result = fit_stack(replace(context, train=samples, val=samples))
    assert result.metrics["cv_accuracy_h11"] >= (classes == labels)[:, 0].mean()
