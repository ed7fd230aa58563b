import pandas as pd
import pytest
from matplotlib.figure import Figure

from cicy_mlflow.evaluation import figures
from cicy_mlflow.evaluation.plots.predictions import TEST_PLOT_BY_TABLE
from cicy_mlflow.evaluation.plots.training import TRAINING_PLOT_BY_TABLE
from tests.support.training import create_targets

H11 = create_targets("h11")


@pytest.fixture
def saved_names(monkeypatch):
    """The names of the figures that are saved. Nothing is rendered."""
    names = []
    monkeypatch.setattr(figures, "save_figure", lambda _figure, stem: names.append(stem.name))
    return names


@pytest.fixture
def warnings(monkeypatch):
    messages = []
    monkeypatch.setattr(figures.logger, "warning", messages.append)
    return messages


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("whole", ["residual_histogram", "residual_scatter", "coverage"]),
        ("real", ["residual_scatter"]),
        ("yes_no", ["coverage"]),
    ],
)
def test_prediction_figure_names(kind, expected, predictions, saved_names, tmp_path):
    targets = create_targets("h11", kind=kind)
    figures.draw_figures(targets, {"test_predictions": predictions}, tmp_path)
    assert saved_names == expected


def test_table_figure_names():
    assert set(TRAINING_PLOT_BY_TABLE | TEST_PLOT_BY_TABLE) == {
        "history",
        "trials",
        "learning_curve",
        "importances",
        "breakdown",
        "confusion",
    }


def test_figure_is_saved_as_png_and_pdf(predictions, tmp_path):
    targets = create_targets("h11", kind="real")
    figures.draw_figures(targets, {"test_predictions": predictions}, tmp_path)
    signatures = {path.name: path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()}
    assert signatures == {"residual_scatter.png": b"\x89PNG", "residual_scatter.pdf": b"%PDF"}


def test_drawing_failure_skips_only_its_figure(predictions, saved_names, warnings, tmp_path):
    tables = {
        "test_predictions": predictions.drop(columns="h11_raw"),
        "confusion": pd.DataFrame({"truth": ["no", "yes"], "no": [1, 2], "yes": [3, 4]}),
    }
    figures.draw_figures(H11, tables, tmp_path)
    assert saved_names == ["residual_histogram", "coverage", "confusion"]
    assert warnings == ["Could not draw residual_scatter: KeyError('h11_raw')"]


def test_saving_failure_skips_only_its_figure(predictions, warnings, monkeypatch, tmp_path):
    saved_paths = []

    def save_or_raise(_figure, path, **_options):
        if "residual_histogram." in path:
            raise OSError("disk full")
        saved_paths.append(path)

    monkeypatch.setattr(Figure, "savefig", save_or_raise)
    figures.draw_figures(H11, {"test_predictions": predictions}, tmp_path)
    assert saved_paths == [
        f"{tmp_path}/plots/{name}.{extension}"
        for name in ("residual_scatter", "coverage")
        for extension in ("png", "pdf")
    ]
    assert warnings == ["Could not draw residual_histogram: OSError('disk full')"]
