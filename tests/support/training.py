"""Jobs that train quickly."""

from contextlib import contextmanager

from cicy_mlflow import algorithms
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.models.targets import Target, Targets
from cicy_mlflow.workflows.train.job import TrainingJob, get_algorithm_fields

FAST_PARAMS = {
    "convnet": {"epochs": 2, "filters": "4,4", "settle": 0},
    "dense": {"epochs": 2, "units": "8", "settle": 0},
    "equivariant": {"epochs": 2, "width": 4, "blocks": 1},
    "gradient_boosting": {"n_iter": 0, "n_estimators": 5},
    "inception": {"epochs": 2, "filters": "4,4", "settle": 0},
    "inception_aux": {"epochs": 2, "filters": "4", "side_units": "4", "settle": 0},
    "linear": {"n_iter": 3, "folds": 3},
    "linear_svr": {"n_iter": 0},
    "mlp": {"units": "8,4", "bottleneck": 3, "max_iter": 30},
    "random_forest": {"n_iter": 0, "n_estimators": 5},
    "recurrent": {"epochs": 2, "architecture": "hybrid", "units": "4", "filters": "2"},
    "stacking": {"n_iter": 2, "folds": 3, "members": "linear,mlp"},
    "svr": {"n_iter": 0},
}


def create_job(algorithm, **raw_params):
    """Return a job of `algorithm`, which is an Algorithm or the name of a built-in one."""
    if isinstance(algorithm, str):
        algorithm = algorithms.load_algorithm(algorithm)
    overrides = parse_params(get_algorithm_fields(algorithm), raw_params)
    return TrainingJob.from_overrides(algorithm, overrides)


@contextmanager
def run_eagerly():
    """Run networks without XLA, which for a few steps is many times faster than compiling."""
    from cicy_mlflow.models.neural.backend import tf

    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


def create_targets(*names, kind="whole", name=None):
    """Return the targets `names`, all of one `kind`."""
    return Targets(name or "_and_".join(names), tuple(Target(item, kind) for item in names))
