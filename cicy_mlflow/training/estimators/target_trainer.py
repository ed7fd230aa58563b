"""The search, the final fit and the diagnostics of a shallow model for one target."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.models.estimators.regressor import TargetPipeline
from cicy_mlflow.models.feature_map import FeatureMap
from cicy_mlflow.training.base import FitContext, LabeledSamples, derive_seed
from cicy_mlflow.training.bayesian_search import run_search
from cicy_mlflow.training.estimators.baseline import find_better_baseline
from cicy_mlflow.training.estimators.cross_validation import (
    FitFunction,
    PruningCrossValidator,
    Trial,
    fit_without_warnings,
)
from cicy_mlflow.training.estimators.importances import (
    MAX_PERMUTED_SAMPLES,
    compute_feature_importances,
)
from cicy_mlflow.training.estimators.params import (
    BaseEstimatorParams,
    EstimatorParams,
    FeatureSetParams,
)
from cicy_mlflow.training.estimators.preprocessing import fit_feature_map
from cicy_mlflow.training.splits import assign_folds

_CURVE_FRACTIONS = (1 / 8, 1 / 4, 1 / 2)
_MIN_CURVE_SAMPLES = 10
_SLOW_FIT_SECONDS = 2
_MAX_SCORED_SAMPLES = 8192


class SearchResult(NamedTuple):
    """The best trial of a search, and a table of all its trials."""

    best_trial: Trial
    table: pd.DataFrame


@dataclass(frozen=True)
class TargetFit[Params: BaseEstimatorParams]:
    """The fitted pipeline for `target`. `offsets` are the candidate rounding offsets."""

    target: str
    pipeline: TargetPipeline
    params: Params
    offsets: tuple[float, ...]
    search: SearchResult | None
    uses_baseline: bool
    needs_curve: bool


class TargetTrainer[Params: BaseEstimatorParams]:
    """Trains `fit_estimator` on the labels at `target_index` of `context`.

    `custom_features` is a user's feature function, if there is one.
    """

    def __init__(
        self,
        fit_estimator: FitFunction[Params],
        custom_features: CustomFeatures | None,
        context: FitContext,
        target_index: int,
    ) -> None:
        self._fit_estimator = fit_estimator
        self._custom_features = custom_features
        self._context = context
        self._target = context.targets.outputs[target_index]
        self._target_index = target_index
        self._seed = derive_seed(context.seed, "estimator")
        self._val = context.val.select_samples(slice(_MAX_SCORED_SAMPLES))

    def train_target(self, params: Params, searched_names: Sequence[str]) -> TargetFit[Params]:
        """Search the fields `searched_names`, starting from `params`, and fit the best values."""
        start_time = time.monotonic()
        is_rounding_searched = "rounding" in searched_names
        offsets = self._target.candidate_offsets if is_rounding_searched else (params.rounding,)
        search = None
        if params.n_iter:
            names = [name for name in searched_names if name != "rounding"]
            search = self._run_search(params, names, offsets)
            params = search.best_trial.params
        search_seconds = time.monotonic() - start_time
        pipeline, uses_baseline = self._fit_pipeline(self._context.train, params, offsets)
        fit_seconds = time.monotonic() - start_time - search_seconds
        # The three refits of the curve take about as long as this fit.
        is_fast_fit = fit_seconds < max(_SLOW_FIT_SECONDS, search_seconds / 4)
        needs_curve = params.curve == "true" or (params.curve == "if_quick" and is_fast_fit)
        if search and not uses_baseline:
            offset = search.best_trial.offset
        else:
            offset = self._select_offset(pipeline, offsets)
        params = params.copy_with(rounding=offset)
        return TargetFit(
            self._target.name, pipeline, params, offsets, search, uses_baseline, needs_curve
        )

    def compute_learning_curve(self, fit: TargetFit[Params]) -> pd.DataFrame:
        """Return the scores of `fit`, and of refits on nested subsets of the training samples."""
        total_count = len(self._context.train.labels)
        counts = [int(fraction * total_count) for fraction in _CURVE_FRACTIONS]
        rows = []
        for count in [*(count for count in counts if count >= _MIN_CURVE_SAMPLES), total_count]:
            train = self._context.train.select_samples(slice(count))
            pipeline, offset = fit.pipeline, fit.params.rounding
            if count < total_count:
                pipeline, _ = self._fit_pipeline(train, fit.params, fit.offsets)
                offset = self._select_offset(pipeline, fit.offsets)
            partitions = {
                "train": train.select_samples(slice(_MAX_SCORED_SAMPLES)),
                "val": self._val,
            }
            scores = {
                name: self._compute_score(pipeline.predict(samples.inputs), samples, offset)
                for name, samples in partitions.items()
            }
            rows.append({"target": self._target.name, "training_rows": count} | scores)
        return pd.DataFrame(rows)

    def compute_importances(self, fit: TargetFit[Params]) -> pd.DataFrame:
        """Return how much the validation score of `fit` falls when a feature group is permuted."""
        samples = self._val.select_samples(slice(MAX_PERMUTED_SAMPLES))
        score_outputs = partial(self._compute_score, samples=samples, offset=fit.params.rounding)
        return compute_feature_importances(fit.pipeline, samples.inputs, score_outputs, self._seed)

    def _run_search(
        self, params: Params, names: list[str], offsets: tuple[float, ...]
    ) -> SearchResult:
        samples = self._augment_samples(self._context.train, params)
        validator = PruningCrossValidator(
            self._fit_estimator,
            self._fit_feature_map(samples.inputs, params).transform(samples.inputs),
            self._get_labels(samples),
            assign_folds(samples.group_ids, params.folds, self._context.seed),
            self._target,
            offsets,
            self._seed,
        )
        run_search(validator.evaluate_candidates, names, params, params.n_iter, self._seed)
        assert validator.best_trial
        table = validator.to_dataframe(names).assign(target=self._target.name)
        return SearchResult(validator.best_trial, table)

    def _augment_samples(self, samples: LabeledSamples, params: Params) -> LabeledSamples:
        """Return `samples`, followed by a shuffled copy of each if `params` asks for one."""
        if not isinstance(params, FeatureSetParams) or params.augment == "none":
            return samples
        batch = samples.inputs.batch
        shuffled = batch.shuffle_axes(np.random.default_rng(derive_seed(self._seed, "augment")))
        doubled = samples.select_samples(np.tile(np.arange(len(batch)), 2))
        inputs = replace(doubled.inputs, batch=MatrixBatch.from_batches([batch, shuffled]))
        return doubled._replace(inputs=inputs)

    def _get_labels(self, samples: LabeledSamples) -> np.ndarray:
        labels = samples.labels[:, self._target_index]
        return labels.astype(np.int64) if self._target.is_discrete else labels

    def _fit_feature_map(self, inputs: ModelInputs, params: Params) -> FeatureMap:
        return fit_feature_map(params.features, self._target.name, inputs, self._custom_features)

    def _fit_pipeline(
        self, samples: LabeledSamples, params: Params, offsets: tuple[float, ...]
    ) -> tuple[TargetPipeline, bool]:
        """Return the pipeline that is fitted to `samples`, and whether it is the baseline."""
        samples = self._augment_samples(samples, params)
        feature_map = self._fit_feature_map(samples.inputs, params)
        x = feature_map.transform(samples.inputs)
        y = self._get_labels(samples)
        estimator = fit_without_warnings(self._fit_estimator, x, y, params, self._seed)
        pipeline = TargetPipeline(feature_map, estimator)
        baseline = None
        if isinstance(params, EstimatorParams) and params.baseline_fallback:
            baseline = find_better_baseline(pipeline, samples.inputs, y, self._target, offsets)
        return baseline or pipeline, baseline is not None

    def _compute_score(self, raw: np.ndarray, samples: LabeledSamples, offset: float) -> float:
        return self._target.compute_score(raw, self._get_labels(samples), offset)

    def _select_offset(self, pipeline: TargetPipeline, offsets: tuple[float, ...]) -> float:
        raw = pipeline.predict(self._val.inputs)
        return self._target.select_offset(raw, self._get_labels(self._val), offsets)
