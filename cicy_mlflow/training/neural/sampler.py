"""The order in which a network is trained on its samples."""

import math
from functools import lru_cache

import numpy as np

from cicy_mlflow.models.neural.collators import Collator
from cicy_mlflow.training.base import FitContext, LabeledSamples, derive_seed
from cicy_mlflow.training.neural.params import NeuralParams

_MAX_OVERSAMPLING = 16
_MAX_STEPS_PER_INTERVAL = 1000
_MIN_DRAW_COUNT = 20
_MAX_ERROR_RATIO = 8
_ERROR_MOMENTUM = 0.3


class BatchSampler:
    """An endless sequence of batches of `context`, from its seed and `params`.

    With `loss_sampling`, the batches also depend on `errors`, each sample's running error.

    A batch has `packs_per_batch` packs of `collator`. Validation, logging and a checkpoint follow
    each of the `interval_count` intervals.
    """

    def __init__(self, collator: Collator, context: FitContext, params: NeuralParams) -> None:
        self._collator = collator
        self._seed = context.seed
        counts = _compute_oversampling_counts(context.train, params)
        self._counts = counts
        self._loss_fraction = params.loss_sampling
        self.errors = np.ones(len(counts), np.float32)
        self._sample_indices = np.arange(len(counts)).repeat(counts)
        self._get_draw = lru_cache(maxsize=1)(self._draw_packs)
        self._get_epoch = lru_cache(maxsize=1)(self._shuffle_epoch)
        packs_per_epoch = len(self._get_epoch(0))
        packs_per_batch = round(params.batch_size * packs_per_epoch / len(self._sample_indices))
        self.packs_per_batch = min(max(1, packs_per_batch), packs_per_epoch)
        self.steps_per_epoch = packs_per_epoch // self.packs_per_batch
        step_count = params.steps or params.epochs * self.steps_per_epoch
        max_steps = min(self.steps_per_epoch, _MAX_STEPS_PER_INTERVAL)
        self.interval_count = math.ceil(step_count / max_steps)
        self.steps_per_interval = step_count // self.interval_count
        self.intervals_per_epoch = self.steps_per_epoch / self.steps_per_interval
        draws_per_interval = math.ceil(_MIN_DRAW_COUNT / self.interval_count)
        self._steps_per_draw = math.ceil(self.steps_per_interval / draws_per_interval)

    def get_packs(self, first_step: int, step_count: int) -> np.ndarray:
        """Return the packs of the `step_count` batches from `first_step` on."""
        batches = []
        for step in range(first_step, first_step + step_count):
            if self._loss_fraction:
                # A draw never spans two intervals, so `errors` is the whole state at a checkpoint.
                batch_index = step % self.steps_per_interval % self._steps_per_draw
                packs = self._get_draw(step - batch_index)
            else:
                epoch, batch_index = divmod(step, self.steps_per_epoch)
                packs = self._get_epoch(epoch)
            indices = batch_index * self.packs_per_batch + np.arange(self.packs_per_batch)
            # A later shuffle may fit into slightly fewer packs than the first.
            batches.append(packs.take(indices, axis=0, mode="wrap"))
        return np.concatenate(batches)

    def record_errors(self, sample_indices: np.ndarray, errors: np.ndarray) -> None:
        """Update the samples at `sample_indices` with their latest `errors`, skipping index -1."""
        is_sample = sample_indices >= 0
        indices = sample_indices[is_sample]
        self.errors[indices] += (1 - _ERROR_MOMENTUM) * (errors[is_sample] - self.errors[indices])

    def _draw_packs(self, first_step: int) -> np.ndarray:
        """Draw by systematic sampling, which keeps each count within one of its expectation."""
        generator = np.random.default_rng(derive_seed(self._seed, f"draw {first_step}"))
        errors = np.nan_to_num(self.errors.astype(np.float64), posinf=0) + 1e-12
        ratios = np.minimum(errors / errors.mean(), _MAX_ERROR_RATIO)
        bounds = np.cumsum(self._counts * (1 + self._loss_fraction * (ratios - 1)))
        count = math.ceil(self._steps_per_draw * len(self._sample_indices) / self.steps_per_epoch)
        points = (np.arange(count) + generator.random()) / count * bounds[-1]
        return self._collator.create_packs(generator.permutation(bounds[:-1].searchsorted(points)))

    def _shuffle_epoch(self, epoch: int) -> np.ndarray:
        generator = np.random.default_rng(derive_seed(self._seed, f"epoch {epoch}"))
        order = generator.permutation(len(self._sample_indices))
        return self._collator.create_packs(self._sample_indices[order])


def _compute_oversampling_counts(samples: LabeledSamples, params: NeuralParams) -> np.ndarray:
    """Return how often each of `samples` occurs in an epoch.

    Without oversampling, a network neglects rare labels and the few, varied small matrices.
    """
    row_counts = samples.inputs.batch.row_counts
    frequencies = np.bincount(row_counts)
    is_small = row_counts < frequencies.argmax()
    inverse_frequency = np.where(is_small, frequencies.max() / frequencies[row_counts], 1)
    counts = np.rint(inverse_frequency**params.favour_small).astype(np.int64)
    for labels in samples.labels.T:
        _, label_indices, label_counts = np.unique(labels, return_inverse=True, return_counts=True)
        counts = np.maximum(counts, params.rare_rows // label_counts[label_indices])
    return counts.clip(max=_MAX_OVERSAMPLING)
