"""Evaluation of a network's candidates, which prunes those that trail the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cicy_mlflow.errors import DivergedError
from cicy_mlflow.models.calibration import NEAREST_OFFSET
from cicy_mlflow.models.neural.regressor import KerasRegressor
from cicy_mlflow.runtime.parallel import map_parallel
from cicy_mlflow.training.base import FitContext
from cicy_mlflow.training.neural.params import NeuralParams
from cicy_mlflow.training.neural.trainer import History, Trainer

type RegressorFactory = Callable[[FitContext, Any], KerasRegressor]

# A trial is pruned at a quarter, half or three quarters of its intervals, if its least error so
# far is this many times that of the best trial at the same interval.
_PRUNING_RATIO = 1.3
# R² has no lower bound, and an extreme score would distort the surrogate model.
_MIN_SCORE = -1.0


class NetworkTrial(NamedTuple):
    """One trained candidate. Only the best trial keeps its `weights`."""

    params: Any
    score: float
    is_complete: bool
    history: pd.DataFrame
    weights: list[np.ndarray]


@dataclass
class PruningNetworkEvaluator:
    """Trains candidates from `create_regressor`, and scores them on the validation samples."""

    create_regressor: RegressorFactory
    context: FitContext
    trials: list[NetworkTrial] = field(default_factory=list)

    @property
    def best_trial(self) -> NetworkTrial:
        """The complete trial with the highest score."""
        return max(self.trials, key=lambda trial: (trial.is_complete, trial.score))

    def evaluate_candidates(self, candidates: Sequence[NeuralParams]) -> list[float]:
        """Train each of `candidates`, and return its score."""
        best_errors = self.best_trial.history["val_error"].cummin().tolist() if self.trials else []
        calls = [
            (self.create_regressor, self.context, params, best_errors) for params in candidates
        ]
        new_trials = map_parallel(_run_trial, calls)
        self.trials += new_trials
        best = self.best_trial
        self.trials = [t if t is best else t._replace(weights=[]) for t in self.trials]
        return [trial.score for trial in new_trials]

    def to_dataframe(self, names: Sequence[str]) -> pd.DataFrame:
        """Return a row for each trial, with the values of the parameters `names`."""
        return pd.DataFrame(
            {"trial": number, "val_accuracy": trial.score, "rounds": len(trial.history)}
            | {"dropped": not trial.is_complete, "target": self.context.targets.name}
            | {name: getattr(trial.params, name) for name in names}
            for number, trial in enumerate(self.trials, 1)
        )


def _run_trial(
    create_regressor: RegressorFactory,
    context: FitContext,
    params: NeuralParams,
    best_errors: list[float],
) -> NetworkTrial:
    regressor = create_regressor(context, params)
    is_pruned = False

    def should_prune(history: History, interval_count: int) -> bool:
        nonlocal is_pruned
        pruning_counts = [quarter * interval_count // 4 for quarter in (1, 2, 3)]
        if len(history) < len(best_errors) and len(history) in pruning_counts:
            min_error = min(metrics["val_error"] for metrics in history)
            is_pruned = min_error > _PRUNING_RATIO * best_errors[len(history) - 1]
        return is_pruned

    targets = context.targets
    try:
        history = Trainer(regressor, context, params).train_network(should_prune)
    except DivergedError:
        if not best_errors:
            raise
        worst_score = 0.0 if all(target.is_discrete for target in targets) else _MIN_SCORE
        return NetworkTrial(params, worst_score, False, pd.DataFrame(), [])
    columns = zip(
        targets, regressor.predict(context.val.inputs).T, context.val.labels.T, strict=True
    )
    scores = [target.compute_score(raw, labels, NEAREST_OFFSET) for target, raw, labels in columns]
    score = max(float(np.mean(scores)), _MIN_SCORE)
    return NetworkTrial(params, score, not is_pruned, history, regressor.model.get_weights())
