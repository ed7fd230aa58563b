"""Machine learning the Hodge numbers of complete intersection Calabi-Yau manifolds.

Each name loads what it needs when it is first used, so that importing this is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cicy_mlflow.api.datasets import engineered_features, load_dataset, load_split
    from cicy_mlflow.api.geometry import hodge_numbers, hodge_table, invariants, reduce
    from cicy_mlflow.api.scoring import evaluate_model, explain_model, log_predictions
    from cicy_mlflow.api.training import learning_curve, run_sweep, train
    from cicy_mlflow.geometry.dimensions import FourfoldHodgeNumbers, HodgeNumbers
    from cicy_mlflow.workflows.experiments.rerun import repeat_run

__version__ = "0.2.0"
# The loader of every saved model reads this name, to decide whether this release can load it.
MODEL_FORMAT_VERSION = 4
__all__ = [
    "FourfoldHodgeNumbers",
    "HodgeNumbers",
    "engineered_features",
    "evaluate_model",
    "explain_model",
    "hodge_numbers",
    "hodge_table",
    "invariants",
    "learning_curve",
    "load_dataset",
    "load_split",
    "log_predictions",
    "reduce",
    "repeat_run",
    "run_sweep",
    "train",
]

_MODULE_BY_NAME = {
    "FourfoldHodgeNumbers": "geometry.dimensions",
    "HodgeNumbers": "geometry.dimensions",
    "engineered_features": "api.datasets",
    "evaluate_model": "api.scoring",
    "explain_model": "api.scoring",
    "hodge_numbers": "api.geometry",
    "hodge_table": "api.geometry",
    "invariants": "api.geometry",
    "learning_curve": "api.training",
    "load_dataset": "api.datasets",
    "load_split": "api.datasets",
    "log_predictions": "api.scoring",
    "reduce": "api.geometry",
    "repeat_run": "workflows.experiments.rerun",
    "run_sweep": "api.training",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
