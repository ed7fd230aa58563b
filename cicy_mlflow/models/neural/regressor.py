"""A regressor that wraps a Keras network."""

import json
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.calibration import encode_class_probabilities
from cicy_mlflow.models.feature_map import FeatureMap
from cicy_mlflow.models.neural import convolution_layers, graph_layers
from cicy_mlflow.models.neural.backend import has_gpu, keras, list_layers, tf
from cicy_mlflow.models.neural.collators import (
    FEATURE_INPUT,
    Collator,
    PackingCollator,
    create_collator,
    stack_steps,
)
from cicy_mlflow.models.neural.compilation import CompiledFunction
from cicy_mlflow.models.neural.custom_network import CustomNetwork
from cicy_mlflow.models.pickling import PICKLE_SUFFIX, Pickle, create_pickle, load_pickle
from cicy_mlflow.runtime.cpu import get_cpu_count

type Classes = Sequence[Sequence[int]]
"""For each target, the labels that the network has a logit for, or none if it is regressed."""

_NETWORK_STEM = "network"
_NETWORK_FILE = f"{_NETWORK_STEM}.keras"
_CODE_FILE = f"{_NETWORK_STEM}{PICKLE_SUFFIX}"
_CLASSES_FILE = "classes.json"
# Small batches stay in the CPU cache, and many per call amortize the cost of XLA's scratch memory.
_CPU_PACKS_PER_BATCH = 8
_CPU_BATCHES_PER_CALL = 32
_GPU_PACKS_PER_BATCH = 512
_GPU_BATCHES_PER_CALL = 4
_MAX_UNBATCHED_PACKS = 4  # up to this many packs, a call for each is faster than a padded batch


class KerasRegressor:
    """A regressor that runs the Keras `model`, compiled with XLA.

    `feature_map` makes the input `features`, if the model has one. By default no target has
    `classes`.
    """

    kind = "network"

    def __init__(
        self, model: keras.Model, feature_map: FeatureMap | None = None, classes: Classes = ()
    ) -> None:
        for layer in list_layers(model):
            if hasattr(layer, "use_cudnn"):  # on a GPU, XLA cannot compile cuDNN's LSTM or GRU
                layer.use_cudnn = False
        self.model = model
        self.feature_map = feature_map
        self.classes = classes or [()] * model.output_shape[-1]
        self._run_compiled_steps = CompiledFunction(self._run_steps)
        self._is_first_call = True

    def create_collator(self, inputs: ModelInputs) -> Collator:
        """Return the collator that converts `inputs` into the network's input arrays."""
        if self.feature_map and inputs.features is None:
            inputs = replace(inputs, features=self.feature_map.transform_with_axes(inputs))
        return create_collator(tuple(tensor.name for tensor in self.model.inputs), inputs)

    def encode_inputs(self, inputs: ModelInputs) -> np.ndarray | list[np.ndarray]:
        """Return what the Keras model takes for `inputs`, with one sample in each pack."""
        collator = self.create_collator(inputs)
        if isinstance(collator, PackingCollator):
            collator = replace(collator, packed_shape=inputs.batch.max_shape)
        packs = np.arange(len(inputs))[:, None]
        arrays = [array.astype(np.float32) for array in collator.collate_packs(packs)]
        return arrays if len(arrays) > 1 else arrays[0]

    def compute_outputs(
        self, arrays: list[tf.Tensor], step: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """Return the outputs for batch `step` of `arrays`, with a row for each slot of each pack.

        `arrays` come from `stack_steps`, and `training` is passed to the Keras model.
        """
        floats = [tf.cast(tf.gather(array, step), tf.float32) for array in arrays]
        outputs = self.model(floats if len(floats) > 1 else floats[0], training=training)
        return tf.reshape(outputs, [-1, outputs.shape[-1]])

    def predict(self, inputs: ModelInputs) -> np.ndarray:
        """Return the unrounded float32 outputs for `inputs`, with a column for each target."""
        return self.decode_units(self.predict_units(inputs))

    def decode_units(self, units: np.ndarray) -> np.ndarray:
        """Return a raw output for each target, from the network's output `units`."""
        columns = []
        for classes, unit_slice in zip(self.classes, get_unit_slices(self.classes), strict=True):
            values = units[:, unit_slice]
            if classes:
                likelihoods = np.exp(values - values.max(axis=1, keepdims=True))
                values = encode_class_probabilities(likelihoods, np.array(classes))
            columns.append(values)
        return np.column_stack(columns).astype(np.float32)

    def predict_units(self, inputs: ModelInputs) -> np.ndarray:
        """Return the network's output units for `inputs`: a value or logits for each target.

        Each compiled call has one of two fixed shapes, since a new shape would be recompiled. A
        first call with few matrices is not compiled, since it is often the only one.
        """
        collator = self.create_collator(inputs)
        packs = collator.create_packs(np.arange(len(inputs)))
        step_count, packs_per_batch = _select_call_shape(len(packs))
        is_eager = self._is_first_call and step_count == 1
        self._is_first_call = False
        run_steps = self._run_steps if is_eager else self._run_compiled_steps
        chunk_size = step_count * packs_per_batch
        outputs = np.empty((len(inputs), self.model.output_shape[-1]), np.float32)

        def predict_chunk(start: int) -> None:
            chunk = packs[start : start + chunk_size]
            arrays = stack_steps(collator, chunk, step_count, packs_per_batch)
            batch_count = tf.constant(math.ceil(len(chunk) / packs_per_batch))
            step_outputs = run_steps(arrays, batch_count, packs.shape[1])
            sample_indices = chunk.ravel()
            is_occupied = sample_indices >= 0
            slot_outputs = np.concatenate(step_outputs.numpy())[: len(sample_indices)]
            outputs[sample_indices[is_occupied]] = slot_outputs[is_occupied]

        first_start, *other_starts = range(0, len(packs), chunk_size)
        predict_chunk(first_start)  # before the threads start, since the first call may compile
        # Batches this small occupy only one core.
        with ThreadPoolExecutor(min(get_cpu_count(), 8)) as pool:
            list(pool.map(predict_chunk, other_starts))
        return outputs

    def _run_steps(
        self, arrays: list[tf.Tensor], batch_count: tf.Tensor, slot_count: int
    ) -> tf.Tensor:
        """Return the outputs of the first `batch_count` steps of `arrays`, followed by zeros."""

        def run_step(step: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch_outputs = self.compute_outputs(arrays, step, training=False)
            return step + 1, tf.tensor_scatter_nd_update(outputs, [[step]], [batch_outputs])

        step_count, packs_per_batch = arrays[0].shape[:2]
        zeros = tf.zeros([step_count, packs_per_batch * slot_count, self.model.output_shape[-1]])
        return tf.while_loop(lambda step, _: step < batch_count, run_step, (0, zeros))[1]

    def get_required_libraries(self) -> set[str]:
        """Return the libraries that loading the network, its features and any code needs."""
        return {"tensorflow", "keras"}.union(
            self._code.libraries if self._code else (),
            self.feature_map.get_required_libraries() if self.feature_map else (),
        )

    def has_code(self) -> bool:
        """Return whether the network or its features need a user's code."""
        return bool(self._code or (self.feature_map and self.feature_map.custom))

    @cached_property
    def _code(self) -> Pickle | None:
        for layer in self.model.layers:
            if isinstance(layer, CustomNetwork):
                return create_pickle(layer.create_network, "your network's code")
        return None

    def save(self, output_directory: Path) -> None:
        """Write the network into `output_directory`, in Keras's format, and what it needs."""
        if self._code:
            (output_directory / _CODE_FILE).write_bytes(self._code.content)
        self.model.save(output_directory / _NETWORK_FILE)
        if self.feature_map:
            self.feature_map.save(output_directory / _NETWORK_STEM)
        if any(self.classes):
            (output_directory / _CLASSES_FILE).write_text(json.dumps(self.classes))

    @classmethod
    def load(cls, directory: Path) -> KerasRegressor:
        """Return the regressor in `directory`. Keras reads in safe mode, but a pickle is run."""
        # An older model's copy of the package may have registered its layers under the same names.
        custom_objects = {
            keras.saving.get_registered_name(value): value
            for value in (*vars(convolution_layers).values(), *vars(graph_layers).values())
            if isinstance(value, type) and issubclass(value, keras.layers.Layer)
        }
        if (code_path := directory / _CODE_FILE).exists():
            create_network = load_pickle(code_path.read_bytes())
            custom_objects["CustomNetwork"] = CustomNetwork.bind_function(create_network)
        path = directory / _NETWORK_FILE
        model = keras.saving.load_model(path, custom_objects, compile=False, safe_mode=True)
        has_features = any(tensor.name == FEATURE_INPUT for tensor in model.inputs)
        classes_path = directory / _CLASSES_FILE
        return cls(
            model,
            FeatureMap.load(directory / _NETWORK_STEM) if has_features else None,
            json.loads(classes_path.read_text()) if classes_path.exists() else (),
        )


def get_unit_slices(classes: Classes) -> list[slice]:
    """Return the output units of each target of a network with `classes`."""
    bounds = accumulate((len(labels) or 1 for labels in classes), initial=0)
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def _select_call_shape(pack_count: int) -> tuple[int, int]:
    """Return the batches in a compiled call and the packs in a batch, for `pack_count` in all."""
    if pack_count <= _MAX_UNBATCHED_PACKS:
        return 1, 1
    if has_gpu():
        return _GPU_BATCHES_PER_CALL, _GPU_PACKS_PER_BATCH
    return _CPU_BATCHES_PER_CALL, _CPU_PACKS_PER_BATCH
