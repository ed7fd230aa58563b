"""Sweeps: a child run for each cell of a grid and each seed, and a table of their scores."""

import math
import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from pydantic import Field

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.config.base import AUTO, Config, get_fields
from cicy_mlflow.config.groups import DataConfig, ExecutionConfig
from cicy_mlflow.config.parsing import find_field_name, format_value, parse_params
from cicy_mlflow.constants import EXTENSION_BY_OUTPUT_FORMAT, THREEFOLD_CATALOGS
from cicy_mlflow.datasets.dataset import get_dataset_path
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.plots.style import save_figure
from cicy_mlflow.evaluation.plots.summaries import plot_sweep
from cicy_mlflow.formats.output import open_output
from cicy_mlflow.formats.tables import ResultTable, write_result_table
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.runs import Run, start_run
from cicy_mlflow.training.base import Algorithm
from cicy_mlflow.workflows.experiments.cells import JobSpec, run_jobs
from cicy_mlflow.workflows.experiments.grids import MAX_RUN_COUNT, parse_grid
from cicy_mlflow.workflows.experiments.sweep_table import (
    CellResult,
    create_score_table,
    create_sweep_table,
    describe_sweep,
)
from cicy_mlflow.workflows.run_logging import format_params
from cicy_mlflow.workflows.train.init_model import pin_init_model
from cicy_mlflow.workflows.train.job import get_algorithm_fields

# The sweep's own figure and table replace those of its runs, unless a user asks for them.
_CELL_DEFAULTS: dict[str, Any] = {"figures": False, "curve": "false"}


class SweepConfig(Config):
    """The parameters that a sweep adds to those of its algorithm."""

    grid: str = Field("", description="a parameter's values, as n_estimators=50,200; repeatable")
    seeds: int = Field(1, ge=1, le=MAX_RUN_COUNT, description="the number of seeds of each cell")


_OWN_NAMES = tuple(get_fields(SweepConfig, ExecutionConfig))


class SweepResult(NamedTuple):
    """A finished sweep. Its `metrics` count the runs, and `result_table` has their scores."""

    run_id: str
    metrics: dict[str, float]
    result_table: ResultTable

    @property
    def table(self) -> pd.DataFrame:
        """The mean and the standard deviation of each score, with a row for each cell."""
        return pd.DataFrame(self.result_table.records)


class _Cell(NamedTuple):
    """The `values` of one point of the grid, and a job for each of its seeds and splits."""

    values: dict[str, Any]
    specs: list[JobSpec]


def run_sweep(algorithm: Algorithm, raw_params: Mapping[str, Any]) -> SweepResult:
    """Train `algorithm` with `raw_params`, for each cell of their `grid`, and log the table.

    Finished runs are reused. A failed one is counted in the metric `failed`.
    """
    with start_run("sweep", {"algorithm": algorithm.name, **format_params(raw_params)}) as run:
        params = {
            name.lower() if name.lower() in _OWN_NAMES else name: v
            for name, v in raw_params.items()
        }
        grid = parse_grid(params.pop("grid", None) or {})
        own_params = {name: params.pop(name) for name in _OWN_NAMES if name in params}
        overrides = parse_params(get_fields(SweepConfig, ExecutionConfig), own_params)
        seed_count = SweepConfig.from_overrides(overrides).seeds
        execution = ExecutionConfig.from_overrides(overrides)
        _check_grid(grid, params, seed_count, execution)
        cells = _create_cells(algorithm, grid, params, seed_count, execution.repeats)
        specs = [spec for cell in cells for spec in cell.specs]
        _log_metadata(run, cells, seed_count, execution)
        datasets = {DataConfig.from_overrides(spec.overrides).dataset for spec in specs}
        is_large = _log_datasets(run, datasets)
        outcomes = iter(run_jobs(specs, run, execution.scheduler, False, is_large))
        results = [CellResult(c.values, [next(outcomes) for _ in c.specs]) for c in cells]
        all_outcomes = [outcome for result in results for outcome in result.outcomes]
        if not any(outcome.run for outcome in all_outcomes):
            raise UserError(f"every run of the sweep failed; the first: {all_outcomes[0].error}")
        metrics = {
            "cells": float(len(cells)),
            "runs": float(len(specs)),
            "reused": float(sum(outcome.is_reused for outcome in all_outcomes)),
            "failed": float(sum(outcome.run is None for outcome in all_outcomes)),
        }
        table = create_sweep_table(results)
        run.log_metrics(metrics)
        run.set_description(describe_sweep(results, table))
        _log_artifacts(run, results, table)
        return SweepResult(run.id, metrics, table)


def _check_grid(
    grid: dict[str, list[Any]],
    params: Mapping[str, Any],
    seed_count: int,
    execution: ExecutionConfig,
) -> None:
    run_count = math.prod(map(len, grid.values())) * seed_count * execution.repeats
    if run_count > MAX_RUN_COUNT:
        raise UserError(
            f"the grid, seeds and repeats make at least {run_count:,} runs, more than the limit of "
            f"{MAX_RUN_COUNT}; split the sweep"
        )
    if execution.resume:
        raise UserError("a sweep does not take resume; repeat its command to continue it")
    fixed_names = {name.lower() for name in (*params, *ExecutionConfig.model_fields)}
    if conflicts := [name for name in grid if name.lower() in fixed_names]:
        raise UserError(f"{conflicts[0]} is set for the whole sweep, so grid cannot vary it")


def _create_cells(
    algorithm: Algorithm,
    grid: dict[str, list[Any]],
    params: Mapping[str, Any],
    seed_count: int,
    repeat_count: int,
) -> list[_Cell]:
    """Parse every cell before any is trained. Cells that differ only in spelling are merged."""
    cell_by_key = {}
    for combination in product(*grid.values()):
        raw_values = dict(zip(grid, combination, strict=True))
        values: dict[str, Any] = {}
        if "algorithm" in raw_values:
            if algorithm.user_code.digest:
                raise UserError("grid can vary algorithm only for built-in algorithms and features")
            algorithm = load_algorithm(str(raw_values.pop("algorithm")))
            values["algorithm"] = algorithm.name
        fields = get_algorithm_fields(algorithm)
        for name, value in raw_values.items():
            if fields[find_field_name(fields, name)].annotation is str and isinstance(value, str):
                raw_values[name] = re.sub(r"^\[(.*)\]$", r"\1", value)  # they only protect commas
        defaults = {name: value for name, value in _CELL_DEFAULTS.items() if name in fields}
        overrides = defaults | pin_init_model(parse_params(fields, {**params, **raw_values}))
        for raw_name in raw_values:
            name = find_field_name(fields, raw_name)
            values[name] = overrides.get(name, AUTO)
        split_seed, seed = (overrides.get(name, 0) for name in ("split_seed", "seed"))
        seed_pairs = product(
            range(split_seed, split_seed + repeat_count), range(seed, seed + seed_count)
        )
        specs = [
            JobSpec(algorithm, overrides | {"split_seed": i, "seed": j}) for i, j in seed_pairs
        ]
        cell_by_key[tuple(map(format_value, values.values()))] = _Cell(values, specs)
    return list(cell_by_key.values())


def _log_metadata(
    run: Run, cells: list[_Cell], seed_count: int, execution: ExecutionConfig
) -> None:
    axes = {
        name: ",".join(dict.fromkeys(_format_grid_value(cell.values[name]) for cell in cells))
        for name in cells[0].values
    }
    grid = " ".join(f"{name}={values}" for name, values in axes.items())
    algorithm, overrides = cells[0].specs[0]
    name = "" if "algorithm" in axes else algorithm.name
    run.set_name(" ".join(filter(None, ["sweep", name, grid])), execution.run_name)
    params = {"algorithm": name, **{k: v for k, v in overrides.items() if k not in axes}}
    params |= {"grid": grid, "seeds": seed_count, "repeats": execution.repeats}
    run.log_params(format_params(params))


def _format_grid_value(value: Any) -> str:
    text = format_value(value)
    return f"[{text}]" if "," in text else text


def _log_datasets(run: Run, datasets: set[str]) -> bool:
    """Copy the files among `datasets` once for all children; return whether any is large."""
    others = sorted(datasets - set(THREEFOLD_CATALOGS))
    return None in [run.copy_dataset_file(get_dataset_path(name)) for name in others]


def _log_artifacts(run: Run, results: list[CellResult], table: ResultTable) -> None:
    with TemporaryDirectory() as temp_directory:
        for output_format, extension in EXTENSION_BY_OUTPUT_FORMAT.items():
            with open_output(Path(temp_directory, f"sweep{extension}")) as file:
                write_result_table(table, output_format, file)
        scores = create_score_table(results)
        if has_figure := len(scores) > scores["metric"].nunique():
            save_figure(
                plot_sweep(scores, list(results[0].values)), Path(temp_directory, "plots", "sweep")
            )
        run.log_artifacts(Path(temp_directory))
    logger.info(f"The table is {run.get_artifact_address('sweep.tex')}, and in every other format.")
    if has_figure:
        logger.info(f"The figure is {run.get_artifact_address('plots/sweep.pdf')}")
