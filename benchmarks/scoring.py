"""Scoring outputs for the four-folds, against loading their split. Target: at most twice."""

import sys

from benchmarks.measure import measure_command

# Each side pays for its own imports. The store exists, and the list is derived.
_SCRIPT = """
import time
import cicy_mlflow as cicy
start = time.perf_counter()
data = cicy.load_split("fourfolds", target="all")
loaded = time.perf_counter()
val, test = (part.y + 0.2 * (part.y % 7 - 3) for part in (data.val, data.test))
cicy.log_predictions(data, val=val, test=test, name="benchmark", figures={figures})
print(len(test), loaded - start, time.perf_counter() - loaded)
"""


def run_benchmark() -> None:
    measure_command(sys.executable, "-c", "import cicy_mlflow as c; c.load_split('fourfolds')")
    for figures in (True, False):
        measurement = measure_command(sys.executable, "-c", _SCRIPT.format(figures=figures))
        count, load_seconds, score_seconds = map(float, measurement.output.split()[-3:])
        print(
            f"{count:,.0f} test rows, figures={figures}: load_split {load_seconds:.1f} s, "
            f"log_predictions {score_seconds:.1f} s; ratio {score_seconds / load_seconds:.2f} "
            "(target 2 or less)"
        )
