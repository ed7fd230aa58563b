"""The training loop of every network."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cicy_mlflow.errors import DivergedError
from cicy_mlflow.models.calibration import NEAREST_OFFSET
from cicy_mlflow.models.neural.backend import tf
from cicy_mlflow.models.neural.collators import stack_steps
from cicy_mlflow.models.neural.compilation import CompiledFunction
from cicy_mlflow.models.neural.regressor import KerasRegressor
from cicy_mlflow.runtime.console import create_progress_bar, logger
from cicy_mlflow.runtime.paths import write_atomically
from cicy_mlflow.training.base import FitContext, derive_seed
from cicy_mlflow.training.metrics import MetricKey
from cicy_mlflow.training.neural.losses import Loss
from cicy_mlflow.training.neural.optimizer import MuonOptimizer
from cicy_mlflow.training.neural.params import NeuralParams
from cicy_mlflow.training.neural.sampler import BatchSampler
from cicy_mlflow.training.neural.schedules import LearningRateSchedule
from cicy_mlflow.training.neural.weight_sharing import WeightSharing

type History = list[dict[str, float]]
"""The metrics of each validation interval so far."""

# XLA maps its scratch memory again on each call, which costs half as much as a step. Many steps
# in a call amortize that, and this few still let a signal through within seconds.
_STEPS_PER_CALL = 32
_MAX_VALIDATION_SAMPLES = 8192


class Trainer:
    """Trains `regressor` in place on the samples of `context`, with `params`."""

    def __init__(
        self, regressor: KerasRegressor, context: FitContext, params: NeuralParams
    ) -> None:
        self._regressor = regressor
        self._model = regressor.model
        self._context = context
        self._params = params
        self._collator = regressor.create_collator(context.train.inputs)
        self._sampler = BatchSampler(self._collator, context, params)
        self._schedule = LearningRateSchedule(
            params, self._sampler.interval_count, self._sampler.intervals_per_epoch
        )
        sharing_seed = None if context.initial_model else derive_seed(context.seed, "sharing")
        self._sharing = WeightSharing(self._model, params, sharing_seed)
        self._loss = Loss(context, params, regressor.classes)
        self._optimizer = MuonOptimizer(self._sharing.coordinates, params)
        self._labels = tf.constant(context.train.labels, tf.float32)
        self._val = context.val.select_samples(slice(_MAX_VALIDATION_SAMPLES))
        self._compiled_steps = CompiledFunction(self._run_steps)
        self._history: History = []
        self._best_weights: list[np.ndarray] = []
        self.resumed_interval_count = 0

    def train_network(
        self, should_prune: Callable[[History, int], bool] | None = None
    ) -> pd.DataFrame:
        """Train, and return a row of metrics for each validation interval.

        Training stops early if `should_prune` is true for the history and the interval count.
        """
        checkpoint_path = self._context.checkpoint_path
        if checkpoint_path and checkpoint_path.exists():
            self._restore_checkpoint(checkpoint_path)
        sampler = self._sampler
        is_by_epoch = sampler.steps_per_interval == sampler.steps_per_epoch
        unit = " epochs" if is_by_epoch else " rounds"
        with create_progress_bar(None, "Training", unit, sampler.interval_count) as progress:
            progress.update(len(self._history))
            while not self._schedule.should_stop(self._val_losses):
                metrics = self._run_interval()
                if checkpoint_path:
                    self._save_checkpoint(checkpoint_path)
                self._report_interval(len(self._history))
                postfix = {k.split("val_")[1]: v for k, v in metrics.items() if "val_" in k}
                progress.set_postfix(postfix, refresh=False)
                progress.update()
                if should_prune and should_prune(self._history, sampler.interval_count):
                    break
        if self._best_weights:
            self._model.set_weights(self._best_weights)
        steps = np.arange(1, len(self._history) + 1) * sampler.steps_per_interval
        epochs = steps / sampler.steps_per_epoch
        table = pd.DataFrame(
            {"epoch": epochs.astype(int) if is_by_epoch else epochs, "step": steps}
        )
        return table.join(pd.DataFrame(self._history))

    @property
    def _val_losses(self) -> list[float]:
        return [metrics["val_loss"] for metrics in self._history]

    @property
    def _variables(self) -> list:
        return [*self._model.variables, *self._sharing.variables, *self._optimizer.variables]

    def _run_interval(self) -> dict[str, float]:
        metrics = self._train_interval() | self._compute_validation_metrics()
        if not math.isfinite(metrics["val_loss"]):
            raise DivergedError(
                f"training diverged with learning_rate={self._params.learning_rate:g}; lower it"
            )
        is_best = all(metrics["val_loss"] < loss for loss in self._val_losses)
        if self._params.keep == "best" and is_best:
            self._best_weights = self._model.get_weights()
        self._history.append(metrics)
        return metrics

    def _report_interval(self, number: int) -> None:
        if self._context.on_validation_end:
            self._context.on_validation_end(number, self._history[number - 1])

    def _train_interval(self) -> dict[str, float]:
        step_count = self._sampler.steps_per_interval
        packs_per_batch = self._sampler.packs_per_batch
        first_step = len(self._history) * step_count
        rates = self._schedule.compute_learning_rates(self._val_losses, step_count)
        training = not self._schedule.is_fine_tuning(len(self._history))
        total_loss = 0.0
        for start in range(0, step_count, _STEPS_PER_CALL):
            count = min(_STEPS_PER_CALL, step_count - start)
            packs = self._sampler.get_packs(first_step + start, count)
            generator = self._create_augment_generator(first_step + start)
            arrays = stack_steps(self._collator, packs, _STEPS_PER_CALL, packs_per_batch, generator)
            indices = np.resize(packs, (_STEPS_PER_CALL, packs_per_batch * packs.shape[1]))
            call_rates = np.resize(rates[start : start + count], _STEPS_PER_CALL)
            arguments = tf.nest.map_structure(tf.constant, (arrays, indices, call_rates, count))
            loss, errors = self._compiled_steps(*arguments, tf.constant(training))
            total_loss += float(loss)
            self._sampler.record_errors(indices[:count], errors.numpy()[:count])
        return {"train_loss": total_loss / step_count, "learning_rate": float(rates.mean())}

    def _create_augment_generator(self, step: int) -> np.random.Generator | None:
        if self._params.augment == "none":
            return None
        return np.random.default_rng(derive_seed(self._context.seed, f"augment {step}"))

    def _run_steps(
        self,
        arrays: list[tf.Tensor],
        sample_indices: tf.Tensor,
        rates: tf.Tensor,
        step_count: tf.Tensor,
        training: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Run the first `step_count` steps of `arrays`.

        Return the sum of their losses, and the error for each of `sample_indices`.
        """

        def run_step(step: tf.Tensor, total_loss: tf.Tensor, errors: tf.Tensor) -> tuple:
            compute = partial(self._compute_gradients, arrays, sample_indices, step)
            if self._params.settle:  # one program for both modes compiles the optimizer once
                results = tf.cond(training, partial(compute, True), partial(compute, False))
            else:
                results = compute(True)
            gradients, loss, step_errors = results
            gradients = self._sharing.convert_gradients(gradients)
            self._optimizer.apply_gradients(gradients, tf.gather(rates, step))
            self._sharing.fold_weights()
            errors = tf.tensor_scatter_nd_update(errors, [[step]], [step_errors])
            return step + 1, total_loss + loss, errors

        initial_state = (0, 0.0, tf.zeros(sample_indices.shape))
        return tf.while_loop(lambda step, *_: step < step_count, run_step, initial_state)[1:]

    def _compute_gradients(
        self, arrays: list[tf.Tensor], sample_indices: tf.Tensor, step: tf.Tensor, training: bool
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """Return the gradients, the loss and each sample's error for the batch `step`."""
        indices = tf.gather(sample_indices, step)  # -1 marks an empty slot of a pack
        labels = tf.gather(self._labels, tf.maximum(indices, 0))
        mask = tf.cast(indices >= 0, tf.float32)
        with tf.GradientTape() as tape:
            outputs = self._regressor.compute_outputs(arrays, step, training)
            losses, errors = self._loss.compute_losses(outputs, labels)
            loss = tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)
            regularized_loss = loss + sum(self._model.losses)
        weights = self._sharing.model_weights
        gradients = tape.gradient(regularized_loss, weights, unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, gradients)), loss, errors

    def _compute_validation_metrics(self) -> dict[str, float]:
        labels = self._val.labels
        units = self._regressor.predict_units(self._val.inputs)
        losses, errors = self._loss.compute_losses(
            tf.constant(units), tf.constant(labels, tf.float32)
        )
        metrics = {"val_loss": float(np.mean(losses)), "val_error": float(np.mean(errors))}
        raw = self._regressor.decode_units(np.nan_to_num(units).clip(-1e15, 1e15))
        for target, outputs, column in zip(self._context.targets, raw.T, labels.T, strict=True):
            key = MetricKey("epoch_val", "accuracy" if target.is_discrete else "r2", target.name)
            metrics[str(key)] = target.compute_score(outputs, column, NEAREST_OFFSET)
        return metrics

    def _save_checkpoint(self, path: Path) -> None:
        arrays = [variable.numpy() for variable in self._variables] + self._best_weights
        with write_atomically(path) as temp_path:
            history = json.dumps(self._history)
            np.savez(temp_path, *arrays, history=history, errors=self._sampler.errors)

    def _restore_checkpoint(self, path: Path) -> None:
        with np.load(path, allow_pickle=False) as checkpoint:
            self._history = json.loads(str(checkpoint["history"]))
            self._sampler.errors = checkpoint["errors"]
            arrays = [checkpoint[name] for name in checkpoint if name.startswith("arr_")]
        for variable in self._variables:
            variable.assign(arrays.pop(0))
        self._best_weights = arrays
        self.resumed_interval_count = len(self._history)
        logger.info(f"Resuming after round {len(self._history)} of {self._sampler.interval_count}.")
        for number in range(1, len(self._history) + 1):
            self._report_interval(number)
