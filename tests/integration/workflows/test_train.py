"""What a training run logs, and how it fails."""

import json
from types import SimpleNamespace

import pandas as pd
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import store
from tests.integration.logged_runs import (
    list_leaderboard_records,
    predict_records,
    read_logged_run,
    train_logged_run,
)
from tests.support.cli import invoke_cicy
from tests.support.matrices import write_records
from tests.support.tracking import create_template_store, get_only_run
from tests.support.training import create_job

EQUIVALENT_MATRICES = [[[4, 1], [0, 2]], [[4, 1, 1], [0, 1, 1]]]


@pytest.fixture(scope="module")
def named(empty_store_path, tmp_path_factory, threefold_matrices, fast_params):
    """A named run on a file whose ids look like formulas, and its records in the registry."""
    records = (
        {"name": f"=m{index}", "matrix": matrix}
        for index, matrix in enumerate(threefold_matrices[:200])
    )
    dataset = write_records(tmp_path_factory.mktemp("data") / "named.jsonl", records)
    params = fast_params | {"dataset": dataset, "target": "h21", "run_name": "my try"}
    with create_template_store(empty_store_path, tmp_path_factory):
        run = train_logged_run("linear", **params)
        client = store.get_client()
        _, model_name, version = run.model_uri.split("/")
        (model_output,) = client.get_run(run.run_id).outputs.model_outputs
        return SimpleNamespace(
            dataset=dataset,
            run=run,
            model_name=model_name,
            version=client.get_model_version(model_name, version),
            logged_model=client.get_logged_model(model_output.model_id),
            registered_model=client.get_registered_model(model_name),
        )


@pytest.fixture(scope="module")
def repeats(empty_store_path, tmp_path_factory, fast_params):
    """A run with repeats, whose parameter names are not in lower case, and its leaderboard."""
    with create_template_store(empty_store_path, tmp_path_factory):
        result = cicy_mlflow.train("linear", **fast_params, Repeats=2, Split_Seed=4)
        return SimpleNamespace(
            result=result,
            run=read_logged_run(result.run_id),
            leaderboard=list_leaderboard_records(),
            latex=invoke_cicy("leaderboard", "--algorithm", "linear", "--format", "latex").stdout,
        )


def test_run_name_is_kept(named):
    assert named.run.name == "my try"


def test_run_description_has_interval(named):
    assert "(95% interval" in named.run.description


def test_version_description_has_uri(named):
    assert named.run.model_uri in named.version.description


def test_logged_model_has_registered_name(named):
    assert named.logged_model.name == named.model_name


def test_logged_model_links_to_version(named):
    versions = json.loads(named.logged_model.tags["mlflow.modelVersions"])
    assert versions == [{"name": named.model_name, "version": 1}]


def test_logged_model_metrics_link_to_dataset(named):
    dataset_names = {metric.dataset_name for metric in named.logged_model.metrics}
    assert named.run.tags["cicy.dataset"] in dataset_names


@pytest.mark.parametrize("template", ["configuration matrix", "`seen`", "{name}@champion"])
def test_registered_model_description(named, template):
    assert template.format(name=named.model_name) in named.registered_model.description


def test_disabled_figures_are_not_drawn(named):
    assert "plots" not in named.run.list_files()


def test_disabled_figures_keep_their_tables(named):
    assert named.run.list_files("*.csv") == {
        "breakdown.csv",
        "importances.csv",
        "mistakes.csv",
        "split.csv",
        "test_predictions.csv",
    }


def test_dataset_keeps_ids_of_file(named):
    assert cicy_mlflow.load_dataset(named.dataset)["id"][7] == "=m7"


def test_tables_have_escaped_ids_of_file(named):
    assert set(named.run.read_table("split")["id"]) == {f"'=m{index}" for index in range(200)}


def test_predictions_cover_test_partition(named):
    expected = set(named.run.read_table("split").query("block == 'test'")["id"])
    assert set(named.run.read_table("test_predictions")["id"]) == expected


def test_mistakes_start_with_learned_and_exact_values(named):
    assert list(named.run.read_table("mistakes"))[:2] == ["h21_learned", "h21_exact"]


def test_mistakes_are_all_disagreements(named):
    expected = set(named.run.read_table("test_predictions").query("not agrees")["id"])
    assert set(named.run.read_table("mistakes")["id"]) == expected


def test_mistakes_are_sorted_by_error(named):
    mistakes = named.run.read_table("mistakes")
    errors = (mistakes["h21_raw"] - mistakes["h21_exact"]).abs()
    assert len(errors) > 2
    assert errors.is_monotonic_decreasing


def test_mistakes_have_ids_of_user_catalog(client, tmp_path, threefold_matrices, fast_params):
    records = (
        {"Num": 100 + index, "Conf": matrix}
        for index, matrix in enumerate(threefold_matrices[:200])
    )
    invoke_cicy("data", "add", "Oxford", write_records(tmp_path / "list.jsonl", records))
    run = train_logged_run("linear", **fast_params | {"dataset": "oxford", "target": "h21"})
    mistakes = run.read_table("mistakes", dtype=str)
    assert not mistakes.empty
    assert mistakes["oxford"].tolist() == mistakes["id"].tolist()


def test_repeats_use_consecutive_split_seeds(repeats):
    assert [child.params["resolved.split_seed"] for child in repeats.run.children] == ["4", "5"]


def test_repeats_log_split_seed_of_child(repeats):
    assert [child.params["split_seed"] for child in repeats.run.children] == ["4", "5"]


@pytest.mark.parametrize("statistic", ["mean", "std"])
def test_repeats_summarize_children(repeats, statistic):
    scores = pd.Series([child.metrics["test_accuracy_h11"] for child in repeats.run.children])
    actual = repeats.result.metrics[f"test_accuracy_h11_{statistic}"]
    assert actual == pytest.approx(scores.agg(statistic))


def test_leaderboard_lists_parent_of_repeats(repeats):
    actual = [
        (entry["run_id"], entry["split_seeds"], entry["features"]) for entry in repeats.leaderboard
    ]
    assert actual == [(repeats.run.run_id, "4-5", "num_cp")]


def test_latex_leaderboard_shows_std_of_repeats(repeats):
    (entry,) = repeats.leaderboard
    expected = f"{100 * entry['test_h11']:.2f} $\\pm$ {100 * entry['test_h11_sd']:.2f}"
    assert expected in repeats.latex


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"target": "h12"}, "target must be one of h11, h21, both"),
        ({"target": "h31"}, "threefolds, which have no h31"),
        ({"epochs": "3"}, "no parameter 'epochs'.* features, n_iter"),
        ({"train_fraction": "nan"}, "train_fraction must be a number from"),
        ({"n_iter": "1.5"}, "n_iter must be a whole number"),
        ({"dataset": "orignal"}, "fourfolds or a file, but /.*orignal does not exist"),
        ({"order": "given"}, "order=given is for files"),
        ({"split": "extrapolate", "threshold": 30}, "0 test rows"),
    ],
)
def test_invalid_parameter_fails_run(client, params, message):
    with pytest.raises(UserError, match=message):
        cicy_mlflow.train("linear", **params)
    assert get_only_run(client, "train").info.status == "FAILED"


def test_description_reports_baseline_fallback(client):
    run = train_logged_run("linear", n_iter=0, curve="false", train_fraction=0.03, split_seed=1)
    assert "The fit trailed the trivial guess" in run.description


def test_seen_covers_group_of_training_matrix(client, tmp_path, threefold_matrices, fast_params):
    pair_path = write_records(tmp_path / "pair.jsonl", EQUIVALENT_MATRICES)
    assert cicy_mlflow.load_dataset(pair_path)["manifold"].nunique() == 2
    matrices = [EQUIVALENT_MATRICES[0], *threefold_matrices[100:300]]
    dataset = write_records(tmp_path / "dataset.jsonl", ({"matrix": m} for m in matrices))
    split_seed = next(
        seed
        for seed in range(9)
        if 0 in create_job("linear", dataset=dataset, split_seed=seed).fit_indices
    )
    run = train_logged_run("linear", **fast_params | {"dataset": dataset, "split_seed": split_seed})
    assert [record["seen"] for record in predict_records(pair_path, run.model_uri)] == [True, True]
