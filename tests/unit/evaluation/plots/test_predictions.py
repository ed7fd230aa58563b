import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from cicy_mlflow.evaluation.plots.predictions import (
    plot_breakdown,
    plot_confusion,
    plot_coverage,
    plot_overlaid_residuals,
    plot_residual_histogram,
    plot_residual_scatter,
)
from cicy_mlflow.evaluation.plots.style import BLUE, ORANGE
from tests.unit.evaluation.plots.artists import get_line_points


def get_bar_heights(ax):
    return {round(bar.get_center()[0]): bar.get_height() for bar in ax.patches}


def get_nonzero_bins(outline):
    """Return the height of each nonzero bin of a step histogram's `outline`, by bin centre."""
    left_corners = outline.get_xy()[1:-1:2]
    return {edge + 0.5: height for edge, height in left_corners.tolist() if height}


@pytest.fixture(scope="module")
def breakdown_figure():
    records = [
        ("h11", "label", 2, 9, 1.0),
        ("h11", "label", 3, 4, 0.5),
        ("h11", "rows", 5, 13, 0.75),
        ("h11", "h11 - m", 0, 13, 0.25),
    ]
    columns = ["target", "by", "value", "rows", "accuracy"]
    return plot_breakdown(pd.DataFrame(records, columns=columns))


def test_histogram_counts_residuals_of_each_target(predictions):
    table = predictions.assign(h21=[8, 8, 8, 8], h21_exact=[10, 10, 8, 8])
    figure = plot_residual_histogram(table, ("h11", "h21"))
    assert [get_bar_heights(ax) for ax in figure.axes] == [{0: 3, 1: 1}, {-2: 2, 0: 2}]


def test_overlaid_histograms_count_residuals_of_each_model(predictions):
    tables = {"first": predictions, "second": predictions.assign(h11=[1, 2, 4, 7])}
    (ax,) = plot_overlaid_residuals(tables, ("h11",)).axes
    actual = {outline.get_label(): get_nonzero_bins(outline) for outline in ax.patches}
    assert actual == {"first": {0: 3, 1: 1}, "second": {-1: 2, 0: 2}}


def test_scatter_separates_incorrect_predictions(predictions):
    (ax,) = plot_residual_scatter(predictions, ("h11",)).axes
    assert get_line_points(ax) == {
        "right once rounded": [[2.25, 0.25], [3.0, 0.0], [6.75, -0.25]],
        "wrong once rounded": [[5.25, 1.25]],
    }


def test_scatter_marks_no_real_prediction_as_incorrect(predictions):
    (ax,) = plot_residual_scatter(predictions.astype({"h11_exact": float}), ("h11",)).axes
    assert [len(line.get_xydata()) for line in ax.lines] == [0, 4]


@pytest.mark.parametrize(
    ("label", "expected"), [("measured", [1, 1, 1, 0.75]), ("claimed", [1, 0.9, 0.8, 0.65])]
)
def test_coverage_accumulates_by_descending_confidence(predictions, label, expected):
    (ax,) = plot_coverage(predictions, ("h11",)).axes
    expected_points = np.column_stack([[0.25, 0.5, 0.75, 1], expected])
    np.testing.assert_allclose(get_line_points(ax)[label], expected_points)


def test_breakdown_plots_accuracy_by_grouping(breakdown_figure):
    assert {
        ax.get_xlabel(): ax.collections[0].get_offsets().tolist() for ax in breakdown_figure.axes
    } == {
        "exact value": [[2, 1.0], [3, 0.5]],
        "$m$, the rows of the matrix": [[5, 0.75]],
        "$h^{1,1} - m$": [[0, 0.25]],
    }


def test_breakdown_colours_groups_with_errors_orange(breakdown_figure):
    colours = breakdown_figure.axes[0].collections[0].get_facecolors()
    assert [to_hex(colour).upper() for colour in colours] == [BLUE, ORANGE]


def test_breakdown_scales_markers_by_sample_count(breakdown_figure):
    larger, smaller = breakdown_figure.axes[0].collections[0].get_sizes()
    assert larger > smaller


def test_confusion_has_a_row_for_each_true_label():
    table = pd.DataFrame({"truth": ["no", "yes"], "answered_no": [1200, 3], "answered_yes": [2, 4]})
    (ax,) = plot_confusion(table).axes
    assert ax.images[0].get_array().tolist() == [[1200, 2], [3, 4]]
    annotations = {text.get_position(): text.get_text() for text in ax.texts}
    assert annotations == {(0, 0): "1,200", (1, 0): "2", (0, 1): "3", (1, 1): "4"}
