"""Timing calls and whole commands."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PROJECT_ROOT = Path(__file__).parent.parent


class Measurement(NamedTuple):
    """The cost of a command. `megabytes` is the peak memory of its largest single process."""

    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure_command(*arguments: object, exit_code: int = 0, **environment: str) -> Measurement:
    """Run `arguments` with the extra variables `environment`, and require `exit_code`.

    This file launches the command as a small script, since a child inherits its parent's peak
    memory.
    """
    launcher = [sys.executable, __file__, *map(str, arguments)]
    process = subprocess.run(launcher, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode != exit_code:
        raise RuntimeError(process.stderr)
    seconds, megabytes = map(float, process.stdout.split())
    return Measurement(seconds, megabytes, process.stderr)


def time_call(call: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the seconds that `call` takes, at its fastest in `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


if __name__ == "__main__":
    start = time.perf_counter()
    return_code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))
    sys.exit(return_code)
