"""Comparison of runs on the test samples that they share, with a paired test of each difference."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations, pairwise, product
from pathlib import Path
from string import ascii_uppercase
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cicy_mlflow.datasets.id_index import find_user_catalog_ids
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.plots.predictions import plot_overlaid_residuals
from cicy_mlflow.evaluation.plots.style import save_figure
from cicy_mlflow.evaluation.plots.training import plot_learning_curves
from cicy_mlflow.evaluation.tables import write_table
from cicy_mlflow.formats.markdown import format_link
from cicy_mlflow.formats.tables import ResultTable, RowGroup, Score, format_groups
from cicy_mlflow.geometry.dimensions import FOURFOLD, THREEFOLD
from cicy_mlflow.models.targets import Target
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import runs, store
from cicy_mlflow.tracking.model_uri import resolve_run_id
from cicy_mlflow.training.metrics import compute_mcnemar_p_value
from cicy_mlflow.workflows.run_summaries import RunSummary, load_summary, search_summaries

_MAX_RUN_NAME_LENGTH = 200

type _TablesByName = Mapping[str, pd.DataFrame]


class _ComparedRun(NamedTuple):
    """A run and its logged tables. `name` starts with the letter that identifies it in columns."""

    summary: RunSummary
    name: str
    predictions: pd.DataFrame | None
    learning_curve: pd.DataFrame | None


def compare_runs(references: Sequence[str]) -> ResultTable:
    """Return a record for each target and each pair of `references`, which are run ids or models.

    Only the test samples that all of them share count. The figures and the samples on which the
    runs differ are logged to a new run, if the store is writable.
    """
    if not 2 <= len(references) <= len(ascii_uppercase):
        raise UserError(
            f"compare takes from 2 to {len(ascii_uppercase)} runs or models, not {len(references)}"
        )
    compared_runs = list(map(_load_run, ascii_uppercase, references, strict=False))
    scored_runs = [run for run in compared_runs if run.predictions is not None]
    predictions, summary = _select_shared_samples(
        {run.name: run.predictions for run in compared_runs if run.predictions is not None}
    )
    curves = {
        run.name: run.learning_curve for run in compared_runs if run.learning_curve is not None
    }
    if len(predictions) < 2 and len(curves) < 2:
        raise UserError(
            f"only '{next(iter(curves))}' has a learning curve, and it has no test predictions; "
            "expected two runs with learning curves, or two with test predictions"
        )
    targets = _find_common_targets(scored_runs)
    _check_labels(predictions, targets)
    records = [
        _compare_pair(predictions, names, target)
        for target in targets
        for names in combinations(predictions, 2)
    ]
    logger.info(summary)
    legend = "; ".join(run.name for run in compared_runs)
    table = ResultTable(records, [RowGroup(legend, list(map(_format_record, records)))])
    if store.is_read_only():
        logger.warning("The store is read-only, so the figures and the differences are not logged.")
        return table
    try:
        with runs.start_run("compare", {}) as run:
            run.set_name(f"compare {' '.join(references)}"[:_MAX_RUN_NAME_LENGTH])
            run.log_params({"runs": " ".join(c.summary.run_id for c in compared_runs)})
            notes = _log_artifacts(run, predictions, curves, targets, records)
            run.set_description(_describe_comparison(compared_runs, summary, table, notes))
    except store.PermissionDeniedError as error:
        logger.warning(f"The figures and the differences are not logged, since {error}")
    return table


def _load_run(letter: str, reference: str) -> _ComparedRun:
    summary = _find_run(reference)
    predictions = summary.read_predictions()
    learning_curve = summary.read_table("learning_curve")
    if predictions is None and learning_curve is None:
        raise UserError(
            f"{reference} has no test predictions; expected a training run or a learning curve. "
            "For a run with repeats, pass one of its children"
        )
    return _ComparedRun(summary, f"{letter}: {summary.name}", predictions, learning_curve)


def _find_run(reference: str) -> RunSummary:
    """Logged predictions have no model, so their name means their latest run."""
    try:
        return load_summary(resolve_run_id(reference))
    except UserError:
        for summary in reversed(search_summaries({"cicy.job": "predictions"})):
            if reference.lower() in (
                summary.algorithm,
                f"{summary.algorithm}:{summary.targets.name}",
            ):
                return summary
        raise


def _select_shared_samples(predictions: _TablesByName) -> tuple[_TablesByName, str]:
    """Return the samples that all the tables have, in one order, and a sentence on their number."""
    if not predictions:
        return {}, "The runs have learning curves, and no test predictions."
    indexed = {
        name: table.set_index([table["hash"].to_numpy(), table.groupby("hash").cumcount()])
        for name, table in predictions.items()  # a file may hold a matrix several times
    }
    shared_index = reduce(pd.Index.intersection, (table.index for table in indexed.values()))
    counts = ", ".join(f"{name[0]} has {len(table):,}" for name, table in predictions.items())
    if shared_index.empty:
        raise UserError(
            f"the runs share no test row ({counts}), and a paired test needs some; train them with "
            "the same split and split_seed, or use cicy evaluate"
        )
    shared_index = shared_index.sort_values()
    tables = {name: t.loc[shared_index].reset_index(drop=True) for name, t in indexed.items()}
    return tables, f"Compared on the {len(shared_index):,} test rows that the runs share; {counts}."


def _find_common_targets(scored_runs: list[_ComparedRun]) -> tuple[Target, ...]:
    """Return the targets that every run learned, or raise a UserError if there are none."""
    common_targets = tuple(
        target
        for first_run in scored_runs[:1]
        for target in first_run.summary.targets
        if all(target.name in run.summary.targets.columns for run in scored_runs)
    )
    if len(scored_runs) > 1 and not common_targets:
        details = "; ".join(
            f"'{run.name}' learned {', '.join(run.summary.targets.columns)}" for run in scored_runs
        )
        raise UserError(f"the runs learned different targets ({details}); expected one in common")
    return common_targets


def _check_labels(predictions: _TablesByName, targets: tuple[Target, ...]) -> None:
    """Raise a UserError unless the aligned `predictions` have equal labels for `targets`."""
    for target, names in product(targets, pairwise(predictions)):
        first_labels, second_labels = (predictions[name][f"{target.name}_exact"] for name in names)
        if mismatch_count := int((first_labels != second_labels).sum()):
            raise UserError(
                f"'{names[0]}' and '{names[1]}' have different {target.name} labels on "
                f"{mismatch_count} of their {len(first_labels)} test rows; a paired test needs "
                "equal labels"
            )


def _compare_pair(
    predictions: _TablesByName, names: tuple[str, str], target: Target
) -> dict[str, Any]:
    """Return the scores of the two runs `names` on `target`, and the p-value of the difference."""
    labels = predictions[names[0]][f"{target.name}_exact"]
    outputs = [predictions[name][target.name] for name in names]
    if target.is_discrete:
        first_errors, second_errors = (values != labels for values in outputs)
        scores = {
            "first_accuracy": 1 - first_errors.mean(),
            "second_accuracy": 1 - second_errors.mean(),
        }
    else:  # the test is then the sign test, on which run has the smaller error
        first_errors, second_errors = ((values - labels).abs() for values in outputs)
        scores = {
            "first_rmse": np.sqrt((first_errors**2).mean()),
            "second_rmse": np.sqrt((second_errors**2).mean()),
        }
    is_first_better = first_errors < second_errors
    is_second_better = second_errors < first_errors
    first_better_count = int(is_first_better.sum())
    second_better_count = int(is_second_better.sum())
    return {
        "target": target.name,
        "first": names[0],
        "second": names[1],
        "rows": len(first_errors),
        **{column: float(f"{score:.4g}") for column, score in scores.items()},
        "only_first_right": first_better_count,
        "only_second_right": second_better_count,
        "mcnemar_p": compute_mcnemar_p_value(first_better_count, second_better_count),
    }


def _format_record(record: dict[str, Any]) -> dict[str, Any]:
    """Return `record` for display, with the runs' letters in place of their names."""
    row = {"target": record["target"], "pair": f"{record['first'][0]}, {record['second'][0]}"}
    for name, value in list(record.items())[3:]:
        is_score = name.endswith("_accuracy")
        row[name.removesuffix("_accuracy")] = Score(value) if is_score else value
    return row | {"mcnemar_p": float(f"{record['mcnemar_p']:.2g}")}


def _describe_comparison(
    compared_runs: list[_ComparedRun], summary: str, table: ResultTable, notes: list[str]
) -> str:
    links = [format_link(run.name, run.summary.link) for run in compared_runs]
    rows = table.groups[0].rows
    legend = "`mcnemar_p` is the chance of so uneven a count if the two were equally good."
    results = [format_groups([RowGroup("", rows)], "ui").strip(), legend] if rows else []
    return "\n\n".join(["; ".join(links), *results, summary, *filter(None, notes)])


def _log_artifacts(
    run: runs.Run,
    predictions: _TablesByName,
    curves: _TablesByName,
    targets: tuple[Target, ...],
    records: list[dict[str, Any]],
) -> list[str]:
    """Log the tables and the figures to `run`, and return the notes on truncated tables."""
    notes = []
    with TemporaryDirectory() as temp_directory:
        output_directory = Path(temp_directory)
        plot_directory = output_directory / "plots"
        if records:
            write_table(pd.DataFrame(records), output_directory, "comparison")
            differences = _create_difference_table(predictions, [t.name for t in targets])
            notes.append(write_table(differences, output_directory, "differences"))
        if records and (names := tuple(t.name for t in targets if t.kind != "category")):
            save_figure(plot_overlaid_residuals(predictions, names), plot_directory / "residuals")
        if curves:
            save_figure(plot_learning_curves(curves), plot_directory / "learning_curves")
        run.log_artifacts(output_directory)
        logger.info(
            f"The figures and the list of disagreements are in {run.get_artifact_address('')}"
        )
    return notes


def _create_difference_table(predictions: _TablesByName, targets: list[str]) -> pd.DataFrame:
    """Return the samples on which the runs disagree, with a column for each target and run."""
    first_table = next(iter(predictions.values()))
    columns = {"id": first_table["id"]}
    is_different = np.zeros(len(first_table), bool)
    for target in targets:
        columns[f"{target}_exact"] = first_table[f"{target}_exact"]
        for name, table in predictions.items():
            letter = name[0]
            columns[f"{target}_{letter}"] = table[target]
            is_different |= table[target] != first_table[target]
    sample_columns = first_table.filter(["manifold", "ambient", "matrix"])
    differences = pd.DataFrame(columns).join(sample_columns)[is_different]
    matrix_ids = first_table["hash"][is_different]
    manifold_ids = differences.get("manifold", [None] * len(differences))
    dimension = FOURFOLD if "h31_exact" in first_table else THREEFOLD
    return differences.assign(
        **find_user_catalog_ids(matrix_ids, manifold_ids, dimension, differences)
    )
