"""Figures of the exploratory analysis."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.style import (
    BLUE,
    GREEN,
    ORANGE,
    ROW_COUNT_LABEL,
    SKY,
    add_legend_below,
    apply_style,
    create_panel_grid,
    create_panels,
    format_label,
    set_integer_ticks,
    set_percent_ticks,
)

_BIN_COUNT = 50


@apply_style
def plot_label_histograms(groups: dict[str, pd.DataFrame], targets: list[str]) -> Figure:
    """Return a histogram of each of `targets` for each named table in `groups`."""
    panels = [(title, table, name) for title, table in groups.items() for name in targets]
    figure, axes = create_panel_grid("How often each label occurs", len(panels), (4.2, 2.6))
    for ax, (title, table, target) in zip(axes, panels, strict=True):
        counts = table[target].value_counts(sort=False)
        if table[target].dtype.kind == "f":
            ax.hist(table[target], _BIN_COUNT, log=True)
        elif table[target].dtype == "category":
            ax.bar(list(map(format_label, counts.index)), counts, log=True)
            ax.tick_params("x", labelrotation=90)
        else:
            ax.bar(counts.index, counts, width=0.85, log=True, ec=BLUE, lw=0.3)
            set_integer_ticks(ax.xaxis)
        ax.set(title=format_label(title), xlabel=format_label(target), ylabel="manifolds", ylim=0.7)
    return figure


@apply_style
def plot_label_boxes(groups: dict[str, pd.DataFrame], targets: list[str]) -> Figure:
    """Return box plots of each of `targets`, with a box for each named table in `groups`."""
    figure, axes = create_panel_grid("The spread of the labels", len(targets))
    for ax, target in zip(axes, targets, strict=True):
        ax.boxplot(
            [table[target] for table in groups.values()],
            tick_labels=[label.replace(", ", ",\n") for label in groups],
            widths=0.5,
            patch_artist=True,
            boxprops={"facecolor": SKY},
            medianprops={"color": "black"},
            flierprops={"markersize": 3, "rasterized": True},
        )
        ax.set_ylabel(format_label(target))
        set_integer_ticks(ax.yaxis)
    return figure


@apply_style
def plot_correlations(table: pd.DataFrame) -> Figure:
    """Return a heat map of the correlation matrix `table`."""
    figure, (ax,) = create_panels(
        "Correlations between features and labels", 1, panel_size=(7.4, 6.2)
    )
    names = list(map(format_label, table.columns))
    image = ax.imshow(table.to_numpy(), cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(names)), names)
    figure.colorbar(image, label="Pearson correlation")
    return figure


@apply_style
def plot_retained_variance(table: pd.DataFrame, threshold: float) -> Figure:
    """Return the retained variance in `table` by component count, marked at `threshold`."""
    figure, (ax,) = create_panels(
        "The variance that principal components retain", 1, panel_size=(5, 3.2)
    )
    component_count = table.loc[table["retained"] >= threshold, "components"].iloc[0]
    ax.plot(table["components"], table["retained"])
    ax.axvline(
        component_count, c=ORANGE, ls="--", label=f"{threshold:.0%} at {component_count} components"
    )
    ax.set(xlabel="principal components", ylabel="retained variance")
    set_percent_ticks(ax.yaxis)
    add_legend_below(figure, ax)
    return figure


@apply_style
def plot_clusters(table: pd.DataFrame, targets: list[str]) -> Figure:
    """Return the inertia and the mutual information with `targets` in `table`, by clusters."""
    figure, (inertia_ax, information_ax) = create_panels(
        "How well clusters of matrices match the labels", 2
    )
    inertia_ax.plot(table["clusters"], table["inertia"], "o-", ms=4, c=GREEN)
    inertia_ax.set_ylabel("mean squared distance to centre")
    for target, line_style in zip(targets, cycle(("o-", "s--", "^:", "d-."))):
        information_ax.plot(
            table["clusters"], table[target], line_style, ms=4, label=format_label(target)
        )
    information_ax.set_ylabel("adjusted mutual information")
    information_ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    for ax in (inertia_ax, information_ax):
        ax.set_xlabel("$k$-means clusters")
        set_integer_ticks(ax.xaxis)
    return figure


@apply_style
def plot_forest_importances(table: pd.DataFrame, targets: list[str]) -> Figure:
    """Return the importances for `targets` in `table`, which holds one group of features.

    The figure has a panel for each representation of the matrix that a forest was given.
    """
    forests = table.groupby("forest")
    height = 1.3 + 0.13 * len(targets) * len(table) / len(forests)
    figure, axes = create_panels(
        f"Random-forest importance of the {table['group'].iloc[0]}",
        len(forests),
        panel_size=(4.4, height),
    )
    for ax, (forest, records) in zip(axes, forests, strict=True):
        positions = np.arange(len(records))
        bar_height = 0.8 / len(targets)
        for index, target in enumerate(targets):
            offset = (index + 0.5) * bar_height - 0.4
            ax.barh(positions + offset, records[target], bar_height, label=format_label(target))
        ax.set_yticks(positions, records["feature"])
        ax.invert_yaxis()
        ax.locator_params(axis="x", nbins=4)
        ax.set(title=f"forest on the features and the {forest}", xlabel="importance")
    add_legend_below(figure, axes[0])
    return figure


@apply_style
def plot_against_row_count(table: pd.DataFrame, targets: list[str]) -> Figure:
    """Return a scatter plot of each of `targets` in `table` against the row count."""
    title = "The labels against the number of projective spaces"
    figure, axes = create_panel_grid(title, len(targets), (4.6, 3.6))
    for ax, target in zip(axes, targets, strict=True):
        counts = table.value_counts(["num_cp", target], ascending=True).reset_index()
        points = ax.scatter(counts["num_cp"], counts[target], 10, counts["count"], norm=LogNorm())
        figure.colorbar(points, label="manifolds")
        ax.set(xlabel=ROW_COUNT_LABEL, ylabel=format_label(target))
        set_integer_ticks(ax.xaxis)
        set_integer_ticks(ax.yaxis)
        if target == "h11":
            ax.axline((1, 1), slope=1, c="grey", lw=0.8, zorder=0, label="$h^{1,1} = m$")
            ax.legend(loc="lower right")
    return figure
