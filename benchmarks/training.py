"""What a run adds to its fit, and how training and comparing grow on ten times the threefolds.

Targets: under 10 s for tracking, plots and model logging; no more than linear growth.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import measure_command
from cicy_mlflow.datasets.catalogs.builtin import read_threefold_catalog
from cicy_mlflow.geometry.splitting import enumerate_splits
from cicy_mlflow.workflows.run_summaries import search_summaries

_THREEFOLD_COUNT = 7868
_SHORT_JOBS = {
    "linear": ("--n-iter", 0, "--features", "pca"),
    "random_forest": ("--n-iter", 0),
    "inception": ("--epochs", 2),
}
_FROM_PYTHON = """
import sys, cicy_mlflow
from sklearn.linear_model import Ridge
cicy_mlflow.train(Ridge(), name="ridge", dataset=sys.argv[1])
"""


def _write_datasets() -> list[Path]:
    """Write files of determinantal splits of the listed matrices, within the same 12 x 15."""
    pool = [
        split.tolist()
        for matrix in read_threefold_catalog("original").batch.tolist()
        for is_effective in (False, True)
        for split in enumerate_splits(np.array(matrix), is_effective)
        if len(split) <= 12 and len(split[0]) <= 15
    ]
    paths = []
    for count in (_THREEFOLD_COUNT, 10 * _THREEFOLD_COUNT):
        paths.append(Path(f"{count}-splits.json"))
        paths[-1].write_text(json.dumps(random.Random(0).sample(pool, count)))
    return paths


def run_benchmark() -> None:
    datasets = ["original", *_write_datasets()]
    run_ids = {dataset: [] for dataset in datasets}
    for name, arguments in _SHORT_JOBS.items():
        for dataset in datasets:
            measurement = measure_command("cicy", "train", name, "--dataset", dataset, *arguments)
            run = search_summaries({"cicy.job": "train"})[-1]
            fit_seconds = run.metrics["fit_seconds"]
            run_seconds = run.metrics["wall_time_seconds"]
            print(
                f"{name} on {dataset}: {measurement}; the fit {fit_seconds:.1f} s, "
                f"the rest of the run {run_seconds - fit_seconds:.1f} s, "
                f"start-up {measurement.seconds - run_seconds:.1f} s",
                flush=True,
            )
            run_ids[dataset].append(run.run_id)
    for dataset in datasets[::2]:
        measurement = measure_command(sys.executable, "-c", _FROM_PYTHON, dataset)
        print(f"a custom estimator from Python, on {dataset}: {measurement}")
        measurement = measure_command("cicy", "compare", *run_ids[dataset])
        print(f"cicy compare, three runs on {dataset}: {measurement}")
    refusal = measure_command("cicy", "train", "svr", "--dataset", datasets[-1], exit_code=1)
    print(f"svr on {datasets[-1]}: {refusal}; {refusal.output.splitlines()[-1]}")
