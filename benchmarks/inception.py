"""The main job as users type it, against plain Keras with the paper recipe.

Targets: under 3 GB; 10 times faster in total, and 3 times for each step.
"""

import sys

from benchmarks import baseline
from benchmarks.measure import PROJECT_ROOT, measure_command
from benchmarks.plain_keras import BATCH_SIZE

# The paper recipe, in the published order, first passes 99% on validation after 160 to 180
# epochs, and then stops early after 200 more. That takes hours, so only its steps are timed.
_PAPER_EPOCH_COUNT = 160 + 200


def _time_keras_step(uses_onednn: bool, uses_xla: bool, step_count: int) -> float:
    script = [sys.executable, "-m", "benchmarks.plain_keras", uses_xla, step_count]
    measurement = measure_command(
        *script, TF_ENABLE_ONEDNN_OPTS=str(int(uses_onednn)), PYTHONPATH=str(PROJECT_ROOT)
    )
    seconds = float(measurement.output.split()[-1])
    print(f"plain Keras, oneDNN={uses_onednn}, XLA={uses_xla}: {1000 * seconds:.0f} ms a step")
    return seconds


def run_benchmark() -> None:
    keras_step_seconds = min(
        _time_keras_step(uses_onednn=False, uses_xla=True, step_count=16),
        _time_keras_step(uses_onednn=False, uses_xla=False, step_count=8),
        _time_keras_step(uses_onednn=True, uses_xla=False, step_count=2),
    )
    result = baseline.measure_run("inception", target="h11")
    metrics = result.run.data.metrics
    step_seconds = metrics["fit_seconds"] / metrics["steps_run"]
    paper_seconds = keras_step_seconds * metrics["train_rows"] / BATCH_SIZE * _PAPER_EPOCH_COUNT
    print(
        f"a step, with compiling and validation: {1000 * step_seconds:.0f} ms, "
        f"{keras_step_seconds / step_seconds:.1f} times faster\n"
        f"paper recipe, {_PAPER_EPOCH_COUNT} epochs: {paper_seconds:.0f} s; "
        f"ratio {paper_seconds / result.measurement.seconds:.0f}"
    )
