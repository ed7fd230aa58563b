"""The style of all figures: serif type, mathematical labels, and the Okabe-Ito palette."""

import io
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cicy_mlflow.geometry.dimensions import ALL_HODGE_NUMBERS

BLUE = "#0072B2"
GREEN = "#009E73"
ORANGE = "#D55E00"
SKY = "#56B4E9"
ROW_COUNT_LABEL = "$m$, the rows of the matrix"
_PALETTE = (BLUE, "#E69F00", GREEN, ORANGE, SKY, "#CC79A7")

_STYLE: dict[Any, Any] = {
    "font.family": "serif",
    "mathtext.fontset": "dejavuserif",
    "font.size": 10,
    "axes.prop_cycle": f"cycler(color={list(_PALETTE)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 11,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 160,
}


def apply_style[**Arguments](
    plot_function: Callable[Arguments, Figure],
) -> Callable[Arguments, Figure]:
    """Return `plot_function` wrapped so that it runs with the style applied."""

    @wraps(plot_function)
    def plot_with_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return plot_function(*args, **kwargs)

    return plot_with_style


def save_figure(figure: Figure, stem: Path) -> None:
    """Save `figure` to `stem`.png for the MLflow UI, and to `stem`.pdf for a paper."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context(_STYLE):
        figure.savefig(f"{stem}.png")
        figure.set_layout_engine("none")  # reuse the layout, which takes half of the time
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def render_png(figure: Figure) -> bytes:
    """Return `figure` as the content of a PNG file."""
    file = io.BytesIO()
    with mpl.rc_context(_STYLE):
        figure.savefig(file, format="png")
    return file.getvalue()


def has_several_points(table: pd.DataFrame) -> bool:
    """Return whether a figure of `table`, with a panel for each target, is more than one dot."""
    return len(table) > (table["target"].nunique() if "target" in table else 1)


def create_panels(
    title: str, column_count: int, row_count: int = 1, panel_size: tuple[float, float] = (4, 3)
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `title`, and its `row_count` by `column_count` axes as a flat list.

    `panel_size` is the width and the height of each panel, in inches.
    """
    figure = Figure(figsize=(panel_size[0] * column_count, panel_size[1] * row_count + 0.4))
    figure.suptitle(title, wrap=True)
    return figure, list(figure.subplots(row_count, column_count, squeeze=False).flat)


def create_panel_grid(
    title: str, panel_count: int, panel_size: tuple[float, float] = (4.6, 3)
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `title`, and its `panel_count` axes of `panel_size` inches.

    Four panels form a square, and any other number rows of up to three.
    """
    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    figure, axes = create_panels(title, column_count, -(-panel_count // column_count), panel_size)
    for ax in axes[panel_count:]:
        ax.remove()
    return figure, axes[:panel_count]


def format_label(name: object) -> str:
    """Return the symbol of the Hodge number `name`, or any other name as escaped plain text."""
    if name in ALL_HODGE_NUMBERS:
        return f"$h^{{{str(name)[1]},{str(name)[2]}}}$"
    return str(name).replace("$", r"\$")


def set_integer_ticks(axis: mpl.axis.Axis) -> None:
    """Restrict the ticks of `axis` to integers."""
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def set_percent_ticks(axis: mpl.axis.Axis) -> None:
    """Format the fractions on `axis` as percentages."""
    axis.set_major_formatter(lambda fraction, _position: f"{100 * fraction:.6g}%")


def add_legend_below(figure: Figure, axes: Axes, column_count: int = 4) -> None:
    """Add the legend of `axes` to `figure`, in `column_count` columns.

    The legend is below the panels, where it cannot hide data.
    """
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count)
