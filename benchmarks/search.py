"""Our search against a plain BayesSearchCV, on the same space, folds, rows and cores.

Target: 5 times faster at equal accuracy, over three splits. Both sides are shortened alike.
"""

import time
import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import SVR
from skopt import BayesSearchCV

from cicy_mlflow.config.param_specs import list_searchable_names
from cicy_mlflow.models.targets import Target
from cicy_mlflow.training.bayesian_search import (
    create_search_dimension,
    create_surrogate_model,
    run_search,
)
from cicy_mlflow.training.estimators.cross_validation import PruningCrossValidator
from cicy_mlflow.training.estimators.preprocessing import fit_feature_map
from cicy_mlflow.training.splits import assign_folds
from tests.support.training import create_job

_TRIAL_COUNT = 17
_SPLIT_SEEDS = (10, 11, 12)
_H11 = Target("h11")

# Each reference estimator, its train_fraction, and scikit-learn's names where ours differ.
_REFERENCES = {
    "svr": (SVR(), 0.25, {}),
    "random_forest": (RandomForestRegressor(random_state=0), 0.05, {}),
    "gradient_boosting": (
        HistGradientBoostingRegressor(early_stopping=False, random_state=0),
        0.25,
        {"n_estimators": "max_iter"},
    ),
}


def _compute_accuracy(labels: np.ndarray, raw: np.ndarray) -> float:
    return _H11.compute_score(raw, labels, _H11.select_offset(raw, labels, _H11.candidate_offsets))


def _compare_searches(algorithm_name: str, split_seed: int) -> list[float]:
    """Return the seconds of our search and of the reference, and then their validation scores."""
    estimator, train_fraction, sklearn_names = _REFERENCES[algorithm_name]
    job = create_job(algorithm_name, train_fraction=train_fraction, split_seed=split_seed)
    fit_estimator = job.algorithm.fit_estimator
    context = job.create_fit_context()
    params = job.hyperparameters.params[0]
    feature_map = fit_feature_map(params.features, "h11", context.train.inputs)
    x = feature_map.transform(context.train.inputs)
    y = context.train.labels[:, 0]
    folds = assign_folds(context.train.group_ids, params.folds, 0)
    names = list_searchable_names(type(params))

    start_time = time.perf_counter()
    validator = PruningCrossValidator(fit_estimator, x, y, folds, _H11, _H11.candidate_offsets, 0)
    run_search(validator.evaluate_candidates, names, params, _TRIAL_COUNT, 0)
    model = fit_estimator(x, y, validator.best_trial.params, 0)
    seconds = time.perf_counter() - start_time

    start_time = time.perf_counter()
    dimensions = {
        sklearn_names.get(name, name): create_search_dimension(
            type(params).model_fields[name], getattr(params, name)
        )
        for name in names
    }
    surrogate = create_surrogate_model(list(dimensions.values()), np.random.RandomState(0))
    reference = BayesSearchCV(
        estimator,
        dimensions,
        optimizer_kwargs={"base_estimator": surrogate},
        n_iter=_TRIAL_COUNT,
        scoring=make_scorer(_compute_accuracy),
        cv=PredefinedSplit(folds),
        n_jobs=-1,
        random_state=0,
    ).fit(x, y)
    reference_seconds = time.perf_counter() - start_time

    val_x = feature_map.transform(context.val.inputs)
    scores = [
        _compute_accuracy(context.val.labels[:, 0], m.predict(val_x)) for m in (model, reference)
    ]
    return [seconds, reference_seconds, *scores]


def run_benchmark() -> None:
    warnings.simplefilter("ignore")
    for name in _REFERENCES:
        results = np.array([_compare_searches(name, split_seed) for split_seed in _SPLIT_SEEDS])
        seconds, reference_seconds, score, reference_score = results.mean(axis=0)
        leads = ", ".join(f"{100 * lead:+.1f}" for lead in results[:, 2] - results[:, 3])
        print(
            f"{name}: {seconds:.1f} s and {score:.1%} on validation, BayesSearchCV "
            f"{reference_seconds:.1f} s and {reference_score:.1%}; "
            f"ratio {reference_seconds / seconds:.1f}; our lead on each split {leads}",
            flush=True,
        )
