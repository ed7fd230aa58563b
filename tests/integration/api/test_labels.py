"""Labels with blanks, categories and several targets."""

from types import SimpleNamespace

import pytest
from sklearn.tree import DecisionTreeClassifier

import cicy_mlflow
from cicy_mlflow.workflows.analysis.compare import compare_runs
from tests.integration.logged_runs import predict_records, read_logged_run, train_logged_run
from tests.support.cli import invoke_cicy
from tests.support.matrices import write_records
from tests.support.tracking import copy_store, create_template_store, get_only_run
from tests.support.training import run_eagerly

SIZE_NAMES = {1: "1", 2: "1", 3: "1", 4: "=four", 5: "<b>five</b>", 6: "$six$"}


def create_record(index, matrix):
    return {
        "id": f"<i>{index}</i>",
        "matrix": matrix,
        "Size": SIZE_NAMES[len(matrix)] if index % 10 else None,
        "volume": len(matrix) / 3,
        "is_odd": len(matrix) % 2 == 1,
    }


@pytest.fixture(scope="module")
def labelled_runs(empty_store_path, tmp_path_factory, threefold_matrices, fast_params):
    matrices = [matrix for matrix in threefold_matrices if len(matrix) <= 6][::10]
    records = list(map(create_record, range(len(matrices)), matrices, strict=True))
    dataset = write_records(tmp_path_factory.mktemp("data") / "labels.jsonl", records)
    params = fast_params | {"dataset": dataset, "features": "num_cp", "target": "size"}
    mixed = {"target": "size,volume,is_odd,h11", "figures": True, "n_estimators": 5}
    with create_template_store(empty_store_path, tmp_path_factory) as path, run_eagerly():
        return SimpleNamespace(
            store_path=path,
            records=records,
            dataset=dataset,
            forest=train_logged_run("random_forest", **params | mixed),
            tree=train_logged_run(DecisionTreeClassifier(), name="tree", **params),
            network=train_logged_run(
                "dense", dataset=dataset, target="size,volume", units=4, epochs=1
            ),
        )


@pytest.fixture
def labelled_client(labelled_runs, working_directory):
    return copy_store(labelled_runs.store_path, working_directory)


def test_blank_labels_are_left_out_and_counted(labelled_runs):
    blank_ids = {record["id"] for record in labelled_runs.records if record["Size"] is None}
    assert labelled_runs.tree.metrics["unlabelled_rows"] == len(blank_ids)
    assert blank_ids.isdisjoint(labelled_runs.tree.read_table("split")["id"])


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("tree", "test_accuracy_size"),
        ("forest", "test_accuracy_size"),
        ("forest", "test_r2_volume"),
        ("forest", "test_mcc_is_odd"),
    ],
)
def test_label_that_features_determine_is_learned(labelled_runs, name, metric):
    assert getattr(labelled_runs, name).metrics[metric] > 0.95


def test_each_target_is_predicted_with_its_type(labelled_runs, labelled_client):
    (record,) = predict_records([[2], [2], [2], [2]], labelled_runs.forest.model_uri)
    actual = [record[name] for name in ("size", "volume", "is_odd", "h11")]
    assert actual == ["=four", pytest.approx(4 / 3), False, 4]


def test_network_predicts_category(labelled_runs, labelled_client):
    (record,) = predict_records([[5]], labelled_runs.network.model_uri)
    assert record["size"] in SIZE_NAMES.values()


def test_mixed_targets_have_figures(labelled_runs):
    names = (
        "confusion_size",
        "confusion_is_odd",
        "breakdown",
        "residual_scatter",
        "residual_histogram",
    )
    assert labelled_runs.forest.list_files("plots/*.png") >= {f"{name}.png" for name in names}


def test_categories_are_compared(labelled_runs, labelled_client):
    (record,) = compare_runs([labelled_runs.tree.run_id, labelled_runs.network.run_id]).records
    assert record["second_accuracy"] == pytest.approx(
        labelled_runs.network.metrics["test_accuracy_size"], abs=1e-4
    )


def test_new_category_is_a_mistake_in_evaluation(
    labelled_runs, labelled_client, threefold_matrices, tmp_path
):
    matrices = [matrix for matrix in threefold_matrices if len(matrix) in (4, 5)][5::10]
    records = ({"matrix": m, "size": "=four" if len(m) == 4 else "other"} for m in matrices)
    dataset = write_records(tmp_path / "new.jsonl", records)
    result = cicy_mlflow.evaluate_model(labelled_runs.tree.run_id, dataset=dataset, figures=False)
    table = read_logged_run(result.run_id).read_table("test_predictions")
    assert result.metrics["test_accuracy_size"] == (table["size_exact"] != "other").mean() > 0


def test_filter_uses_column_of_file(labelled_runs):
    data = cicy_mlflow.load_split(
        labelled_runs.dataset, "size", test_filter="is_odd == yes and volume > 1"
    )
    assert set(data.test.y) == {SIZE_NAMES[5]}


def test_report_keeps_text_as_text(labelled_runs, labelled_client, tmp_path):
    invoke_cicy("report", "-o", tmp_path / "report.html", "--algorithm", "dense")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page and "<b>" not in page


def test_eda_takes_target(labelled_runs, client):
    invoke_cicy(
        "eda", "--dataset", labelled_runs.dataset, "--target", "size,volume", "--max-rows", 60
    )
    run = read_logged_run(get_only_run(client, "eda").info.run_id)
    assert {"size", "volume"} <= set(run.read_table("tables/importances_scalars"))
