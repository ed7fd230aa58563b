"""The whole threefold study, against the baseline commit. Target: 2 times faster on 2 cores."""

import os

from benchmarks import baseline
from benchmarks.measure import measure_command


def run_benchmark() -> None:
    arguments = ["reproduce", *(["--only", os.environ["ONLY"]] if "ONLY" in os.environ else [])]
    measurement = measure_command("cicy", *arguments)
    print(measurement.output[measurement.output.index("# The study, reproduced") :], flush=True)
    baseline_seconds = baseline.measure_cicy(*arguments).seconds
    baseline.print_ratio(f"cicy {' '.join(arguments)}", measurement.seconds, baseline_seconds, 2)
