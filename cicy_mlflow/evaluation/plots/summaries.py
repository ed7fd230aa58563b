"""Figures that summarize many runs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.style import (
    add_legend_below,
    apply_style,
    create_panel_grid,
    create_panels,
    format_label,
    set_percent_ticks,
)

_MARKERS = "osD^vP"
_MAX_LABEL_LENGTH = 49


@apply_style
def plot_sweep(scores: pd.DataFrame, axis_names: Sequence[str]) -> Figure:
    """Return each run's score, and each cell's mean and standard deviation, for each metric.

    `scores` has the columns `metric`, `score` and `cell`, a tuple with a value for each of
    `axis_names`. The last axis gives the series if it has few values, and the others the x-axis.
    """
    last_values = dict.fromkeys(cell[-1:] for cell in scores["cell"])
    x_axis_count = len(axis_names) - (len(axis_names) > 1 and len(last_values) <= len(_MARKERS))
    table = scores.assign(
        x=[", ".join(cell[:x_axis_count]) for cell in scores["cell"]],
        series=["".join(cell[x_axis_count:]) for cell in scores["cell"]],
    )
    position_by_x = {x: position for position, x in enumerate(dict.fromkeys(table["x"]))}
    labels = list(map(_shorten_label, position_by_x))
    rotates_labels = sum(map(len, labels)) > 45
    panel_size = min(4.6 + 0.2 * len(labels), 30), 4.4 if rotates_labels else 3.2
    title = "Test scores: each run, and the mean ± standard deviation"
    figure, axes = create_panel_grid(title, table["metric"].nunique(), panel_size)
    series_names = list(dict.fromkeys(table["series"]))
    for ax, (metric, records) in zip(axes, table.groupby("metric", sort=False), strict=True):
        for index, name in enumerate(series_names):
            runs = records[records["series"] == name]
            shift = 0.6 * ((index + 0.5) / len(series_names) - 0.5)
            positions = runs["x"].map(position_by_x).astype(float) + shift
            cells = runs["score"].groupby(positions).agg(["mean", "std"])
            label = format_label(f"{axis_names[-1]} = {_shorten_label(name)}") if name else None
            points = cells.index, cells["mean"], cells["std"]
            ax.errorbar(*points, fmt=_MARKERS[index], c=f"C{index}", capsize=3, ms=5, label=label)
            ax.plot(positions + 0.05, runs["score"], ".", c=f"C{index}", alpha=0.45, mew=0)
        ax.set_xticks(range(len(labels)), map(format_label, labels), rotation=90 * rotates_labels)
        ax.set(
            xlim=(-0.5, len(labels) - 0.5),
            xlabel=format_label(", ".join(axis_names[:x_axis_count])),
        )
        ax.set_ylabel(" ".join(map(format_label, str(metric).split("_", 1))))
        set_percent_ticks(ax.yaxis)
    if any(series_names):
        add_legend_below(figure, axes[0], column_count=2)
    return figure


@apply_style
def plot_score_against_time(table: pd.DataFrame) -> Figure:
    """Return the `score` of each run in `table` against its `seconds`, by its `algorithm`."""
    figure, (ax,) = create_panels("Test score against training time", 1, panel_size=(6, 3.6))
    for index, (algorithm, runs) in enumerate(table.groupby("algorithm", sort=False)):
        marker = _MARKERS[(index + index // len(_MARKERS)) % len(_MARKERS)]
        seconds = np.maximum(runs["seconds"], 0.01)
        ax.semilogx(seconds, runs["score"], marker, label=format_label(algorithm), alpha=0.85)
    ax.set(xlabel="seconds of fitting", ylabel="test score")
    set_percent_ticks(ax.yaxis)
    add_legend_below(figure, ax)
    return figure


def _shorten_label(text: str) -> str:
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:24]}…{text[-24:]}"
