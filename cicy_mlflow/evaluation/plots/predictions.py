"""Figures of a model's predictions for the test samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.style import (
    BLUE,
    ORANGE,
    ROW_COUNT_LABEL,
    add_legend_below,
    apply_style,
    create_panel_grid,
    create_panels,
    format_label,
    set_integer_ticks,
    set_percent_ticks,
)

_AXIS_LABEL_BY_GROUPING = {
    "label": "exact value",
    "rows": ROW_COUNT_LABEL,
    "h11 - m": "$h^{1,1} - m$",
}
_MAX_CURVE_POINTS = 500
_MAX_VECTOR_POINTS = 2000
_MAX_LINEAR_RESIDUAL = 5
_MAX_ANNOTATED_CLASSES = 16


def _format_residual_label(target: str) -> str:
    return f"learned minus exact {format_label(target)}"


def _compute_residuals(predictions: pd.DataFrame, target: str) -> pd.Series:
    return predictions[target].astype(float) - predictions[f"{target}_exact"].astype(float)


@apply_style
def plot_residual_histogram(predictions: pd.DataFrame, targets: tuple[str, ...]) -> Figure:
    """Return a histogram of the rounded residuals in `predictions` for each of `targets`."""
    figure, axes = create_panel_grid("How far off the rounded answers are", len(targets))
    for ax, target in zip(axes, targets, strict=True):
        counts = _compute_residuals(predictions, target).value_counts()
        ax.bar(counts.index, counts, width=0.85, log=True, ec=BLUE, lw=0.3)
        ax.set(xlabel=_format_residual_label(target), ylabel="test rows", ylim=0.7)
        ax.set_xlim(min(counts.index.min() - 1, -2.5), max(counts.index.max() + 1, 2.5))
        set_integer_ticks(ax.xaxis)
    return figure


@apply_style
def plot_overlaid_residuals(
    predictions_by_model: Mapping[str, pd.DataFrame], targets: tuple[str, ...]
) -> Figure:
    """Return overlaid residual histograms of `predictions_by_model` for each of `targets`."""
    panel_size = (5.4, 3 + 0.2 * len(predictions_by_model))
    figure, axes = create_panel_grid(
        "How far off each model's answers are", len(targets), panel_size
    )
    for ax, target in zip(axes, targets, strict=True):
        residuals = {
            name: _compute_residuals(predictions, target)
            for name, predictions in predictions_by_model.items()
        }
        all_residuals = pd.concat(residuals.values())
        is_integer = (all_residuals % 1 == 0).all()
        bins = (
            np.arange(all_residuals.min() - 1.5, all_residuals.max() + 2)
            if is_integer
            else np.histogram_bin_edges(all_residuals, 40)
        )
        for index, (name, values) in enumerate(residuals.items()):
            line_style = ("-", "--", ":", "-.")[index % 4]
            ax.hist(
                values,
                list(bins),
                histtype="step",
                log=True,
                ls=line_style,
                lw=1.4,
                label=format_label(name),
            )
        ax.set(xlabel=_format_residual_label(target), ylabel="test rows", ylim=0.7)
        set_integer_ticks(ax.xaxis)
    add_legend_below(figure, axes[0], column_count=1)
    return figure


@apply_style
def plot_residual_scatter(predictions: pd.DataFrame, targets: tuple[str, ...]) -> Figure:
    """Return the unrounded residuals in `predictions` by output, for each of `targets`."""
    figure, axes = create_panel_grid("The error of each unrounded output", len(targets))
    for ax, target in zip(axes, targets, strict=True):
        raw_outputs = predictions[f"{target}_raw"]
        labels = predictions[f"{target}_exact"]
        is_discrete = labels.dtype.kind != "f"
        is_correct = predictions[target] == labels if is_discrete else raw_outputs.notna()
        residuals = raw_outputs - labels
        is_dense = len(predictions) > _MAX_VECTOR_POINTS
        options: dict[str, Any] = {"rasterized": is_dense, "mew": 0}
        # The right points form a narrow band, and are drawn last so that nothing hides them.
        for mask, label, colour in ((~is_correct, "wrong", ORANGE), (is_correct, "right", BLUE)):
            size = 2.5 if is_dense and mask.sum() > _MAX_VECTOR_POINTS / 10 else 7
            label = f"{label} once rounded"
            ax.plot(
                raw_outputs[mask], residuals[mask], ".", ms=size, c=colour, label=label, **options
            )
        if is_discrete and residuals.abs().max() > _MAX_LINEAR_RESIDUAL:
            ax.set_yscale("symlog", linthresh=1)
            ax.yaxis.set_major_formatter("{x:g}")
        ax.set(
            xlabel=f"learned {format_label(target)}, unrounded",
            ylabel=_format_residual_label(target),
        )
    if "agrees" in predictions:
        add_legend_below(figure, axes[0])
    return figure


def can_plot_coverage(predictions: pd.DataFrame) -> bool:
    """Return whether `predictions` have confidences that rank them."""
    return "confidence" in predictions and predictions["confidence"].nunique() > 1


@apply_style
def plot_coverage(predictions: pd.DataFrame, targets: tuple[str, ...]) -> Figure:
    """Return the accuracy and the mean confidence of the most confident `predictions`.

    The x-axis is the fraction of samples accepted, and the y-axis label names `targets`.
    """
    figure, (ax,) = create_panels(
        "Accuracy among the most confident answers", 1, panel_size=(4.6, 3)
    )
    ranked = predictions.sort_values("confidence", ascending=False)
    accepted_counts = np.arange(1, len(ranked) + 1)
    # Skip the first 5% of the samples, whose running mean is noisy.
    indices = np.unique(
        np.linspace(0.05 * len(ranked), len(ranked) - 1, _MAX_CURVE_POINTS, dtype=int)
    )
    for column, line_style, label in (("agrees", "-", "measured"), ("confidence", "--", "claimed")):
        running_means = np.cumsum(ranked[column].to_numpy(float)) / accepted_counts
        ax.plot(
            accepted_counts[indices] / len(ranked), running_means[indices], line_style, label=label
        )
    ax.set(
        xlabel="share of the test rows accepted",
        ylabel=f"accuracy of {', '.join(map(format_label, targets))}",
    )
    set_percent_ticks(ax.xaxis)
    set_percent_ticks(ax.yaxis)
    add_legend_below(figure, ax)
    return figure


@apply_style
def plot_breakdown(table: pd.DataFrame) -> Figure:
    """Return the accuracy of each group in the breakdown `table`, by target and grouping."""
    title = (
        "Test accuracy by group. Orange groups have mistakes, and larger dots have more test rows"
    )
    figure, axes = create_panels(
        title, len(_AXIS_LABEL_BY_GROUPING), table["target"].nunique(), (3.2, 2.5)
    )
    for ax, ((target, grouping), groups) in zip(
        axes, table.groupby(["target", "by"], sort=False), strict=True
    ):
        marker_sizes = 6 + 60 * np.sqrt(groups["rows"] / groups["rows"].max())
        colours = np.where(groups["accuracy"] == 1, BLUE, ORANGE)
        numbers = pd.to_numeric(groups["value"], errors="coerce")
        values = numbers if numbers.notna().all() else groups["value"].map(format_label)
        ax.scatter(values, groups["accuracy"], marker_sizes, colours, alpha=0.7, lw=0)
        ax.set(
            xlabel=_AXIS_LABEL_BY_GROUPING[str(grouping)],
            ylabel=f"accuracy of {format_label(target)}",
            ylim=(-0.06, 1.06),
        )
        if values is numbers:
            set_integer_ticks(ax.xaxis)
        else:
            ax.tick_params("x", labelrotation=90)
        set_percent_ticks(ax.yaxis)
    return figure


@apply_style
def plot_confusion(table: pd.DataFrame) -> Figure:
    """Return a heat map of the confusion matrix in `table`."""
    counts = table.iloc[:, 1:].to_numpy()
    side = min(2.2 + 0.4 * len(counts), 12)
    figure, (ax,) = create_panels("Test rows by truth and answer", 1, panel_size=(side + 0.4, side))
    ax.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        if len(counts) <= _MAX_ANNOTATED_CLASSES:
            colour = "white" if count > counts.max() / 2 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", c=colour)
    names = table["truth"].map(format_label)
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) > 2 else 0)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="learned", ylabel="true")
    return figure


# The keys are the names of logged figures. Each function is for the targets of some kinds.
PREDICTION_PLOT_BY_NAME = {
    "residual_histogram": (plot_residual_histogram, ("whole",)),
    "residual_scatter": (plot_residual_scatter, ("whole", "real")),
    "coverage": (plot_coverage, ("whole", "yes_no", "category")),
}
TEST_PLOT_BY_TABLE = {"breakdown": plot_breakdown, "confusion": plot_confusion}
