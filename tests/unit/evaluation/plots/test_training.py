import pandas as pd
import pytest

from cicy_mlflow.evaluation.plots.training import (
    plot_history,
    plot_importances,
    plot_learning_curve,
    plot_learning_curves,
    plot_trials,
)
from tests.unit.evaluation.plots.artists import get_errorbar_points, get_line_points


@pytest.fixture(scope="module")
def history_figure():
    columns = {
        "epoch": [1, 2],
        "train_loss": [4, 2],
        "val_loss": [5, 3],
        "learning_rate": [0.1, 0.01],
    }
    return plot_history(pd.DataFrame(columns))


@pytest.fixture
def learning_curve():
    return pd.DataFrame(
        {"target": "h11", "training_rows": [10, 20], "train": [1.0, 0.9], "val": [0.5, 0.75]}
    )


def test_history_plots_losses(history_figure):
    actual = get_line_points(history_figure.axes[0])
    assert actual == {"training": [[1, 4], [2, 2]], "validation": [[1, 5], [2, 3]]}


def test_history_plots_learning_rate(history_figure):
    (line,) = history_figure.axes[1].lines
    assert line.get_xydata().tolist() == [[1, 0.1], [2, 0.01]]


@pytest.mark.parametrize(
    "columns",
    [
        {"cv_accuracy": [0.5, 0.9, 0.4, 0.7], "folds": [5, 2, 5, 5]},
        {"val_accuracy": [0.5, 0.9, 0.4, 0.7], "dropped": [False, True, False, False]},
    ],
    ids=["cross_validation", "validation"],
)
def test_best_score_excludes_pruned_trials(columns):
    (ax,) = plot_trials(pd.DataFrame({"target": "h11", "trial": [1, 2, 3, 4]} | columns)).axes
    assert get_line_points(ax) == {
        "best so far": [[1, 0.5], [2, 0.5], [3, 0.5], [4, 0.7]],
        "completed": [[1, 0.5], [3, 0.4], [4, 0.7]],
        "dropped": [[2, 0.9]],
    }


def test_learning_curve_plots_each_partition(learning_curve):
    (ax,) = plot_learning_curve(learning_curve).axes
    assert get_errorbar_points(ax) == {
        "training": [[10, 1.0], [20, 0.9]],
        "validation": [[10, 0.5], [20, 0.75]],
    }


def test_learning_curve_has_error_bars(learning_curve):
    table = learning_curve.drop(columns="train").assign(val_std=[0.25, 0.125])
    (ax,) = plot_learning_curve(table).axes
    segments = [segment.tolist() for segment in ax.collections[0].get_segments()]
    assert segments == [[[10, 0.25], [10, 0.75]], [[20, 0.625], [20, 0.875]]]


def test_learning_curves_plot_each_model(learning_curve):
    tables = {"first": learning_curve, "second": learning_curve.assign(val=[0.1, 0.2])}
    (ax,) = plot_learning_curves(tables).axes
    assert get_errorbar_points(ax) == {
        "first": [[10, 0.5], [20, 0.75]],
        "second": [[10, 0.1], [20, 0.2]],
    }


def test_importances_have_a_panel_for_each_target():
    records = [("h11", "num_cp", 0.5), ("h11", "dim_cp", 0.25), ("h21", "pca", 0.125)]
    figure = plot_importances(pd.DataFrame(records, columns=["target", "features", "loss"]))
    actual = [
        {
            label.get_text(): bar.get_width()
            for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
        }
        for ax in figure.axes
    ]
    assert actual == [{"num_cp": 0.5, "dim_cp": 0.25}, {"pca": 0.125}]
