"""Inception for h21, against the baseline commit."""

from benchmarks import baseline


def run_benchmark() -> None:
    baseline.compare_runs("inception", 1, {"h21": 0.7}, target="h21")
