"""The learning rate, and when training fine-tunes and stops."""

import math
from dataclasses import dataclass

import numpy as np

from cicy_mlflow.training.neural.params import NeuralParams

_WARM_UP_FRACTION = 0.05
_PLATEAU_EPOCHS = 75
_PLATEAU_FACTOR = 0.3


@dataclass(frozen=True)
class LearningRateSchedule:
    """A schedule over `interval_count` validation intervals, each at most an epoch.

    It has no state but the validation losses so far, so a resumed run continues exactly.
    """

    params: NeuralParams
    interval_count: int
    intervals_per_epoch: float = 1

    def compute_learning_rates(self, val_losses: list[float], step_count: int) -> np.ndarray:
        """Return the rate for each of the `step_count` steps that follow `val_losses`."""
        if self.params.schedule == "plateau":
            scale = np.full(step_count, _PLATEAU_FACTOR ** self._count_plateaus(val_losses))
        else:
            interval_progress = (np.arange(step_count) + 0.5) / step_count
            progress = (len(val_losses) + interval_progress) / self.interval_count
            decay = (1 - progress) / (1 - _WARM_UP_FRACTION)
            scale = np.minimum(progress / _WARM_UP_FRACTION, decay)
        return (self.params.learning_rate * scale).astype(np.float32)

    def is_fine_tuning(self, completed_count: int) -> bool:
        """Return whether the interval after `completed_count` others runs in inference mode."""
        return completed_count >= math.ceil(self.interval_count * (1 - self.params.settle))

    def should_stop(self, val_losses: list[float]) -> bool:
        """Return whether training ends after the intervals that gave `val_losses`."""
        if self.params.schedule == "plateau" and val_losses:
            count_since_best = len(val_losses) - 1 - int(np.argmin(val_losses))
            if count_since_best >= self._count_intervals(self.params.patience):
                return True
        return len(val_losses) >= self.interval_count

    def _count_intervals(self, epoch_count: int) -> int:
        return math.ceil(epoch_count * self.intervals_per_epoch)

    def _count_plateaus(self, val_losses: list[float]) -> int:
        plateau_length = self._count_intervals(_PLATEAU_EPOCHS)
        best_loss = math.inf
        stale_count = plateau_count = 0
        for loss in val_losses:
            stale_count = 0 if loss < best_loss else stale_count + 1
            best_loss = min(best_loss, loss)
            if stale_count == plateau_length:
                plateau_count += 1
                stale_count = 0
        return plateau_count
