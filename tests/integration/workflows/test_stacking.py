"""Models that build on registered models: stacks, and networks with side inputs."""

import re
import shutil
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.tracking.model_uri import load_model
from cicy_mlflow.training.base import DatasetProfile, FitContext, LabeledSamples
from tests.integration.logged_runs import list_leaderboard_records, train_logged_run
from tests.support.matrices import create_batch
from tests.support.tracking import copy_store, create_template_store
from tests.support.training import create_targets

QUINTIC = [[5]]


@pytest.fixture(scope="module")
def stacks(linear_store, tmp_path_factory, fast_params):
    """The store of linear models, with a stack for each protocol."""
    with create_template_store(linear_store.path, tmp_path_factory) as path:
        run = train_logged_run("stacking", **fast_params, members="linear,linear_svr")
        paper_run = train_logged_run("stacking", **fast_params, members="linear", protocol="paper")
    return SimpleNamespace(
        store_path=path,
        run=run,
        member_uris=run.params["resolved.members"].split(","),
        paper_run=paper_run,
    )


@pytest.fixture
def stack_client(stacks, working_directory):
    return copy_store(stacks.store_path, working_directory)


def test_registered_member_is_reused_and_missing_one_is_trained(stacks, linear_store):
    (child,) = stacks.run.children
    assert stacks.member_uris == [linear_store.small_run.model_uri, child.model_uri]


def test_description_gives_weights_and_gain(stacks):
    assert re.search(r"the stack is [\d.]+ x linear.* points", stacks.run.description)


def test_output_is_weighted_sum_of_members(stacks, stack_client):
    batch = create_batch([QUINTIC])
    outputs = [load_model(uri).bundle.predict_raw(batch).item() for uri in stacks.member_uris]
    expected = stacks.run.read_table("members")["weight_in_h11"] @ outputs
    actual = load_model(stacks.run.model_uri).bundle.predict_raw(batch).item()
    assert actual == pytest.approx(expected, abs=1e-4)


def test_stack_loads_after_member_is_deleted(stacks, stack_client, working_directory):
    expected = mlflow.pyfunc.load_model(stacks.run.model_uri).predict([QUINTIC])
    member_uri = stacks.member_uris[1]
    member_directory = mlflow.artifacts.download_artifacts(member_uri)
    assert member_directory.startswith(str(working_directory))  # the copy, not the template
    shutil.rmtree(member_directory)
    stack_client.delete_registered_model(member_uri.split("/")[1])
    actual = mlflow.pyfunc.load_model(stacks.run.model_uri).predict([QUINTIC])
    pd.testing.assert_frame_equal(actual, expected)


def test_member_for_other_split_is_trained_once(linear_client, fast_params):
    params = fast_params | {"members": "linear", "split_seed": 1}
    child_counts = [len(train_logged_run("stacking", **params).children) for _ in range(2)]
    assert child_counts == [1, 0]


def test_member_for_other_train_fraction_is_trained(linear_client, fast_params):
    run = train_logged_run("stacking", **fast_params, members="linear", train_fraction=0.3)
    assert [child.params["train_fraction"] for child in run.children] == ["0.3"]


def test_missing_seed_of_member_is_trained(small_run, fast_params):
    run = train_logged_run("stacking", **fast_params, members="all", seeds=2)
    (child,) = run.children
    assert run.params["resolved.members"].split(",") == [small_run.model_uri, child.model_uri]
    assert len(load_model(run.model_uri).bundle.members) == 2


def test_paper_protocol_counts_training_samples_of_member(stacks, stack_client):
    (member,) = load_model(stacks.paper_run.model_uri).bundle.members
    assert stacks.paper_run.metrics["member_train_rows"] == len(member.training_ids.matrix_ids)


@pytest.mark.parametrize(
    ("member", "params", "message"),
    [
        ("small", {"protocol": "paper"}, "fitted on .* of the meta-training"),
        ("paper_stack", {}, "fitted on .* of the meta-training"),
        ("small", {"train_fraction": 0.1}, "beyond train_fraction=0.1"),
        ("small", {"target": "h21"}, "target is h11, not h21"),
        ("small", {"split_seed": 1}, "the model's split is"),
        ("baseline", {}, "trained on the dataset original"),
    ],
)
def test_incompatible_member_is_refused(
    linear_store, stacks, stack_client, fast_params, member, params, message
):
    run_by_member = {
        "small": linear_store.small_run,
        "baseline": linear_store.baseline_run,
        "paper_stack": stacks.paper_run,
    }
    uri = run_by_member[member].model_uri
    with pytest.raises(UserError, match=f"{uri} is refused: .*{message}"):
        train_logged_run("stacking", **fast_params, **params, members=uri)


def test_row_limited_run_is_no_member_and_has_own_row(client, fast_params):
    limited_run = train_logged_run("linear", **fast_params, max_rows=12)
    (member_run,) = train_logged_run("stacking", **fast_params, members="linear").children
    actual = [
        (entry["run_id"], entry["train_fraction"], entry["max_rows"])
        for entry in list_leaderboard_records({"algorithm": "linear"})
    ]
    assert set(actual) == {(member_run.run_id, 0.8, None), (limited_run.run_id, 0.04, 12)}


def test_side_input_network_starts_from_member_outputs(small_run, small_dataset_path):
    run = train_logged_run(
        "inception_aux",
        dataset=small_dataset_path,
        members=small_run.model_uri,
        epochs=1,
        learning_rate=1e-7,
        side_units="4",
    )
    matrices = [QUINTIC, [[3], [3]]]
    expected = load_model(small_run.model_uri).bundle.predict_raw(create_batch(matrices))
    actual = mlflow.pyfunc.load_model(run.model_uri).predict(matrices)[["h11_raw"]].to_numpy()
    assert actual == pytest.approx(expected, abs=1e-2)


def test_weights_do_not_mix_targets():
    generator = np.random.default_rng(0)
    labels = np.column_stack([generator.integers(1, 10, 400), generator.integers(40, 50, 400)])
    # A small weight on h21 would cancel the negative bias of h11.
    member_outputs = labels - 0.4 + generator.normal(0, 0.1, (400, 2))
    inputs = ModelInputs(create_batch([QUINTIC] * 400), (1, 1), member_outputs)
    samples = LabeledSamples(np.arange(400).astype(str), inputs, labels)
    targets = create_targets("h11", "h21", name="both")
    context = FitContext(targets, samples, samples, 0, targets.columns, (0.5, 0.5))
    algorithm = load_algorithm("stacking")
    result = algorithm.fit(context, algorithm.resolve_hyperparameters(DatasetProfile(targets), {}))
    assert result.member_weights.tolist() == [[1, 0], [0, 1]]
