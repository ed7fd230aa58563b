"""The champion is the best intact version, and users' notes survive a new champion."""

import shutil

import pytest

import cicy_mlflow
from cicy_mlflow.tracking.model_uri import load_model, resolve_model_uri
from cicy_mlflow.workflows.analysis.leaderboard import build_leaderboard
from tests.integration.tracking.helpers import WORST_PARAMS, get_champion_uri, get_model_id
from tests.support.cli import invoke_cicy

pytestmark = pytest.mark.usefixtures("populated_client")


@pytest.fixture
def client(populated_client):
    return populated_client


def delete_run(client, result):
    client.delete_run(result.run_id)


def delete_version(client, result):
    client.delete_model_version(*result.model_uri.split("/")[1:])


def delete_files(client, result):
    shutil.rmtree(client.get_logged_model(get_model_id(client, result)).artifact_location)


def test_alias_points_to_best_version(client, versions):
    assert get_champion_uri(client, versions.name) == versions.best.model_uri


@pytest.mark.parametrize(
    ("template", "expected_number"),
    [("{}", 2), ("models:/{}@champion", 2), ("models:/{}/latest", 3), ("{}/1", 1)],
)
def test_reference_resolves_to_version(versions, template, expected_number):
    actual = resolve_model_uri(template.format(versions.name))
    assert actual == f"models:/{versions.name}/{expected_number}"


@pytest.mark.parametrize("delete", [delete_run, delete_version, delete_files])
def test_next_best_version_loads_after_deletion(client, versions, delete):
    delete(client, versions.best)
    assert load_model(f"models:/{versions.name}@champion").uri == versions.medium.model_uri


def test_training_moves_alias_to_best_intact_version(client, versions, fast_params):
    delete_run(client, versions.best)
    delete_files(client, versions.medium)
    cicy_mlflow.train("linear", **fast_params, **WORST_PARAMS)  # it ties with the older version
    assert get_champion_uri(client, versions.name) == versions.worst.model_uri


def test_loading_champion_writes_nothing(client, versions, working_directory):
    delete_run(client, versions.best)
    expected = (working_directory / "mlflow.db").read_bytes()
    load_model(versions.name)
    assert (working_directory / "mlflow.db").read_bytes() == expected


def test_model_note_survives_new_champion(client, versions, fast_params):
    name = versions.name
    description = client.get_registered_model(name).description
    client.update_registered_model(name, f"Used in our paper.\n{description}\nAsk Ada.")
    delete_run(client, versions.best)
    cicy_mlflow.train("linear", **fast_params, **WORST_PARAMS)
    expected = f"Used in our paper.\nAsk Ada.\n\n{description}"
    assert client.get_registered_model(name).description == expected


def test_only_versions_have_scores(client, versions):
    assert "Learned h11: " in client.get_model_version(versions.name, "2").description
    assert "Learned h11: " not in client.get_registered_model(versions.name).description


def test_copied_page_of_deleted_champion_is_replaced(client, versions, fast_params):
    """Earlier releases copied the champion's description, with its scores."""
    name = versions.name
    expected = client.get_registered_model(name).description
    copied = client.get_model_version(name, "2").description.replace(
        f"{name}/2", f"{name}@champion"
    )
    client.update_registered_model(name, f"Ask Ada.\n\n{copied}")
    client.delete_model_version(name, "2")
    cicy_mlflow.train("linear", **fast_params, **WORST_PARAMS)
    assert client.get_registered_model(name).description == f"Ask Ada.\n\n{expected}"


def test_current_split_replaces_champion_of_release_0_2(client, versions, fast_params):
    for number in ("1", "2", "3"):
        client.set_model_version_tag(versions.name, number, "split", "manifold 0 keep")
    assert resolve_model_uri(versions.name) == versions.best.model_uri
    result = cicy_mlflow.train("linear", **fast_params, **WORST_PARAMS)
    assert get_champion_uri(client, versions.name) == result.model_uri


def test_stack_retrains_champion_of_release_0_1(client, versions, fast_params):
    for result in (versions.medium, versions.best, versions.worst):
        delete_run(client, result)
    old_result = cicy_mlflow.train("linear", **fast_params, split="random")
    # Release 0.1 wrote no `split` tag, and its default split was random.
    client.delete_model_version_tag(versions.name, "4", "split")
    client.set_model_version_tag(versions.name, "4", "default_split", "True")
    client.set_model_version_tag(versions.name, "4", "val_accuracy", "1.0")
    assert resolve_model_uri(versions.name) == old_result.model_uri
    stack = cicy_mlflow.train("stacking", **fast_params, members="linear")
    expected_uri = f"models:/{versions.name}/5"
    assert client.get_run(stack.run_id).data.params["resolved.members"] == expected_uri
    assert resolve_model_uri(versions.name) == expected_uri


def test_run_of_release_0_2_is_ranked_separately(client, versions):
    data = client.get_run(versions.best.run_id).data
    tags = {name: value for name, value in data.tags.items() if name != "cicy.test_digest"}
    old_run_id = client.create_run("0", tags=tags | {"mlflow.runName": "old"}).info.run_id
    for name in data.params.keys() - {"resolved.groups"}:
        client.log_param(old_run_id, name, data.params[name])
    client.log_metric(old_run_id, "val_accuracy_h11", 1)
    client.set_terminated(old_run_id)
    result = invoke_cicy("leaderboard", "--split=manifold", "--columns=split", "--format=csv")
    assert list(dict.fromkeys(result.stdout.split())) == ["split", "manifold", "manifold-0.2"]


def test_digest_of_old_run_is_computed_from_its_predictions(client, versions):
    client.delete_tag(versions.best.run_id, "cicy.test_digest")
    assert len(build_leaderboard()) == 1
