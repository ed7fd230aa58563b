"""The report: one HTML file with the leaderboard, its figures and each model's worst mistakes."""

import html
import json
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import pandas as pd

from cicy_mlflow import __version__
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.evaluate import ROW_COUNT_BASELINE
from cicy_mlflow.evaluation.html_pages import (
    format_element,
    format_image,
    format_matrix,
    format_page,
)
from cicy_mlflow.evaluation.plots.style import has_several_points
from cicy_mlflow.evaluation.plots.summaries import plot_score_against_time
from cicy_mlflow.evaluation.plots.training import plot_history, plot_learning_curves
from cicy_mlflow.formats.tables import RowGroup, format_groups
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.workflows.analysis.leaderboard import LeaderboardGroup, build_leaderboard
from cicy_mlflow.workflows.analysis.leaderboard_table import create_leaderboard_table
from cicy_mlflow.workflows.analysis.published_comparison import (
    describe_published_results,
    format_published_scores,
)
from cicy_mlflow.workflows.run_summaries import RunSummary, search_summaries

_MAX_DETAILED_GROUPS = 20
_MAX_DETAILED_MODELS = 16
_MAX_CURVE_COUNT = 8
_MISTAKE_COUNT = 6
_INTRODUCTION = (
    "Each section holds runs that were scored on the same test rows and labels. Scores are in per "
    "cent: accuracy, or R² or MCC where a test heading says so. The interval is Wilson's, at 95%. "
    "Rows are ranked on validation (val), and test scores select nothing. A configuration "
    "matrix has a row for each of its m projective spaces, and a column for each equation."
)


def create_report(filters: Mapping[str, str | None]) -> str:
    """Return the page for the runs that the leaderboard's `filters` select."""
    groups = build_leaderboard(filters)
    curve_runs = search_summaries({"cicy.job": "learning_curve"})[::-1]
    links = (
        f'<li><a href="#group-{number}">{html.escape(group.title)}</a></li>'
        for number, group in enumerate(groups, 1)
    )
    parts = [
        format_element(
            "p", f"Made by cicy-mlflow {__version__} on {date.today()}. {_INTRODUCTION}"
        ),
        f"<ol>{''.join(links)}</ol>" if len(groups) > 1 else "",
    ]
    if len(groups) > _MAX_DETAILED_GROUPS:
        note = (
            f"Only the first {_MAX_DETAILED_GROUPS} of the {len(groups)} sections have figures; "
            "select others with options such as --dataset and --target."
        )
        logger.warning(note)
        parts.append(format_element("p", note))
    for number, group in enumerate(groups, 1):
        parts.append(f'<h2 id="group-{number}">{html.escape(group.title)}</h2>')
        parts += _iter_table_parts(group)
        if number <= _MAX_DETAILED_GROUPS:
            parts += _iter_figure_parts(group, _select_curve_runs(group, curve_runs))
    return format_page("Learning the Hodge numbers of CICYs", parts)


def _select_curve_runs(group: LeaderboardGroup, curve_runs: list[RunSummary]) -> list[RunSummary]:
    """Return those of `curve_runs` that are for the test samples and an algorithm of `group`."""
    runs = [entry.run for entry in group.entries]
    parent_ids = {run.tags.get("mlflow.parentRunId") for run in runs}  # an old curve has no digest
    return [
        curve
        for curve in curve_runs
        if curve.algorithm in (run.algorithm for run in runs)
        and (
            curve.test_digest == group.digest
            or (not curve.test_digest and curve.run_id in parent_ids)
        )
    ]


def _iter_table_parts(group: LeaderboardGroup) -> Iterator[str]:
    (row_group,) = create_leaderboard_table([group], None, "html").groups
    rows = [
        {name: value for name, value in row.items() if name != "run_id"}
        | {"published %": format_published_scores(entry.run), "run": entry.run.run_id[:8]}
        for row, entry in zip(row_group.rows, group.entries, strict=True)
    ]
    yield f'<div class="scroll">{format_groups([RowGroup("", rows)], "html")}</div>'
    run = group.entries[0].run
    sentences = []
    if count := run.metrics.get("test_rows"):
        sentences.append(f"There are {count:,.0f} test rows.")
    if "h11" in run.targets.columns and (baseline := run.metrics.get(ROW_COUNT_BASELINE)):
        sentences.append(f"Guessing h11 = m scores {baseline:.2%}.")
    yield format_element("p", " ".join([*sentences, describe_published_results(run)]))


def _iter_figure_parts(group: LeaderboardGroup, curve_runs: list[RunSummary]) -> Iterator[str]:
    runs = [entry.run for entry in group.entries]
    times = pd.DataFrame(
        {"algorithm": run.algorithm, "seconds": seconds, "score": run.get_score("test")}
        for run in runs
        # The time of a model with members would omit theirs.
        if (seconds := run.get_metric("fit_seconds")) is not None and not run.get_param("members")
    )
    if has_several_points(times):
        yield format_image(plot_score_against_time(times), "Test score against training time")
    best_by_algorithm = {run.algorithm: run for run in reversed(runs)}
    best_runs = [run for run in runs if best_by_algorithm[run.algorithm] is run]
    curves: dict[str, pd.DataFrame] = {}
    for run in (*curve_runs, *best_runs[:_MAX_DETAILED_MODELS]):
        label = run.name.removeprefix("learning curve: ")[:60]
        if label not in curves and len(curves) < _MAX_CURVE_COUNT:
            table = _read_table(run, "learning_curve")
            if table is not None and has_several_points(table):
                curves[label] = table
    if curves:
        yield format_image(plot_learning_curves(curves), "Learning curves")
    for run in best_runs[:_MAX_DETAILED_MODELS]:
        yield from _iter_model_parts(run)
    if len(best_runs) > _MAX_DETAILED_MODELS:
        text = f"The mistakes are shown for {_MAX_DETAILED_MODELS} of the {len(best_runs)} models."
        yield format_element("p", text)


def _iter_model_parts(run: RunSummary) -> Iterator[str]:
    if run.job == "repeats":  # the details are those of its first split
        run = next(iter(search_summaries({"mlflow.parentRunId": run.run_id})), run)
    yield format_element("h3", run.name)
    mistakes = _read_table(run, "mistakes")
    if mistakes is None:
        yield format_element("p", "Its list of mistakes is not available.")
    elif mistakes.empty:
        yield format_element("p", "It makes no mistake on the test rows.")
    else:
        records = mistakes.head(_MISTAKE_COUNT).to_dict("records")
        yield format_element("p", "Its worst mistakes on the test rows:")
        yield f'<div class="matrices">{"".join(_format_mistake(run, r) for r in records)}</div>'
    history = _read_table(run, "history")
    if history is not None and has_several_points(history):
        yield format_image(plot_history(history), f"The training of {run.algorithm}")


def _format_mistake(run: RunSummary, record: Mapping[Any, Any]) -> str:
    lines = [str(record["id"])[:40]]
    for name in run.targets.columns:
        learned, exact = record[f"{name}_learned"], record[f"{name}_exact"]
        if learned != exact:
            texts = [f"{v:.4g}" if isinstance(v, float) else v for v in (learned, exact)]
            lines.append(f"{name}: learned {texts[0]}, exact {texts[1]}")
    return format_matrix(json.loads(record["matrix"]), lines)


def _read_table(run: RunSummary, stem: str) -> pd.DataFrame | None:
    """One run's missing files must not fail the report."""
    try:
        return run.read_table(stem)
    except (UserError, OSError, ValueError) as error:
        logger.warning(f"Could not read {stem}.csv of the run {run.run_id}: {error}")
        return None
