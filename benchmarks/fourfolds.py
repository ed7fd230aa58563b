"""The list of four-folds. Targets: first use in 3 minutes and 3 GB, and then 2 s to open it."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.measure import measure_command

_OPEN_LIST = "from cicy_mlflow.datasets.manifold_ids import load_catalog; load_catalog('fourfolds')"


def run_benchmark() -> None:
    measure = partial(measure_command, CICY_CACHE=str(Path("empty_cache").absolute()))
    for title in ("first use, with compiling", "opening it later"):
        print(f"{title}: {measure(sys.executable, '-c', _OPEN_LIST)}", flush=True)
    for arguments in (("hodge", "[[6]]"), ("info", "[[1, 1], [5, 1]]")):
        print(f"cicy {arguments[0]}, one typed four-fold: {measure('cicy', *arguments)}")
    for command in (
        "cicy hodge fourfolds -o out.csv",
        "cicy train equivariant --dataset fourfolds --target all --steps 1000",
        "cicy predict fourfolds -o out.csv",
    ):
        print(f"{command}: {measure(*command.split())}", flush=True)
