"""An h11 Inception, loaded, served and behind `cicy predict`, against plain Keras `predict`.

Targets: 2.5 times Keras on a batch; 10 ms for one; 100,000 through
`cicy predict` in linear time and under 2 GB.
"""

import statistics
import subprocess
from collections.abc import Callable
from functools import partial

import mlflow
import requests

from benchmarks.measure import measure_command, time_call
from benchmarks.plain_keras import build_inception
from benchmarks.reading import write_random_matrices
from cicy_mlflow import load_dataset
from cicy_mlflow.tracking.model_uri import load_model
from tests.support.matrices import create_batch
from tests.support.processes import find_free_port, is_reachable, kill_process_group, wait_until

_MODEL_URI = "models:/cicy-inception-original-h11@champion"

type Predictor = Callable[[list], object]


def _measure_rate(predict: Predictor, matrices: list) -> float:
    return len(matrices) / time_call(partial(predict, matrices), 3)


def _print_speed(title: str, predict: Predictor, matrices: list, keras_rate: float) -> None:
    rate = _measure_rate(predict, matrices)
    latency = statistics.median(time_call(partial(predict, [matrix])) for matrix in matrices[::40])
    print(
        f"{title}: {rate:.0f} a second, ratio {rate / keras_rate:.1f}; "
        f"one in {1000 * latency:.1f} ms"
    )


def _measure_server(matrices: list, keras_rate: float) -> None:
    port = find_free_port()
    command = f"mlflow models serve -m {_MODEL_URI} --env-manager local -p {port}".split()
    server = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )

    def post_matrices(batch: list) -> None:
        url = f"http://127.0.0.1:{port}/invocations"
        requests.post(url, json={"inputs": batch}).raise_for_status()

    try:
        wait_until(lambda: is_reachable(f"http://127.0.0.1:{port}/ping"))
        _print_speed("the served model", post_matrices, matrices, keras_rate)
    finally:
        kill_process_group(server)


def run_benchmark() -> None:
    measure_command("cicy", "train", "inception", "--epochs", 1, "--train-fraction", 0.05)
    matrices = load_dataset()["matrix"].tolist()[::2]
    batch = create_batch(matrices)
    network = build_inception(jit_compile=True)
    padded = batch.pad_entries((12, 15)).astype("float32")[..., None]
    keras_rate = _measure_rate(lambda _: network.predict(padded, verbose=0), matrices)
    print(f"plain Keras, on a prepared array: {keras_rate:.0f} a second")
    bundle = load_model(_MODEL_URI).bundle
    network_rate = _measure_rate(lambda _: bundle.predict_raw(batch), matrices)
    print(f"our network alone: {network_rate:.0f} a second")
    model = mlflow.pyfunc.load_model(_MODEL_URI)
    _print_speed("the loaded model", model.predict, matrices, keras_rate)
    _measure_server(matrices, keras_rate)
    for count in (10_000, 100_000):
        path = write_random_matrices(count)
        measurement = measure_command("cicy", "predict", path, "--model", _MODEL_URI, "-o", "o.csv")
        print(f"cicy predict, {count:,} matrices: {measurement}", flush=True)
