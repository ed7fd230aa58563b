"""`cicy eda` against the baseline commit, and `cicy info` on few and many matrices."""

from benchmarks import baseline
from benchmarks.measure import measure_command
from benchmarks.reading import write_random_matrices


def run_benchmark() -> None:
    seconds = measure_command("cicy", "eda").seconds
    baseline.print_ratio("cicy eda", seconds, baseline.measure_cicy("eda").seconds)
    for count in (10, 1000):
        path = write_random_matrices(count)
        measurement = measure_command("cicy", "info", path, "-o", "out.jsonl")
        print(f"cicy info, {count:,} matrices: {measurement}", flush=True)
