"""The report of the exploratory analysis."""

from types import SimpleNamespace

import pandas as pd
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import store
from cicy_mlflow.workflows.analysis import eda
from tests.integration.logged_runs import read_logged_run
from tests.support.cli import invoke_cicy
from tests.support.matrices import write_records
from tests.support.tracking import create_template_store, get_only_run

SECTIONS = {
    "label_histograms",
    "label_boxes",
    "against_spaces",
    "correlations",
    "retained_variance",
    "clusters",
    "importances_scalars",
    "importances_vectors",
    "importances_clusters",
}


def save_thumbnail(figure, stem):
    """Render `figure` once, without the layout and the PDF, which take most of the time."""
    stem.parent.mkdir(exist_ok=True)
    figure.set_layout_engine("none")
    figure.savefig(f"{stem}.png", dpi=20)


@pytest.fixture(scope="module", params=["two_datasets", "fourfolds"])
def report(
    request, empty_store_path, tmp_path_factory, small_dataset_path, small_fourfold_dataset_path
):
    if request.param == "two_datasets":
        arguments = ["--dataset", small_dataset_path, "--beside", "favourable"]
        expected_sections = SECTIONS | {"against_spaces_beside"}
    else:
        arguments = ["--dataset", small_fourfold_dataset_path]
        expected_sections = SECTIONS
    with (
        create_template_store(empty_store_path, tmp_path_factory),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(eda, "save_figure", save_thumbnail)
        invoke_cicy("eda", *arguments, "--max-rows", 200)
        run = read_logged_run(get_only_run(store.get_client(), "eda").info.run_id)
    return SimpleNamespace(run=run, expected_sections=expected_sections)


def test_report_embeds_every_figure(report):
    html = (report.run.artifact_directory / "report.html").read_text(encoding="utf-8")
    assert html.count('src="data:image/png') == len(report.expected_sections)


@pytest.mark.parametrize(("directory", "extension"), [("plots", "png"), ("tables", "csv")])
def test_file_names(report, directory, extension):
    expected = {f"{section}.{extension}" for section in report.expected_sections}
    assert report.run.list_files(f"{directory}/*.{extension}") == expected


def test_importances_of_each_forest_sum_to_one(report):
    paths = report.run.artifact_directory.glob("tables/importances_*.csv")
    totals = pd.concat(map(pd.read_csv, paths)).groupby("forest")[["h11", "h21"]].sum()
    assert totals.to_numpy().ravel().tolist() == pytest.approx([1] * 4)


def test_max_rows_limits_samples(report):
    assert report.run.metrics["rows"] == 200


def test_different_dimensions_are_refused(client, small_dataset_path, small_fourfold_dataset_path):
    with pytest.raises(UserError, match="different dimensions; expected threefolds in both"):
        invoke_cicy("eda", "--dataset", small_dataset_path, "--beside", small_fourfold_dataset_path)


def test_too_few_matrices_are_refused(client, tmp_path, threefold_matrices):
    dataset = write_records(tmp_path / "few.jsonl", threefold_matrices[:15])
    with pytest.raises(UserError, match="15 distinct matrices; the analysis needs more than 15"):
        invoke_cicy("eda", "--dataset", dataset)
