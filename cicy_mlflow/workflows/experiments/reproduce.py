"""Reproduction of the published tables as child runs, with a report that compares the scores."""

import platform
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from cicy_mlflow import algorithms
from cicy_mlflow.config.base import AUTO, Overrides
from cicy_mlflow.config.groups import FigureConfig, RunNameConfig, SchedulerConfig, SeedConfig
from cicy_mlflow.config.parsing import format_value, parse_params
from cicy_mlflow.constants import FOURFOLDS
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.writers import format_markdown_row
from cicy_mlflow.runtime.cpu import get_cpu_count
from cicy_mlflow.tracking import runs
from cicy_mlflow.training.metrics import MetricKey
from cicy_mlflow.workflows.experiments.cells import JobOutcome, JobSpec, run_jobs
from cicy_mlflow.workflows.experiments.published_results import (
    SHALLOW_TABLES,
    STUDY_PROTOCOL,
    THREEFOLD_TABLES,
    PublishedResult,
    iter_published_results,
)
from cicy_mlflow.workflows.run_logging import format_params
from cicy_mlflow.workflows.train.job import get_no_search_params

_FORWARDED_PARAMS = ("seed", "split_seed", "outliers", "order", "figures")
_ALL_TABLES = (*THREEFOLD_TABLES, FOURFOLDS)
_REPORT_LEGEND = (
    "Test accuracy in per cent: ours, with the published figure in brackets. Both split by matrix."
)
_THREEFOLD_CAVEAT = (
    "Our shallow models fit on 80% of the rows and the study's on 90%. Equal matrices never "
    "straddle our split; about 8% of the study's favourable test rows have a twin in training."
)


class ReproduceConfig(FigureConfig, RunNameConfig, SchedulerConfig, SeedConfig):
    """The parameters of a reproduction: which cells to run, and what their runs inherit."""

    tables: str = Field("all", description=f"all, shallow, or any of {', '.join(_ALL_TABLES)}")
    only: str = Field("", description="the lists, targets and columns to keep, such as h11,pca")
    search: bool = Field(False, description="search again for the hyperparameters")
    original: str = Field("original", description="a file that replaces the original list")
    favourable: str = Field("favourable", description="a file that replaces the favourable list")
    fourfolds: str = Field("fourfolds", description="a file that replaces the four-fold list")
    split_seed: int = Field(0, ge=0, le=2**31, description="the seed of the data split")
    outliers: Literal["auto", "drop", "keep"] = Field(
        "auto", description="auto drops the outliers of the built-in threefold lists"
    )
    order: Literal["canonical", "given"] = Field(
        "canonical", description="given keeps a file's row and column order"
    )
    steps: int = Field(
        0, ge=0, le=10**9, description="training steps of each four-fold network; 0 for its default"
    )


def reproduce_study(raw_params: Mapping[str, Any]) -> None:
    """Run the table cells that `raw_params` select, then log and print the report.

    Finished runs are reused. If any cell fails, a UserError is raised after the report.
    """
    with runs.start_run("reproduce", raw_params) as run:
        overrides = parse_params(ReproduceConfig.model_fields, raw_params)
        config = ReproduceConfig.from_overrides(overrides)
        cells = _select_cells(config.tables.lower(), config.only.lower())
        run.set_name(f"reproduce {config.tables} {config.only}".strip(), config.run_name)
        run.log_params(format_params(dict(config) | {"scheduler": "", "run_name": ""}))
        outcomes = _run_cells(cells, config, run)
        table = pd.DataFrame(map(_create_report_record, cells, outcomes, strict=True))
        report = _format_report(table, overrides)
        with TemporaryDirectory() as temp_directory:
            Path(temp_directory, "report.md").write_text(report, encoding="utf-8")
            table.to_csv(Path(temp_directory, "report.csv"), index=False)
            run.log_artifacts(Path(temp_directory))
        failure_count = table["error"].count()
        run.set_description(report)
        run.log_metrics(
            {"cells": len(table), "reused": table["reused"].sum(), "failed": failure_count}
        )
        print(report)
        if failure_count:
            raise UserError(f"{failure_count} of {len(table)} cells failed; the report names them")


def _select_cells(tables: str, only: str) -> list[PublishedResult]:
    """Return the cells of `tables` that match `only` in each field for which it has a value."""
    tables_by_name: dict[str, tuple[str, ...]] = {
        "all": THREEFOLD_TABLES,
        "shallow": SHALLOW_TABLES,
        **{table: (table,) for table in _ALL_TABLES},
    }
    names = _parse_choices("tables", tables, list(tables_by_name))
    selected_tables = {table for name in names for table in tables_by_name[name]}
    cells = [cell for cell in iter_published_results() if cell.table in selected_tables]
    values_by_field = {
        field: {getattr(cell, field) for cell in cells} for field in ("dataset", "target", "column")
    }
    terms = _parse_choices("only", only, sorted(set().union(*values_by_field.values())))
    for field, values in values_by_field.items():
        if requested_values := values.intersection(terms):
            cells = [cell for cell in cells if getattr(cell, field) in requested_values]
    if not cells:
        raise UserError(f"the study has no cell for tables={tables} and only={only}")
    return cells


def _parse_choices(param_name: str, text: str, choices: list[str]) -> list[str]:
    tokens = text.replace(",", " ").split()
    if unknown_tokens := [token for token in tokens if token not in choices]:
        raise UserError(
            f"{param_name} must be among {', '.join(choices)}, not {unknown_tokens[0]!r}"
        )
    return tokens


def _create_overrides(cell: PublishedResult, config: ReproduceConfig) -> Overrides:
    dataset = getattr(config, cell.dataset)  # each built-in list has a parameter of its name
    overrides: dict[str, Any] = STUDY_PROTOCOL | {"dataset": dataset, "target": cell.target}
    if dataset != cell.dataset:
        overrides["outliers"] = "keep"
    overrides |= {
        name: value for name, value in config if name in _FORWARDED_PARAMS and value != AUTO
    }
    overrides |= cell.params
    if config.steps and cell.table == FOURFOLDS:
        overrides["steps"] = config.steps
    if not config.search:
        overrides |= get_no_search_params(algorithms.load_algorithm(cell.algorithm))
    return overrides


def _run_cells(
    cells: list[PublishedResult], config: ReproduceConfig, run: runs.Run
) -> list[JobOutcome]:
    """Return the outcome for each of `cells`. Cells that are scores of one job share its run."""
    keys = [(cell.algorithm, tuple(_create_overrides(cell, config).items())) for cell in cells]
    # The short jobs come last, so that no core is idle while a long one finishes.
    unique_keys = sorted(dict.fromkeys(keys), key=lambda key: key[0] in SHALLOW_TABLES)
    specs = [JobSpec(algorithms.load_algorithm(name), dict(items)) for name, items in unique_keys]
    # A search has its own workers, and each four-fold network needs gigabytes of memory.
    is_sequential = config.search or any(cell.table == FOURFOLDS for cell in cells)
    outcomes = run_jobs(specs, run, config.scheduler, True, is_sequential)
    outcome_by_key = dict(zip(unique_keys, outcomes, strict=True))
    return [outcome_by_key[key] for key in keys]


def _create_report_record(cell: PublishedResult, outcome: JobOutcome) -> dict[str, Any]:
    """Return the record of report.csv for `cell`. Its keys are the documented column names."""
    result = outcome.run
    metric_name = str(MetricKey("test", "accuracy", cell.target))
    return {
        "table": cell.table,
        "dataset": cell.dataset,
        "target": cell.target,
        "column": cell.column,
        "study": cell.accuracy,
        "algorithm": cell.algorithm,
        "ours": 100 * result.metrics[metric_name] if result else None,
        "run_id": result.run_id if result else None,
        "reused": outcome.is_reused,
        "error": outcome.error,
    }


def _format_report(table: pd.DataFrame, overrides: Overrides) -> str:
    """Return report.md for the records in `table`, with the command that `overrides` came from."""
    arguments = " ".join(
        f"-P {name}={format_value(value)}"
        for name, value in overrides.items()
        if name != "scheduler"
    )
    hardware = f"{platform.machine()}, cores: {get_cpu_count()}"
    has_threefolds = (table["table"] != FOURFOLDS).any()
    paragraphs = [
        "# The study, reproduced",
        f"`mlflow run . -e reproduce {arguments}`, on {hardware}.",
        f"{_REPORT_LEGEND} {_THREEFOLD_CAVEAT}" if has_threefolds else _REPORT_LEGEND,
    ]
    for name, records in table.groupby("table", sort=False):
        decimals = 2 if name == FOURFOLDS else 1
        paragraphs += [f"## {name}", _format_markdown_table(records, decimals)]
    for record in table.dropna(subset="error").to_dict("records"):
        paragraphs.append("Failed: {table} {dataset} {target} {column}: {error}".format_map(record))
    return "\n\n".join(paragraphs) + "\n"


def _format_markdown_table(records: pd.DataFrame, decimals: int) -> str:
    """Return one published table, with a row for each dataset and target in `records`."""
    columns = list(records["column"].unique())
    header = ["list", "target", *columns]
    rows = [header, ["---"] * len(header)]
    for (dataset, target), group in records.groupby(["dataset", "target"], sort=False):
        cell_by_column = {}
        for record in group.to_dict("records"):
            score = "failed" if pd.isna(record["ours"]) else f"{record['ours']:.{decimals}f}"
            cell_by_column[record["column"]] = f"{score} ({record['study']:g})"
        rows.append([dataset, target, *(cell_by_column.get(column, "") for column in columns)])
    return "\n".join(map(format_markdown_row, rows))
