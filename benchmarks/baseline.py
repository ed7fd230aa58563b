"""Running an earlier commit beside the current code, through documented interfaces only."""

import io
import os
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Run

from benchmarks.measure import PROJECT_ROOT, Measurement, measure_command

# The targets are stated against the default, which is release 0.2.0.
COMMIT = os.environ.get("BASELINE", "5fe0893")
# No default was tuned on these splits.
SPLIT_SEEDS = (20, 21, 22)


class MeasuredRun(NamedTuple):
    """The `measurement` of a whole `mlflow run`, and its logged `run`."""

    measurement: Measurement
    run: Run


@cache
def _prepare_environment() -> dict[str, str]:
    directory = Path("baseline").absolute()
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=PROJECT_ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(directory, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", directory], check=True)
    environment = {
        "PYTHONPATH": str(directory),
        "MLFLOW_TRACKING_URI": f"sqlite:///{directory}/mlflow.db",
    }
    # Neither side is timed while it creates its store.
    create_store = "import mlflow; mlflow.search_experiments()"
    measure_command(sys.executable, "-c", create_store, **environment)
    return environment


def measure_python(*arguments: object) -> Measurement:
    """Measure Python with `arguments`, and with the baseline as its `cicy_mlflow`."""
    return measure_command(sys.executable, *arguments, **_prepare_environment())


def measure_cicy(*arguments: object) -> Measurement:
    """Measure the baseline's `cicy` command with `arguments`."""
    return measure_python("-m", "cicy_mlflow.cli", *arguments)


def measure_run(entry_point: str, is_baseline: bool = False, **params: object) -> MeasuredRun:
    """Measure and print a run of `entry_point` with `params`, in the baseline if `is_baseline`."""
    environment = _prepare_environment() if is_baseline else {"PYTHONPATH": str(PROJECT_ROOT)}
    arguments = [environment["PYTHONPATH"], "--env-manager", "local", "-e", entry_point]
    arguments += [f"-P{name}={value}" for name, value in params.items()]
    measurement = measure_command("mlflow", "run", *arguments, **environment)
    (run,) = MlflowClient(environment.get("MLFLOW_TRACKING_URI")).search_runs(["0"], max_results=1)
    scores = [
        f"{name} {run.data.metrics[f'test_accuracy_{name}']:.2%}"
        for name in run.data.tags["cicy.outputs"].split(",")
    ]
    title = f"{COMMIT if is_baseline else 'current'} {entry_point} {params}"
    print(f"  {title}: {measurement}, {', '.join(scores)}", flush=True)
    return MeasuredRun(measurement, run)


def compare_runs(
    entry_point: str, target_ratio: float, target_accuracies: dict[str, float], **params: object
) -> list[MeasuredRun]:
    """Run `entry_point` with `params` on each split seed, and the baseline on the first.

    Print the means beside `target_ratio` and `target_accuracies`, and return the current runs.
    """
    results = [measure_run(entry_point, **params, split_seed=seed) for seed in SPLIT_SEEDS]
    measure_cicy("train", "linear", "--n-iter", 0)  # the baseline compiles its geometry untimed
    baseline = measure_run(entry_point, is_baseline=True, **params, split_seed=SPLIT_SEEDS[0])
    seconds = mean(result.measurement.seconds for result in results)
    print_ratio(f"mlflow run, {entry_point}", seconds, baseline.measurement.seconds, target_ratio)
    for name, target in target_accuracies.items():
        accuracy = mean(result.run.data.metrics[f"test_accuracy_{name}"] for result in results)
        print(f"mean test accuracy of {name}: {accuracy:.2%} (target {target:.2%})", flush=True)
    return results


def print_ratio(
    title: str, seconds: float, baseline_seconds: float, target_ratio: float | None = None
) -> None:
    """Print `title`, the ratio of `baseline_seconds` to `seconds`, and any `target_ratio`."""
    target = f" (target {target_ratio:g})" if target_ratio else ""
    print(
        f"{title}: {seconds:.4g} s; {COMMIT} {baseline_seconds:.4g} s; "
        f"ratio {baseline_seconds / seconds:.1f}{target}",
        flush=True,
    )
