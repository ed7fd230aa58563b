"""The one evaluation that training, logged predictions and stored models all end in."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cicy_mlflow.evaluation.descriptions import describe_scores
from cicy_mlflow.evaluation.evaluate import ModelOutputs, compute_scores, tabulate_test_outputs
from cicy_mlflow.evaluation.figures import draw_figures
from cicy_mlflow.evaluation.tables import add_sample_columns, create_test_tables, write_table
from cicy_mlflow.models.targets import Targets
from cicy_mlflow.training.split_dataset import SplitDataset


class Evaluation(NamedTuple):
    """A model's `predictions` for the test samples, its `metrics`, and its `tables` by name.

    `lines` state the main scores.
    """

    predictions: pd.DataFrame
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]
    lines: list[str]


def evaluate_outputs(
    data: SplitDataset, outputs: ModelOutputs, fit_metrics: Mapping[str, float] = {}
) -> Evaluation:
    """Score `outputs` against the labels of `data`. `fit_metrics` describe any training."""
    predictions = tabulate_test_outputs(data, outputs)
    metrics = {**fit_metrics, **compute_scores(data, outputs, predictions)}
    if blank_count := (~data.labels.is_present).sum():
        metrics["unlabelled_rows"] = float(blank_count)
    tables = create_test_tables(data, add_sample_columns(data, predictions))
    return Evaluation(predictions, metrics, tables, describe_scores(data.targets, metrics))


def write_artifacts(
    targets: Targets,
    tables: Mapping[str, pd.DataFrame],
    output_directory: Path,
    draws_figures: bool,
) -> list[str]:
    """Write `tables` for `targets` into `output_directory`, with their figures if `draws_figures`.

    Return a sentence for each table that was truncated.
    """
    notes = [write_table(table, output_directory, name) for name, table in tables.items()]
    if draws_figures:
        draw_figures(targets, tables, output_directory)
    return list(filter(None, notes))
