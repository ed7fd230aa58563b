"""The default networks on the four-folds, against the baseline commit."""

from benchmarks import baseline
from benchmarks.measure import measure_command


def run_benchmark() -> None:
    for measure in (baseline.measure_cicy, lambda *arguments: measure_command("cicy", *arguments)):
        measure("data", "derive", "fourfolds")  # neither side is timed while it derives the list
    params = {"dataset": "fourfolds", "target": "all"}
    baseline.compare_runs("equivariant", 2, {"h31": 0.999, "h22": 0.981}, **params)
    baseline.measure_run("inception", **params, split_seed=baseline.SPLIT_SEEDS[0])
