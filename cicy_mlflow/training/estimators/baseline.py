"""The trivial predictors that replace a shallow model if they score higher in training."""

from typing import NamedTuple

import numpy as np

from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.calibration import NEAREST_OFFSET
from cicy_mlflow.models.estimators.array_estimators import Affine
from cicy_mlflow.models.estimators.regressor import TargetPipeline
from cicy_mlflow.models.feature_map import FeatureMap
from cicy_mlflow.models.targets import Target

_MAX_SAMPLE_COUNT = 8192


class _Baseline(NamedTuple):
    """A trivial `estimator`, and its raw `outputs` for the training samples."""

    estimator: Affine
    outputs: np.ndarray


def find_better_baseline(
    pipeline: TargetPipeline,
    inputs: ModelInputs,
    labels: np.ndarray,
    target: Target,
    offsets: tuple[float, ...],
) -> TargetPipeline | None:
    """Return a trivial predictor that scores above `pipeline` on the training samples, or None.

    The candidates are a constant, and h11 = m if m is one of the features. A least-squares fit can
    score below them, since it does not maximize accuracy. `inputs` and `labels` are the training
    samples, `target` defines the score, and `offsets` are the rounding offsets that `pipeline`
    may use.
    """
    inputs = inputs.select_samples(slice(_MAX_SAMPLE_COUNT))
    labels = labels[:_MAX_SAMPLE_COUNT]

    def score_baseline(baseline: _Baseline) -> float:
        return target.compute_score(baseline.outputs, labels, NEAREST_OFFSET)

    best = max(_create_baselines(pipeline.features, inputs, labels, target), key=score_baseline)
    outputs = pipeline.predict(inputs)
    pipeline_score = max(target.compute_score(outputs, labels, offset) for offset in offsets)
    if pipeline_score >= score_baseline(best):
        return None
    return TargetPipeline(pipeline.features, best.estimator)


def _create_baselines(
    feature_map: FeatureMap, inputs: ModelInputs, labels: np.ndarray, target: Target
) -> list[_Baseline]:
    groups = feature_map.compute_feature_groups(inputs.select_samples(slice(1)))
    is_row_count = np.repeat(
        [name == "num_cp" for name in groups], [group.size for group in groups.values()]
    )
    values, counts = np.unique(labels, return_counts=True)
    constant = labels.mean() if target.kind == "real" else values[counts.argmax()]
    constant_estimator = Affine(np.zeros(len(is_row_count)), np.asarray(constant, float))
    baselines = [_Baseline(constant_estimator, np.full(len(labels), constant))]
    if feature_map.target == "h11" and is_row_count.any():
        row_count_estimator = Affine(is_row_count.astype(float), np.zeros(()))
        baselines.append(_Baseline(row_count_estimator, inputs.batch.row_counts))
    return baselines
