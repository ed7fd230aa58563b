"""The command that runs benchmarks by name."""

import compileall
import os
import platform
import sys
import time
import traceback
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measure import PROJECT_ROOT, measure_command

NAMES = (
    "inception",
    "inception_h11",
    "inception_h21",
    "search",
    "muon",
    "equivariant",
    "training",
    "solver",
    "pycicy",
    "reading",
    "predicting",
    "exploring",
    "sweep",
    "many_runs",
    "scoring",
    "fourfolds",
    "fourfold_networks",
    "reproduce",
)


def _try_benchmark(name: str) -> bool:
    """Return whether the benchmark `name` succeeds. A failure does not stop the others."""
    print(f"\n{name}, at {time.strftime('%H:%M')}", flush=True)
    try:
        import_module(f"benchmarks.{name}").run_benchmark()
    except Exception:
        traceback.print_exc()
        return False
    return True


def main(names: Annotated[list[str] | None, typer.Argument(help=", ".join(NAMES))] = None) -> None:
    """Run some benchmarks, or all, against a temporary store and cache."""
    if unknown_names := set(names or ()) - set(NAMES):
        raise typer.BadParameter(f"{unknown_names.pop()} is not one of {', '.join(NAMES)}")
    print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
    compileall.compile_dir(PROJECT_ROOT / "cicy_mlflow", quiet=1)  # as an install does
    with TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
        os.environ["CICY_HOME"] = directory
        os.environ.setdefault("CICY_CACHE", f"{directory}/cache")
        # These runs create the store, and compile what a first run would.
        no_search = ("--n-iter", 0, "--figures", "false")
        measure_command("cicy", "train", "gradient_boosting", "--target", "favourable", *no_search)
        measure_command("cicy", "train", "linear", *no_search)
        failed_names = [name for name in names or NAMES if not _try_benchmark(name)]
    if failed_names:
        sys.exit(f"\nThese benchmarks failed: {', '.join(failed_names)}")


typer.run(main)
