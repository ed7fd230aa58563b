"""The leaderboard: runs with equal settings in one row, in groups that share their test samples."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.evaluate import ROW_COUNT_BASELINE
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.tracking import store
from cicy_mlflow.training.metrics import MetricKey, format_score_column, get_primary_metrics
from cicy_mlflow.workflows.run_summaries import RunSummary, search_comparable_groups

type Record = dict[str, Any]
"""One row of the leaderboard, by column name."""

# These select the training samples, so they are compared between all the rows of a group. Their
# usual values are not shown.
_DATA_SETTINGS = {"train_fraction": "0.8", "train_filter": "", "max_rows": "", "order": "canonical"}
# The `manifold` split of release 0.2 had no groups, and so has other test samples.
_LEGACY_MANIFOLD_SPLIT = "manifold-0.2"


class Entry(NamedTuple):
    """The `run` with the best validation score of `run_count` with equal settings, as a `record`.

    `differences` are its settings that differ within its group.
    """

    run: RunSummary
    run_count: int
    record: Record
    differences: dict[str, str]


class LeaderboardGroup(NamedTuple):
    """The `entries` whose test samples have one `digest`, ranked on validation."""

    digest: str
    entries: list[Entry]

    @property
    def title(self) -> str:
        """The dataset, the target and the test samples, in words."""
        run, _, record, _ = self.entries[0]
        parts = [f"{record['dataset']}, {record['target']}: rows that the model has not seen"]
        if run.job != "evaluate":
            text = "{dataset}, {target}: {split} split, {outliers} outliers, seed {split_seeds}"
            parts = [text.format_map(record)]
        if test_filter := run.get_param("test_filter"):
            parts.append(f"tested on {test_filter}")
        trained = [entry for entry in self.entries if entry.run.job != "evaluate"]
        shared = _find_shared_values([entry.record for entry in trained])
        if fraction := shared.get("train_fraction"):
            parts.append(f"{100 * fraction:.3g}% training")
        if max_rows := shared.get("max_rows"):
            parts.append(f"limited to {max_rows:,} rows")
        settings = _find_shared_values([entry.run.settings for entry in trained])
        if train_filter := settings.get("train_filter"):
            parts.append(f"trained on {train_filter}")
        return ", ".join(parts)


def build_leaderboard(filters: Mapping[str, str | None] | None = None) -> list[LeaderboardGroup]:
    """Return the groups of comparable runs. `filters` maps a column to values joined by commas."""
    groups = search_comparable_groups()
    if not groups:
        raise UserError(
            f"{store.get_store_name()} holds no finished training run; start one with cicy train"
        )
    record_by_run = {run: _create_record(run) for group in groups for run in group.runs}
    for column, accepted_values in (filters or {}).items():
        if accepted_values:
            record_by_run = _filter_records(record_by_run, column, accepted_values)
    leaderboard = [
        LeaderboardGroup(digest, _create_entries(records))
        for digest, runs in groups
        if (records := {run: record_by_run[run] for run in runs if run in record_by_run})
    ]
    return sorted(leaderboard, key=_get_group_order)


def _create_entries(record_by_run: Mapping[RunSummary, Record]) -> list[Entry]:
    runs_by_settings: dict[tuple, list[RunSummary]] = {}
    for run in sorted(record_by_run, key=_get_rank):
        data_key = run.get_param("dataset_checksum"), run.get_param("outliers")
        key = (run.algorithm, run.job, data_key, *sorted(run.settings.items()))
        runs_by_settings.setdefault(key, []).append(run)
    best_runs = [runs[0] for runs in runs_by_settings.values()]
    settings_by_model: dict[tuple[str, str], list[dict[str, str]]] = {}
    for run in best_runs:
        settings_by_model.setdefault((run.algorithm, run.job), []).append(run.settings)
    shared_by_model = {key: _find_shared_values(group) for key, group in settings_by_model.items()}
    shared = _find_shared_values([_get_data_settings(r) for r in best_runs if r.job != "evaluate"])
    usual_values = _DATA_SETTINGS | {"dataset": best_runs[0].dataset}
    usual_values["outliers"] = best_runs[0].get_param("outliers")
    entries = []
    for runs in runs_by_settings.values():
        run = runs[0]
        differences = {
            name: value
            for name, value in _get_data_settings(run).items()
            if name not in shared and value not in ("", usual_values[name])
        }
        for name, value in run.settings.items():
            if name not in (*shared_by_model[run.algorithm, run.job], *_DATA_SETTINGS):
                differences[name] = value
        # An exact repetition of a run does not count as another trial.
        count = len({(r.get_param("seed"), r.get_score("val"), r.get_score("test")) for r in runs})
        entries.append(Entry(run, count, record_by_run[run], differences))
    return entries


def _get_rank(run: RunSummary) -> tuple[Any, ...]:
    """A `train_filter` changes the validation samples, so such runs rank apart.

    Of runs without a validation score, the latest is first.
    """
    score = run.get_score("val")
    return (
        run.get_param("train_filter", ""),
        score is None,
        -(run.start_time if score is None else score),
    )


def _get_data_settings(run: RunSummary) -> dict[str, str]:
    settings = {name: run.settings.get(name, "") for name in _DATA_SETTINGS}
    settings |= {"dataset": run.dataset, "outliers": run.get_param("outliers", "")}
    return settings | {"max_rows": str(run.row_limit or "")}


def _find_shared_values(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    first, *others = mappings or [{}]
    return {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}


def _get_metric(run: RunSummary, key: MetricKey | str, statistic: str = "mean") -> float | None:
    return _round_score(run.get_metric(key, statistic))


def _round_score(score: float | None) -> float | None:
    return None if score is None else round(score, 4)


def _create_record(run: RunSummary) -> Record:
    default_features = run.get_param(
        "features", "matrix" if run.job in ("train", "repeats") else None
    )
    feature_sets = [run.get_param(f"{n}.features", default_features) for n in run.targets.columns]
    max_rows = run.row_limit
    fraction = run.get_param("fitted_fraction" if max_rows else "train_fraction")
    seconds = run.get_metric("wall_time_seconds")
    return {
        "dataset": run.dataset,
        "target": run.targets.name,
        "algorithm": run.algorithm,
        "train_fraction": None if fraction is None else float(fraction),
        "val": _round_score(run.get_score("val")),
        **_get_test_scores(run),
        "baseline_h11": _get_metric(run, ROW_COUNT_BASELINE),
        "seconds": None if seconds is None else round(seconds),
        "run_id": run.run_id,
        "features": "+".join(dict.fromkeys(filter(None, feature_sets))) or None,
        "split": _format_split(run),
        "outliers": run.get_param("outliers"),
        "split_seeds": _format_split_seeds(run),
        "max_rows": max_rows,
    }


def _get_test_scores(run: RunSummary) -> dict[str, float | None]:
    """Return the `test_*` columns. Those of a threefold's Hodge numbers are always present."""
    scores: dict[str, float | None] = dict.fromkeys(
        f"test_{name}{suffix}" for name in THREEFOLD.hodge_names for suffix in ("", "_low", "_high")
    )
    via_euler_key = MetricKey("test", "accuracy", "h21", "via_euler")
    scores["test_h21_via_euler"] = _get_metric(run, via_euler_key)
    for key in get_primary_metrics("test", run.targets):
        column = format_score_column(key)
        scores[column] = _get_metric(run, key)
        if run.job == "repeats":
            scores[f"{column}_sd"] = _get_metric(run, key, "std")
        elif key.measure == "accuracy":
            for bound in ("low", "high"):
                scores[f"{column}_{bound}"] = _get_metric(run, key.add_qualifier(bound))
    return scores


def _format_split(run: RunSummary) -> str:
    split = run.get_param("split")
    if split == "extrapolate":
        return f"{split}>{run.get_param('threshold')}"
    if split == "manifold" and not run.get_param("groups"):
        return _LEGACY_MANIFOLD_SPLIT
    return split


def _format_split_seeds(run: RunSummary) -> str | None:
    if (first_seed := run.get_param("split_seed")) is None or run.repeat_count == 1:
        return first_seed
    return f"{first_seed}-{int(first_seed) + run.repeat_count - 1}"


def _filter_records(
    record_by_run: Mapping[RunSummary, Record], column: str, accepted_values: str
) -> dict[RunSummary, Record]:
    terms = {value.strip().lower() for value in accepted_values.split(",")}
    matches = {
        run: record
        for run, record in record_by_run.items()
        if terms & _get_filter_terms(column, record[column])
    }
    if not matches:
        available_values = ", ".join(sorted({str(r[column]) for r in record_by_run.values()}))
        raise UserError(
            f"no run has {column} {accepted_values}; expected one of {available_values}"
        )
    return matches


def _get_filter_terms(column: str, value: Any) -> set[str]:
    """Return the terms that select `value`. A split or a file also matches without its suffix."""
    text = str(value).lower()
    if column == "dataset":
        return {text, re.sub(r"-[0-9a-f]{8}(-given)?$", "", text)}
    return {text, re.split("[->]", text)[0]} if column == "split" else {text}


def _get_group_order(group: LeaderboardGroup) -> tuple[Any, ...]:
    """Order by dataset and target, with the default split first."""
    run, _, record, _ = group.entries[0]
    return (
        record["dataset"],
        record["target"],
        record["split"] != "manifold",
        record["outliers"] != "keep",
        *(record[name] or "" for name in ("split", "outliers", "split_seeds")),
        run.get_param("test_filter", ""),
    )
