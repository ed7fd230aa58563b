"""Cross-validation of a shallow model's candidates, which prunes those that trail the best."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from cicy_mlflow.config.base import Config
from cicy_mlflow.errors import DivergedError
from cicy_mlflow.models.targets import Target
from cicy_mlflow.runtime.parallel import map_parallel

type FitFunction[Params] = Callable[[np.ndarray, np.ndarray, Params, int], Any]
"""A function of features, labels, parameters and a seed that returns an object with `predict`."""

_PRUNING_FOLD_COUNTS = (1, 2, 4)
# How far a candidate may trail the best after one fold. The margin shrinks as 1 / folds.
_PRUNING_MARGIN = 0.004
_MAX_PREDICTION = 1e9


@dataclass
class Trial:
    """One candidate. `predictions` are out of fold, and NaN on the folds that were not run."""

    params: Any
    predictions: np.ndarray = field(repr=False)
    completed_fold_count: int = 0
    score: float = 0.0
    offset: float = 0.0


@dataclass
class PruningCrossValidator:
    """Scores candidates of `fit_estimator` over `folds`, each with the best of `offsets`."""

    fit_estimator: FitFunction
    x: np.ndarray
    y: np.ndarray
    folds: np.ndarray
    target: Target
    offsets: tuple[float, ...]
    seed: int
    trials: list[Trial] = field(default_factory=list)
    best_trial: Trial | None = None

    def evaluate_candidates(self, candidates: Sequence[Config]) -> list[float]:
        """Return a score for each of `candidates`, which is an estimate for a pruned one."""
        trials = [Trial(params, np.full(len(self.y), np.nan)) for params in candidates]
        fold_ids = np.unique(self.folds)
        best = self.best_trial
        fold_counts = [count for count in _PRUNING_FOLD_COUNTS if best and count < len(fold_ids)]
        running = trials
        for start, stop in pairwise([0, *fold_counts, len(fold_ids)]):
            self._predict_folds(running, fold_ids[start:stop])
            is_scored = np.isin(self.folds, fold_ids[:stop])
            self._update_scores(running, is_scored, stop)
            if best:
                running = [t for t in running if not self._should_prune(t, best, is_scored)]
        self.trials += trials
        self.best_trial = max([best, *running] if best else running, key=lambda trial: trial.score)
        return [trial.score for trial in trials]

    def to_dataframe(self, names: Sequence[str]) -> pd.DataFrame:
        """Return a row for each trial, with the values of the parameters `names`."""
        return pd.DataFrame(
            {"trial": number, "cv_accuracy": trial.score}
            | {"folds": trial.completed_fold_count, "rounding": trial.offset}
            | {name: getattr(trial.params, name) for name in names}
            for number, trial in enumerate(self.trials, 1)
        )

    def _predict_folds(self, trials: list[Trial], fold_ids: np.ndarray) -> None:
        trial_folds = [(trial, self.folds == fold_id) for trial in trials for fold_id in fold_ids]
        calls = [
            (self.fit_estimator, self.x, self.y, trial.params, self.seed, is_held_out)
            for trial, is_held_out in trial_folds
        ]
        results = map_parallel(_predict_fold, calls, local_job_count=-1)
        for (trial, is_held_out), predictions in zip(trial_folds, results, strict=True):
            trial.predictions[is_held_out] = predictions

    def _update_scores(self, trials: list[Trial], is_scored: np.ndarray, fold_count: int) -> None:
        labels = self.y[is_scored]
        fold_bias = 0.0
        if best := self.best_trial:  # its scores measure how much easier these folds are
            raw = best.predictions[is_scored]
            fold_bias = self.target.compute_score(raw, labels, best.offset) - best.score
        for trial in trials:
            raw = trial.predictions[is_scored]
            trial.completed_fold_count = fold_count
            trial.offset = self.target.select_offset(raw, labels, self.offsets)
            trial.score = self.target.compute_score(raw, labels, trial.offset) - fold_bias

    def _should_prune(self, trial: Trial, best: Trial, is_scored: np.ndarray) -> bool:
        """Prune `trial` if it trails `best`, or if it improves on no sample in two folds."""
        if trial.score <= best.score - _PRUNING_MARGIN / trial.completed_fold_count:
            return True
        scores, best_scores = (
            self.target.compute_sample_scores(t.predictions[is_scored], self.y[is_scored], t.offset)
            for t in (trial, best)
        )
        return trial.completed_fold_count >= 2 and not (scores > best_scores).any()


def fit_without_warnings[Params](
    fit_estimator: FitFunction[Params], x: np.ndarray, y: np.ndarray, params: Params, seed: int
) -> Any:
    """Call `fit_estimator` with `x`, `y`, `params` and `seed`, ignoring convergence warnings."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit_estimator(x, y, params, seed)


def _predict_fold(
    fit_estimator: FitFunction,
    x: np.ndarray,
    y: np.ndarray,
    params: Config,
    seed: int,
    is_held_out: np.ndarray,
) -> np.ndarray:
    """A diverged fit scores badly, and does not fail the search."""
    is_fitted = ~is_held_out
    try:
        estimator = fit_without_warnings(fit_estimator, x[is_fitted], y[is_fitted], params, seed)
    except DivergedError:
        return np.full(is_held_out.sum(), _MAX_PREDICTION)
    return np.nan_to_num(estimator.predict(x[is_held_out])).clip(-_MAX_PREDICTION, _MAX_PREDICTION)
