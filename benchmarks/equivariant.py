"""The equivariant network on the threefolds, against the baseline commit."""

from benchmarks import baseline


def run_benchmark() -> None:
    baseline.compare_runs("equivariant", 2, {"h11": 0.998}, target="h11")
    baseline.compare_runs("equivariant", 2, {"h21": 0.985}, target="h21")
