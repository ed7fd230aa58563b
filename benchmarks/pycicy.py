"""Exact values against pyCICY 0.5.2, which runs in the Python that PYCICY_PYTHON names.

Targets: equal values; Hodge numbers of four-folds 10,000 times faster on a batch, and
intersection numbers 100 times.
"""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import time_call
from cicy_mlflow import hodge_table, invariants
from cicy_mlflow.datasets.manifold_ids import load_catalog

_SAMPLE_COUNTS = {"original": 20, "fourfolds": 12}
_COPY_COUNT = 2000


def run_benchmark() -> None:
    if "PYCICY_PYTHON" not in os.environ:
        print("skipped: set PYCICY_PYTHON, as docs/benchmarks.md describes")
        return
    worker = [os.environ["PYCICY_PYTHON"], Path(__file__).with_name("pycicy_worker.py")]
    for name, count in _SAMPLE_COUNTS.items():
        catalog = load_catalog(name)
        batch = catalog.batch[np.random.default_rng(0).choice(len(catalog.matrix_ids), count)]
        matrices = batch.tolist()
        results = json.loads(subprocess.check_output(worker, input=json.dumps(matrices), text=True))
        copies = np.tile(batch.entries, (_COPY_COUNT, 1, 1))
        seconds = time_call(partial(hodge_table, copies), 2) / _COPY_COUNT
        pycicy_seconds = sum(result["hodge_seconds"] for result in results)
        table = hodge_table(matrices)[list(catalog.dimension.hodge_names)].to_numpy().tolist()
        equal_count = sum(r.get("hodge") == row for r, row in zip(results, table, strict=True))
        finished = [(m, r) for m, r in zip(matrices, results, strict=True) if "hodge" in r]
        print(
            f"{name}, Hodge numbers: {1e6 * seconds / count:.1f} us a matrix; "
            f"pyCICY {pycicy_seconds / count:.2f} s; ratio {pycicy_seconds / seconds:,.0f}; "
            f"equal for {equal_count} of the {len(finished)} of {count} that it finished",
            flush=True,
        )
        _compare_intersections(finished)


def _compare_intersections(results: list[tuple[list, dict]]) -> None:
    seconds = time_call(lambda: [invariants(matrix).intersections for matrix, _ in results], 3)
    pycicy_seconds = sum(result["intersection_seconds"] for _, result in results)
    matches = [
        np.array_equal(result["intersections"], invariants(matrix).intersections)
        for matrix, result in results
        if result["intersections"] is not None
    ]
    print(
        f"  intersection numbers: {1000 * seconds / len(results):.2f} ms a matrix; pyCICY "
        f"{pycicy_seconds / len(results):.2f} s; ratio {pycicy_seconds / seconds:,.0f}; "
        f"equal for {sum(matches)} of {len(matches)}",
        flush=True,
    )
