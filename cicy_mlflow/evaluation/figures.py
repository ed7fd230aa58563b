"""Drawing and saving of the figures that a training run logs."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.predictions import (
    PREDICTION_PLOT_BY_NAME,
    TEST_PLOT_BY_TABLE,
    can_plot_coverage,
)
from cicy_mlflow.evaluation.plots.style import has_several_points, save_figure
from cicy_mlflow.evaluation.plots.training import TRAINING_PLOT_BY_TABLE
from cicy_mlflow.models.targets import Targets
from cicy_mlflow.runtime.console import logger


def draw_figures(
    targets: Targets, tables: Mapping[str, pd.DataFrame], output_directory: Path
) -> None:
    """Save the figures for `targets` and the named `tables` under `output_directory`/plots.

    A figure that fails is logged as a warning, and does not affect the others.
    """
    predictions = tables["test_predictions"]
    plot_by_name: dict[str, Callable[[], Figure]] = {}
    for name, (plot_function, kinds) in PREDICTION_PLOT_BY_NAME.items():
        columns = tuple(target.name for target in targets if target.kind in kinds)
        if columns and (name != "coverage" or can_plot_coverage(predictions)):
            plot_by_name[name] = partial(plot_function, predictions, columns)
    for name, table in tables.items():
        table_kind = "confusion" if name.startswith("confusion") else name
        plot_table = (TRAINING_PLOT_BY_TABLE | TEST_PLOT_BY_TABLE).get(table_kind)
        if plot_table and has_several_points(table):
            plot_by_name[name] = partial(plot_table, table)
    for name, create_figure in plot_by_name.items():
        try:
            save_figure(create_figure(), output_directory / "plots" / name)
        except Exception as error:
            logger.warning(f"Could not draw {name}: {error!r}")
