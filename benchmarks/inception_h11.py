"""The main job as users type it, against the baseline commit."""

import mlflow

from benchmarks import baseline

_MATRIX_BY_NAME = {
    "quintic": [[5]],
    "bicubic": [[3], [3]],
    "tetraquadric": [[2], [2], [2], [2]],
    "Schoen": [[1, 1], [3, 0], [0, 3]],
    "Tian-Yau": [[3, 0, 1], [0, 3, 1]],
}


def run_benchmark() -> None:
    for result in baseline.compare_runs("inception", 4, {"h11": 0.997}, target="h11"):
        model = mlflow.pyfunc.load_model(result.run.data.tags["cicy.model"])
        predictions = model.predict(list(_MATRIX_BY_NAME.values()))
        print(
            predictions.set_axis(list(_MATRIX_BY_NAME))[["h11_raw", "h11_exact", "agrees", "seen"]]
        )
