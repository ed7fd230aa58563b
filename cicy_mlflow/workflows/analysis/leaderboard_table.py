"""The columns of the leaderboard, for each output format."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.tables import NOTE_COLUMN, ResultTable, RowGroup, Score
from cicy_mlflow.training.metrics import format_score_column, get_primary_metrics
from cicy_mlflow.workflows.analysis.leaderboard import Entry, LeaderboardGroup

_LEADING_COLUMNS = ("dataset", "target", "algorithm", "train_fraction", "val")
_TRAILING_COLUMNS = (
    "baseline_h11", "seconds", "run_id", "features", "split", "outliers", "split_seeds", "max_rows",
)  # fmt: skip
_NOTE_BY_JOB = {"predictions": "trained elsewhere", "evaluate": "a stored model"}


def create_leaderboard_table(
    groups: Sequence[LeaderboardGroup], columns: str | None, output_format: str
) -> ResultTable:
    """Return `groups` as a table for `output_format`.

    `columns` names its columns or any parameters, joined by commas. By default the format decides.
    """
    entries = [entry for group in groups for entry in group.entries]
    known_names = (*_LEADING_COLUMNS, *_TRAILING_COLUMNS)
    score_names = [
        n for n in dict.fromkeys(chain(*(e.record for e in entries))) if n not in known_names
    ]
    names = [*_LEADING_COLUMNS, *score_names, *_TRAILING_COLUMNS]
    if columns:
        names = _parse_columns(columns, [*names, NOTE_COLUMN, "best_of"], entries)
    row_groups = []
    for group in groups:
        shown_names = names if columns else _select_columns(group, score_names, output_format)
        rows = [{n: _get_display_value(entry, n) for n in shown_names} for entry in group.entries]
        optional_names = () if columns else ("interval", "run_id", "seconds")
        row_groups.append(RowGroup(group.title, rows, optional_names))
    records = [{name: _get_value(entry, name) for name in names} for entry in entries]
    return ResultTable(records, row_groups)


def _parse_columns(columns: str, column_names: list[str], entries: list[Entry]) -> list[str]:
    param_names = {key.removeprefix("resolved.") for entry in entries for key in entry.run.params}
    name_by_key = {name.lower(): name for name in (*sorted(param_names), *column_names)}
    keys = [name.strip() for name in columns.lower().split(",")]
    if unknown_keys := [key for key in keys if key not in name_by_key]:
        raise UserError(
            f"there is no column {unknown_keys[0]!r}; the valid ones are "
            f"{', '.join(column_names)}, and any parameter of the runs"
        )
    return [name_by_key[key] for key in keys]


def _select_columns(
    group: LeaderboardGroup, score_names: list[str], output_format: str
) -> list[str]:
    keys = get_primary_metrics("test", group.entries[0].run.targets)
    test_names = [name for name in score_names if name in map(format_score_column, keys)]
    if output_format == "latex":
        return ["algorithm", "features", NOTE_COLUMN, "val", *test_names]
    interval = ["interval"] if len(keys) == 1 else []
    return ["algorithm", NOTE_COLUMN, "val", *test_names, *interval, "seconds", "run_id"]


def _get_value(entry: Entry, column: str) -> Any:
    run = entry.run
    if column in entry.record:
        return entry.record[column]
    if column == NOTE_COLUMN:
        return " ".join(f"{name}={value}" for name, value in entry.differences.items())
    if column == "best_of":
        return entry.run_count
    return run.get_param(column, run.params.get(column))


def _get_display_value(entry: Entry, column: str) -> Any:
    value = _get_value(entry, column)
    if column == NOTE_COLUMN:
        template = "latest of {}" if entry.record["val"] is None else "best of {} on validation"
        best_of = template.format(entry.run_count) if entry.run_count > 1 else ""
        return "; ".join(filter(None, [value, best_of, _NOTE_BY_JOB.get(entry.run.job)]))
    if column == "interval":
        (key,) = get_primary_metrics("test", entry.run.targets)
        bounds = [entry.record.get(f"{format_score_column(key)}_{end}") for end in ("low", "high")]
        return " to ".join(str(Score(bound)) for bound in bounds if bound is not None)
    if isinstance(value, float) and column.startswith(("val", "test_", "baseline")):
        return Score(value, entry.record.get(f"{column}_sd"))
    return value
