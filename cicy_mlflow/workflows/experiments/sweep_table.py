"""The scores of a sweep's cells, as a table and as a description."""

from collections.abc import Callable
from statistics import fmean, stdev
from typing import Any, NamedTuple

import pandas as pd

from cicy_mlflow.config.parsing import format_value
from cicy_mlflow.formats.markdown import format_code
from cicy_mlflow.formats.tables import (
    Links,
    ResultTable,
    RowGroup,
    Score,
    format_groups,
)
from cicy_mlflow.training.metrics import format_score_column, get_primary_metrics
from cicy_mlflow.workflows.experiments.cells import JobOutcome
from cicy_mlflow.workflows.run_summaries import RunSummary

# A description holds 8000 characters, and a link takes 100.
_MAX_DESCRIBED_CELLS = 20
_MAX_LINK_COUNT = 40


class CellResult(NamedTuple):
    """The `values` of one cell of a grid, and the `outcomes` of its seeds and splits."""

    values: dict[str, Any]
    outcomes: list[JobOutcome]

    @property
    def runs(self) -> list[RunSummary]:
        """The runs that finished."""
        return [outcome.run for outcome in self.outcomes if outcome.run]

    @property
    def scores(self) -> dict[str, list[float]]:
        """The validation score and each target's test score of the runs, by column name."""
        scores: dict[str, list[float]] = {}
        for run in self.runs:
            scores.setdefault("val", []).append(run.get_score("val") or 0)
            for key in get_primary_metrics("test", run.targets):
                scores.setdefault(format_score_column(key), []).append(run.metrics[str(key)])
        return scores


def create_sweep_table(results: list[CellResult]) -> ResultTable:
    """Return the mean and the sample standard deviation of the scores of each of `results`."""
    names = list(dict.fromkeys(name for result in results for name in result.scores))
    records = []
    rows = []
    for result in results:
        values = {name: _to_plain_value(value) for name, value in result.values.items()}
        scores = {name: _summarize_scores(result.scores.get(name)) for name in names}
        errors = [outcome.error for outcome in result.outcomes if outcome.error]
        statistics = {
            f"{name}_{statistic}": value
            for name, score in scores.items()
            for statistic, value in zip(("mean", "std"), score or (None, None), strict=True)
        }
        seconds = _summarize_scores([run.metrics["fit_seconds"] for run in result.runs])
        counts = {"runs": len(result.runs), "failed": len(errors)}
        records.append(
            values
            | statistics
            | counts
            | {"fit_seconds": round(seconds.value, 2) if seconds else None}
            | {"run_ids": " ".join(run.run_id for run in result.runs)}
            | {"error": errors[0] if errors else None}
        )
        rows.append(values | scores | counts | {"failed": len(errors) or None})
    notes = ["Mean ± standard deviation."] if any(len(r.runs) > 1 for r in results) else []
    if _count_distinct_values(results, lambda run: run.test_digest) > 1:
        notes.append("The cells differ in their test rows or labels.")
    if _count_distinct_values(results, _get_train_filter) > 1:
        notes.append("The cells differ in their validation rows.")
    return ResultTable(records, [RowGroup(" ".join(notes), rows)])


def _count_distinct_values(
    results: list[CellResult], get_value: Callable[[RunSummary], Any]
) -> int:
    return len({frozenset(map(get_value, result.runs)) for result in results if result.runs})


def _get_train_filter(run: RunSummary) -> str:
    return run.get_param("train_filter", "")


def create_score_table(results: list[CellResult]) -> pd.DataFrame:
    """Return a row for each test `score` of each run of `results`, with its `cell` and `metric`."""
    return pd.DataFrame(
        {"cell": tuple(map(format_value, result.values.values())), "metric": name, "score": score}
        for result in results
        for name, scores in result.scores.items()
        for score in scores
        if name != "val"
    )


def describe_sweep(results: list[CellResult], table: ResultTable) -> str:
    """Return the Markdown description of the sweep with `results`, whose scores are in `table`."""
    (group,) = table.groups
    link_count = max(_MAX_LINK_COUNT // min(len(results), _MAX_DESCRIBED_CELLS), 1)
    rows = [
        dict(row) | {"links": Links([run.link for run in result.runs[:link_count]])}
        for row, result in zip(group.rows[:_MAX_DESCRIBED_CELLS], results, strict=False)
    ]
    paragraphs = [format_groups([RowGroup(group.title, rows)], "ui").strip()]
    if len(rows) < len(results):
        paragraphs.append(f"These are {len(rows)} of {len(results)} cells; `sweep.csv` has all.")
    finished = [result for result in results if result.runs]
    holdout_count = _count_distinct_values(results, lambda r: (r.test_digest, _get_train_filter(r)))
    if len(finished) > 1 and holdout_count == 1:
        best = max(finished, key=lambda result: fmean(result.scores["val"]))
        settings = " ".join(f"{name}={format_value(value)}" for name, value in best.values.items())
        scores = ", ".join(f"{k} {_summarize_scores(v)}%" for k, v in best.scores.items())
        paragraphs.insert(0, f"The best cell on validation is {format_code(settings)}: {scores}.")
    if errors := [record["error"] for record in table.records if record["error"]]:
        paragraphs.append(f"The first failure: {format_code(errors[0][:500])}")
    return "\n\n".join(paragraphs)


def _summarize_scores(scores: list[float] | None) -> Score | None:
    return Score(fmean(scores), stdev(scores) if len(scores) > 1 else None) if scores else None


def _to_plain_value(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else format_value(value)
