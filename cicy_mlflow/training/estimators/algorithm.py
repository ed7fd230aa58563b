"""Shallow algorithms: a feature set, a Bayesian search, and one estimator for each target."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cicy_mlflow.config.base import Overrides
from cicy_mlflow.config.param_specs import list_searchable_names
from cicy_mlflow.models.calibration import NEAREST_OFFSET
from cicy_mlflow.models.estimators.regressor import EstimatorRegressor, OneVersusRest
from cicy_mlflow.models.feature_map import STUDY_FEATURE_SETS
from cicy_mlflow.models.targets import Target
from cicy_mlflow.training.base import (
    Algorithm,
    DatasetProfile,
    Defaults,
    FitContext,
    FitResult,
    ResolvedHyperparameters,
)
from cicy_mlflow.training.estimators.cross_validation import FitFunction
from cicy_mlflow.training.estimators.defaults import DefaultsGetter
from cicy_mlflow.training.estimators.params import (
    BaseEstimatorParams,
    EstimatorParams,
    FeatureSetParams,
)
from cicy_mlflow.training.estimators.target_trainer import TargetTrainer


@dataclass(frozen=True, kw_only=True)
class EstimatorAlgorithm[Params: BaseEstimatorParams](Algorithm[Params]):
    """An algorithm whose `fit_estimator(x, y, params, seed)` fits one target.

    `get_default_hyperparameters` and `best_features` cover h11 and h21, and every other target
    takes the entry for h21. `n_iter` and `folds` are the defaults of those parameters. The outputs
    of an algorithm that `is_classifier` are always rounded to the nearest class. Any other
    is fitted once for each category of such a target.
    """

    fit_estimator: FitFunction[Params]
    get_default_hyperparameters: DefaultsGetter
    best_features: dict[str, str]
    n_iter: int
    folds: int = 9
    is_classifier: bool = False
    large_dataset_max_rows: int = 100_000

    def get_defaults(self, profile: DatasetProfile, target: str, overrides: Overrides) -> Defaults:
        """Return the defaults for `target`, given `profile` and the user's `overrides`."""
        reference_target = "h11" if target == "h11" else "h21"
        features = self.best_features[reference_target]
        defaults: Defaults = {
            "n_iter": 0 if profile.is_large else self.n_iter,
            "folds": self.folds,
            "rounding": NEAREST_OFFSET,
            "curve": "if_quick",
        }
        if issubclass(self.params_class, FeatureSetParams):
            defaults["augment"] = "none"
        if issubclass(self.params_class, EstimatorParams):
            # A user who sets a hyperparameter asks for exactly that model.
            defaults["baseline_fallback"] = overrides.keys() <= EstimatorParams.model_fields.keys()
            if profile.is_favourable and target == "h11" and features == "matrix":
                features = "num_cp"  # which nearly always equals h11
        features = overrides.get("features", self.default_features or features)
        study_features = features if features in STUDY_FEATURE_SETS else "pca"
        hyperparameters = self.get_default_hyperparameters(
            profile.is_favourable, reference_target, study_features
        )
        return defaults | {"features": features} | hyperparameters

    def resolve_hyperparameters(
        self, profile: DatasetProfile, overrides: Overrides
    ) -> ResolvedHyperparameters[Params]:
        """Return, for each target, `overrides` completed with the defaults for `profile`."""
        params = tuple(
            self.params_class(**self.get_defaults(profile, target, overrides) | dict(overrides))
            for target in profile.targets.columns
        )
        names = list_searchable_names(self.params_class) if params[0].n_iter else []
        names += [] if self.is_classifier else ["rounding"]
        searched_names = tuple(name for name in names if name not in overrides)
        return ResolvedHyperparameters(params, searched_names)

    def fit(
        self, context: FitContext, hyperparameters: ResolvedHyperparameters[Params]
    ) -> FitResult:
        """Search and fit an estimator for each target of `context`, from `hyperparameters`."""
        trainers = [
            TargetTrainer(self._get_fit_function(target), self.custom_features, context, index)
            for index, target in enumerate(context.targets)
        ]
        fits = [
            trainer.train_target(params, hyperparameters.searched_names)
            for trainer, params in zip(trainers, hyperparameters.params, strict=True)
        ]

        def compute_diagnostics() -> dict[str, pd.DataFrame]:
            pairs = list(zip(trainers, fits, strict=True))
            importances = [trainer.compute_importances(fit) for trainer, fit in pairs]
            tables = {"importances": pd.concat(importances)}
            if all(fit.needs_curve for fit in fits):
                curves = [trainer.compute_learning_curve(fit) for trainer, fit in pairs]
                tables["learning_curve"] = pd.concat(curves)
            return tables

        searches = {fit.target: fit.search for fit in fits if fit.search}
        metrics = {f"cv_accuracy_{name}": s.best_trial.score for name, s in searches.items()}
        metrics |= {f"uses_baseline_{fit.target}": 1 for fit in fits if fit.uses_baseline}
        sample_count = len(context.train.labels)  # any augmented copies follow
        out_of_fold = [search.best_trial.predictions[:sample_count] for search in searches.values()]
        return FitResult(
            EstimatorRegressor([fit.pipeline for fit in fits]),
            [fit.params.rounding for fit in fits],
            ResolvedHyperparameters(tuple(fit.params for fit in fits)),
            tables={"trials": pd.concat(s.table for s in searches.values())} if searches else {},
            metrics=metrics,
            compute_diagnostics=compute_diagnostics,
            out_of_fold=np.column_stack(out_of_fold) if searches else None,
        )

    def _get_fit_function(self, target: Target) -> FitFunction[Params]:
        if target.kind == "category" and not self.is_classifier:
            return partial(_fit_one_versus_rest, self.fit_estimator)
        return self.fit_estimator


def _fit_one_versus_rest[Params](
    fit_estimator: FitFunction[Params], x: np.ndarray, y: np.ndarray, params: Params, seed: int
) -> OneVersusRest:
    classes = np.unique(y)
    indicators = [(y == label).astype(np.int64) for label in classes]
    return OneVersusRest(classes, [fit_estimator(x, column, params, seed) for column in indicators])
