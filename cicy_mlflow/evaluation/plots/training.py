"""Figures of the training of a model."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.style import (
    GREEN,
    add_legend_below,
    apply_style,
    create_panel_grid,
    create_panels,
    format_label,
    set_integer_ticks,
    set_percent_ticks,
)

_STYLE_BY_PARTITION = {
    "train": ("training", "s--"),
    "val": ("validation", "o-"),
    "test": ("test", "^:"),
}


@apply_style
def plot_history(history: pd.DataFrame) -> Figure:
    """Return the losses and the learning rate in `history`, by epoch."""
    figure, (loss_ax, rate_ax) = create_panels("Loss and learning rate during training", 2)
    marker = "." if len(history) < 60 else ""
    loss_ax.semilogy(history["epoch"], history["train_loss"], f"{marker}--", label="training")
    loss_ax.semilogy(history["epoch"], history["val_loss"], f"{marker}-", label="validation")
    loss_ax.set(xlabel="epoch", ylabel="loss")
    add_legend_below(figure, loss_ax)
    rate_ax.plot(history["epoch"], history["learning_rate"], f"{marker}-", c=GREEN)
    rate_ax.set(
        xlabel="epoch", ylabel="learning rate", ylim=(0, 1.05 * history["learning_rate"].max())
    )
    for ax in (loss_ax, rate_ax):
        set_integer_ticks(ax.xaxis)
    return figure


@apply_style
def plot_trials(table: pd.DataFrame) -> Figure:
    """Return the score of each search trial in `table`, and the best completed score so far."""
    figure, axes = create_panel_grid(
        "The score of each candidate in the search", table["target"].nunique()
    )
    is_cross_validated = "folds" in table
    for ax, (target, records) in zip(axes, table.groupby("target"), strict=True):
        scores = records["cv_accuracy" if is_cross_validated else "val_accuracy"]
        is_complete = (
            records["folds"] == records["folds"].max()
            if is_cross_validated
            else ~records["dropped"]
        )
        ax.step(
            records["trial"],
            scores.where(is_complete).cummax().ffill(),
            where="post",
            label="best so far",
        )
        for mask, marker, label in (
            (is_complete, "o", "completed"),
            (~is_complete, "x", "dropped"),
        ):
            ax.plot(records["trial"][mask], scores[mask], marker, ms=4, label=label)
        method = "cross-validated" if is_cross_validated else "validation"
        ax.set(xlabel="trial", ylabel=f"{method} score of {format_label(target)}")
        set_integer_ticks(ax.xaxis)
        set_percent_ticks(ax.yaxis)
    add_legend_below(figure, axes[0])
    return figure


def plot_learning_curve(table: pd.DataFrame) -> Figure:
    """Return each partition's score in `table` against the number of training samples.

    Columns such as `test_std` give error bars.
    """
    curves = {
        label: (table, partition, line_style)
        for partition, (label, line_style) in _STYLE_BY_PARTITION.items()
        if partition in table
    }
    return _plot_curves("Score against the number of training rows", curves)


def plot_learning_curves(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Return the validation curve of each model in `tables`, which is keyed by model name."""
    line_styles = ("o-", "s--", "^:", "d-.")
    curves = {
        name: (table, "val", line_styles[index % 4])
        for index, (name, table) in enumerate(tables.items())
    }
    return _plot_curves(
        "Validation score against the number of training rows", curves, legend_column_count=1
    )


@apply_style
def _plot_curves(
    title: str, curves: Mapping[str, tuple[pd.DataFrame, str, str]], legend_column_count: int = 3
) -> Figure:
    """Return a panel for each target. `curves` maps a label to (table, partition, line style)."""
    targets = sorted({target for table, _, _ in curves.values() for target in table["target"]})
    figure, axes = create_panel_grid(
        title, len(targets), (5, 3 + 0.2 * len(curves) / legend_column_count)
    )
    for ax, target in zip(axes, targets, strict=True):
        for label, (table, partition, line_style) in curves.items():
            records = table[table["target"] == target]
            points = records["training_rows"], records[partition], records.get(f"{partition}_std")
            ax.errorbar(*points, fmt=line_style, ms=4, capsize=2, label=format_label(label))
        ax.set(xlabel="training rows", ylabel=f"score of {format_label(target)}", xlim=0)
        set_percent_ticks(ax.yaxis)
    add_legend_below(figure, axes[0], legend_column_count)
    return figure


@apply_style
def plot_importances(table: pd.DataFrame) -> Figure:
    """Return the permutation importance of each feature group in `table`, for each target."""
    target_count = table["target"].nunique()
    title = "What the validation score loses when features are shuffled"
    figure, axes = create_panel_grid(
        title, target_count, (5, 1.2 + 0.2 * len(table) / target_count)
    )
    for ax, (target, records) in zip(axes, table.groupby("target"), strict=True):
        ax.barh(records["features"], records["loss"])
        ax.invert_yaxis()
        ax.set_xlabel(f"loss in the score of {format_label(target)}")
        set_percent_ticks(ax.xaxis)
    return figure


# Each key is the name of a logged table and of its figure.
TRAINING_PLOT_BY_TABLE = {
    "history": plot_history,
    "trials": plot_trials,
    "learning_curve": plot_learning_curve,
    "importances": plot_importances,
}
