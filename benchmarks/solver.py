"""Exact values from Python, and deriving the threefolds, against the baseline commit."""

import json
import random
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import baseline
from benchmarks.measure import measure_command, time_call
from cicy_mlflow import hodge_numbers, hodge_table, load_dataset
from tests.support.matrices import create_batch, shuffle_matrix

_TIME_HODGE_TABLE = """
import json, timeit, numpy, cicy_mlflow
for matrices in (json.load(open("matrices.json")), numpy.load("matrices.npy")):
    print(min(timeit.repeat(lambda: cicy_mlflow.hodge_table(matrices), number=1, repeat=3)))
"""


def run_benchmark() -> None:
    generator = random.Random(0)
    samples = generator.choices(load_dataset()["matrix"].tolist(), k=30_000)
    matrices = [shuffle_matrix(matrix, generator) for matrix in samples]
    array = create_batch(matrices).entries.astype(int)
    Path("matrices.json").write_text(json.dumps(matrices))
    np.save("matrices.npy", array)
    output = baseline.measure_python("-c", _TIME_HODGE_TABLE).output
    list_seconds, array_seconds = map(float, output.split()[-2:])
    for title, inputs, baseline_seconds in (
        ("hodge_table, 30,000 from lists", matrices, list_seconds),
        ("hodge_table, 30,000 from an array", array, array_seconds),
    ):
        seconds = time_call(partial(hodge_table, inputs), 3)
        baseline.print_ratio(title, seconds, baseline_seconds)
    milliseconds_each = time_call(lambda: list(map(hodge_numbers, matrices[:1000])))
    print(f"hodge_numbers, once compiled code is loaded: {milliseconds_each:.2f} ms a matrix")
    seconds = min(measure_command("cicy", "data", "derive").seconds for _ in range(2))
    baseline_seconds = baseline.measure_cicy("data", "derive").seconds
    baseline.print_ratio("cicy data derive", seconds, baseline_seconds)
