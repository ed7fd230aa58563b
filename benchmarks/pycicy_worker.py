"""Times pyCICY in its own environment: matrices as JSON on stdin, and results on stdout."""

import contextlib
import json
import signal
import sys
import time

import numpy as np
from pyCICY import CICY

TIMEOUT_SECONDS = 10


def raise_timeout(*_arguments):
    raise TimeoutError


def time_with_timeout(function, argument):
    """After a timeout the result is None, and the seconds are a lower bound."""
    result = None
    start_time = time.perf_counter()
    with contextlib.suppress(TimeoutError), contextlib.redirect_stdout(sys.stderr):
        signal.alarm(TIMEOUT_SECONDS)
        result = function(argument)
    signal.alarm(0)
    return result, time.perf_counter() - start_time


def compute_intersections(manifold):
    manifold.triple = manifold.quadruple = np.array([])  # the constructor has cached them
    is_threefold = manifold.nfold == 3
    tensor = manifold.triple_intersection() if is_threefold else manifold.quadruple_intersection()
    return np.round(tensor).tolist()


def measure_matrix(matrix):
    manifold, seconds = time_with_timeout(CICY, [[sum(row) - 1, *row] for row in matrix])
    if manifold is None:
        return {"hodge_seconds": seconds}
    hodge_indices = [2, 1] if manifold.nfold == 3 else [3, 2, 1, 4]  # h11, h21, h31 and h22
    intersections, intersection_seconds = time_with_timeout(compute_intersections, manifold)
    return {
        "hodge_seconds": seconds,
        "hodge": [round(float(manifold.h[index])) for index in hodge_indices],
        "intersection_seconds": intersection_seconds,
        "intersections": intersections,
    }


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, raise_timeout)
    print(json.dumps([measure_matrix(matrix) for matrix in json.load(sys.stdin)]))
