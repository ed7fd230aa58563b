"""The training loss of a network."""

from cicy_mlflow.geometry.dimensions import FOURFOLD
from cicy_mlflow.models.neural.backend import tf
from cicy_mlflow.models.neural.regressor import Classes, get_unit_slices
from cicy_mlflow.training.base import FitContext
from cicy_mlflow.training.neural.params import NeuralParams

# The errors of h22 are four times as large, and at full weight they would dominate those of h21.
_FOURFOLD_WEIGHTS = (1.0, 1.0, 1.0, 0.1)


class Loss:
    """The loss of `params` for the targets of `context`. One with `classes` has a cross-entropy."""

    def __init__(self, context: FitContext, params: NeuralParams, classes: Classes) -> None:
        self._params = params
        self._classes = classes
        targets = context.targets
        is_weighted = targets.columns == FOURFOLD.hodge_names and not any(classes)
        self._weights = _FOURFOLD_WEIGHTS if is_weighted else 1.0
        # Among several targets, a real one of large values would dominate the loss.
        self._scales = [
            1.0 if target.is_discrete or len(targets) == 1 else float(labels.std()) or 1.0
            for target, labels in zip(targets, context.train.labels.T, strict=True)
        ]

    def compute_losses(self, units: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return each sample's loss and error, for the network's output `units` and the `labels`.

        The loss is a sum over the targets, and the error a mean. A classified target's error is the
        probability of the wrong classes.
        """
        losses = []
        errors = []
        for index, unit_slice in enumerate(get_unit_slices(self._classes)):
            values, label = units[:, unit_slice], labels[:, index, None]
            if classes := self._classes[index]:
                is_label = tf.cast(label == tf.constant(classes, tf.float32), tf.float32)
                log_probabilities = tf.nn.log_softmax(values)
                losses.append(-tf.reduce_sum(is_label * log_probabilities, 1, keepdims=True))
                errors.append(1 - tf.reduce_sum(is_label * tf.exp(log_probabilities), 1, True))
            else:
                losses.append(self._compute_regression_loss(values, label, self._scales[index]))
                errors.append(tf.abs(values - label) / self._scales[index])
        total_losses = tf.reduce_sum(tf.concat(losses, 1) * self._weights, axis=1)
        return total_losses, tf.reduce_mean(tf.concat(errors, 1), axis=1)

    def _compute_regression_loss(
        self, outputs: tf.Tensor, labels: tf.Tensor, scale: float
    ) -> tf.Tensor:
        if self._params.transform == "log1p":
            squares = tf.square(tf.math.log1p(outputs) - tf.math.log1p(labels))
        else:
            squares = tf.square((outputs - labels) / scale)
        width = self._params.huber_width
        return tf.sqrt(squares + width**2) - width if self._params.loss == "huber" else squares
