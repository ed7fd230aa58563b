"""Figures of what a model uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.style import (
    apply_style,
    create_panel_grid,
    format_label,
    set_percent_ticks,
)

_MIN_LOG_RANGE = 30


@apply_style
def plot_shuffling(table: pd.DataFrame) -> Figure:
    """Return each target's score in `table`, by what was shuffled."""
    title = "Validation score when each matrix's rows or columns are shuffled"
    figure, axes = create_panel_grid(title, table["target"].nunique(), (4.8, 2.8))
    for ax, (target, records) in zip(axes, table.groupby("target", sort=False), strict=True):
        ax.bar_label(ax.bar(records["shuffled"], records["score"], 0.6), fmt="{:.1%}")
        ax.set(xlabel="shuffled", ylabel=f"score of {format_label(target)}")
        set_percent_ticks(ax.yaxis)
    return figure


@apply_style
def plot_attributions(table: pd.DataFrame, subject: str) -> Figure:
    """Return each example's matrix in `table`, coloured by attribution, titled `subject`."""
    title = f"{subject}: how much each entry adds to the output, against a degree one lower"
    figure, axes = create_panel_grid(title, table["example"].nunique(), (3.9, 3))
    for ax, (_, records) in zip(axes, table.groupby("example"), strict=True):
        entries, attributions = (
            records.pivot(index="row", columns="column", values=name).to_numpy()
            for name in ("entry", "attribution")
        )
        limit = np.abs(attributions).max() or 1
        image = ax.imshow(attributions, cmap="RdBu_r", vmin=-limit, vmax=limit)
        for (row, column), entry in np.ndenumerate(entries):
            is_dark = abs(attributions[row, column]) > 0.6 * limit
            colour = "white" if is_dark else "black" if entry else "silver"
            ax.text(column, row, str(entry), ha="center", va="center", c=colour, size=9)
        first = records.iloc[0]
        values = [
            f"{name} {_format_value(first[name])}"
            for name in ("learned", "exact")
            if pd.notna(first[name])
        ]
        name, target = format_label(first["name"][:30]), format_label(first["target"])
        ax.set(title=f"{name}\n{target}: {', '.join(values)}", xticks=[], yticks=[])
        ax.spines[["top", "right"]].set_visible(True)
        figure.colorbar(image, shrink=0.8)
    return figure


@apply_style
def plot_projection(table: pd.DataFrame, targets: Sequence[str]) -> Figure:
    """Return the samples in `table` on two components, coloured by each of `targets`."""
    title = "The last hidden layer of the validation rows, on its principal components"
    figure, axes = create_panel_grid(title, len(targets), (5.2, 3.8))
    for ax, target in zip(axes, targets, strict=True):
        labels = table[target]
        if labels.dtype.kind in "iuf":
            is_wide = labels.max() > _MIN_LOG_RANGE * labels.min() > 0
            points = ax.scatter(
                table["component 1"],
                table["component 2"],
                9,
                labels,
                norm=LogNorm() if is_wide else None,
            )
            figure.colorbar(points, label=f"exact {format_label(target)}")
        else:
            for label, records in table.groupby(target):
                ax.scatter(
                    records["component 1"], records["component 2"], 9, label=format_label(label)
                )
            ax.legend(title=format_label(target), loc="upper left", bbox_to_anchor=(1, 1))
        ax.set(xlabel="component 1", ylabel="component 2")
    return figure


def _format_value(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else format_label(value)
