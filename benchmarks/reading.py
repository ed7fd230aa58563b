"""`cicy hodge` on small, large and past-the-limit input.

Targets: help in 0.3 s; one matrix in 0.5 s; a million matrices in 2 GB; a refusal in 2 s.
"""

import gzip
import json
import os
import random
from pathlib import Path

from benchmarks import baseline
from benchmarks.measure import measure_command
from cicy_mlflow.datasets.catalogs.builtin import read_threefold_catalog

_OVERSIZED_INPUTS = {
    "dense 60 x 60": lambda: str([[1] * 60] * 60),
    "valid, but 1 x 200": lambda: str([[5] + [1] * 199]),
    "nested 100,000 deep": lambda: "[" * 10**5,
    "a row of 10 million": lambda: "[[" + "1," * 10**7,
    "a line of 100 MB": lambda: "1 " * (5 * 10**7),
    "a number of 100,000 digits": lambda: f'{{"matrix": [[{"9" * 10**5}]]}}',
    "a document of 300 MB": lambda: "[[" + " " * (3 * 10**8),
}


def write_random_matrices(count: int) -> Path:
    """Write `count` listed matrices, drawn at random and with shuffled rows, to a new file."""
    generator = random.Random(0)
    path = Path(f"{count}.jsonl")
    matrices = read_threefold_catalog("original").batch.tolist()
    with path.open("w") as file:
        for matrix in generator.choices(matrices, k=count):
            file.write(json.dumps({"matrix": generator.sample(matrix, len(matrix))}) + "\n")
    return path


def run_benchmark() -> None:
    print("help:", measure_command("cicy", "--help"))
    print("one typed matrix:", measure_command("cicy", "hodge", "[[1, 1], [4, 1]]"))
    print("info:", measure_command("cicy", "info", "[[1, 1], [4, 1]]"))
    for title, create_text in _OVERSIZED_INPUTS.items():
        Path("oversized.gz").write_bytes(gzip.compress(create_text().encode(), 1))
        script = "ulimit -v 2000000; exec cicy hodge oversized.gz"
        measurement = measure_command("sh", "-c", script, exit_code=1)
        assert "Traceback" not in measurement.output, measurement.output
        print(f"refusing {title}: {measurement.seconds:.2f} s")
    max_count = int(os.environ.get("LARGEST", 10**6))
    measure_command("cicy", "hodge", write_random_matrices(1000), "-o", "out.csv")  # to compile
    for count in (max_count // 100, max_count):
        arguments = "hodge", write_random_matrices(count), "--format", "csv", "-o", "out.csv"
        measurement = measure_command("cicy", *arguments)
        baseline_seconds = baseline.measure_cicy(*arguments).seconds
        title = f"{count:,} matrices, in {measurement.megabytes:.0f} MB"
        baseline.print_ratio(title, measurement.seconds, baseline_seconds)
