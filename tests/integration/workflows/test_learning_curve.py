"""Learning curves, from child runs and from the refits within one shallow run."""

from types import SimpleNamespace

import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import store
from tests.integration.logged_runs import read_logged_run
from tests.support.tracking import create_template_store
from tests.support.training import create_job


@pytest.fixture(scope="module")
def curve(empty_store_path, tmp_path_factory, small_dataset_path):
    """A curve of two fractions on two splits."""
    with create_template_store(empty_store_path, tmp_path_factory):
        run_id = cicy_mlflow.learning_curve(
            "linear", dataset=small_dataset_path, fractions="0.6,0.2", repeats=2, figures=False
        ).run_id
        client = store.get_client()
        return SimpleNamespace(
            run=read_logged_run(run_id),
            versions=client.search_model_versions(),
            history=client.get_metric_history(run_id, "curve_test_accuracy_h11"),
        )


def test_child_names_start_with_ascending_fractions(curve):
    actual = [child.name.partition(" small-")[0] for child in curve.run.children]
    assert actual == ["linear h11 20%"] * 2 + ["linear h11 60%"] * 2


def test_training_set_grows_with_fraction(curve):
    actual = curve.run.read_table("learning_curve")["training_rows"].tolist()
    assert actual == pytest.approx([60, 180], abs=5)


def test_children_are_not_registered(curve):
    assert list(curve.versions) == []


def test_metric_step_is_percentage(curve):
    assert [metric.step for metric in curve.history] == [20, 60]


def test_repeats_give_std(curve):
    assert curve.run.read_table("learning_curve")["test_std"].notna().tolist() == [True, True]


def test_disabled_figures_apply_to_parent_and_children(curve):
    runs = [curve.run, *curve.run.children]
    assert [run.list_files("plots") for run in runs] == [set()] * 5


def test_row_limit_scales_with_fraction(client, fast_params):
    result = cicy_mlflow.learning_curve("linear", **fast_params, fractions="0.4,0.8", max_rows=60)
    children = read_logged_run(result.run_id).children
    assert [child.metrics["train_rows"] for child in children] == [30, 60]


def test_train_fraction_is_refused(client, fast_params):
    with pytest.raises(UserError, match="does not take train_fraction; expected fractions"):
        cicy_mlflow.learning_curve("linear", **fast_params, train_fraction=0.5)


def test_shallow_curve_matches_fit_on_same_samples(linear_store, fast_params):
    point = linear_store.small_run.read_table("learning_curve").iloc[0]
    job = create_job("linear", **fast_params, max_rows=point["training_rows"])
    context = job.create_fit_context()
    result = job.algorithm.fit(context, job.hyperparameters)
    outputs = result.regressor.predict(context.val.inputs)
    expected = context.targets.outputs[0].compute_score(
        outputs, context.val.labels, result.offsets[0]
    )
    assert point["val"] == pytest.approx(expected)
