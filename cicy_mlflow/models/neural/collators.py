"""Collators, which turn matrices into network inputs by padding or by block-diagonal packing.

A collator groups samples into packs: an array of (packs, slots) sample indices, with -1 for an
empty slot. It then converts packs into input arrays. The network's input names select the collator.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from cicy_mlflow.datasets.features import compute_engineered_features, concatenate_features
from cicy_mlflow.geometry.batch import Shape
from cicy_mlflow.models.base import ModelInputs

PACKED_INPUTS = ("packed", "row_slots", "column_slots")
FEATURE_INPUT = "features"
_MIN_PACKED_SHAPE = (36, 44)
_SLOT_COUNT = 8
_LOOKAHEAD = 12  # the number of pending matrices that are tried for the free space of a pack


@dataclass(frozen=True)
class PaddingCollator:
    """A collator with one zero-padded sample of `inputs` per pack, for the `input_names`."""

    input_names: tuple[str, ...]
    inputs: ModelInputs

    def create_packs(self, sample_indices: np.ndarray) -> np.ndarray:
        """Return a pack of one slot for each of `sample_indices`."""
        return sample_indices[:, None]

    def collate_packs(
        self, packs: np.ndarray, generator: np.random.Generator | None = None
    ) -> list[np.ndarray]:
        """Return an array for each input name, with an entry for each of `packs`.

        With a `generator`, the rows and the columns of each matrix are shuffled.
        """
        samples = self.inputs.select_samples(packs[:, 0])
        if generator:
            samples = replace(samples, batch=samples.batch.shuffle_axes(generator))
        return [get_named_input(name, samples) for name in self.input_names]


@dataclass(frozen=True)
class PackingCollator:
    """A collator that puts several matrices of `inputs` on the diagonal of one of `packed_shape`.

    A padded matrix is mostly padding, and packing saves the network that computation.
    """

    inputs: ModelInputs
    packed_shape: Shape

    def create_packs(self, sample_indices: np.ndarray) -> np.ndarray:
        """Return packs that hold each of `sample_indices` once, filled greedily in their order."""
        shapes = self.inputs.batch.shapes[sample_indices]
        pending = list(zip(sample_indices.tolist(), *shapes.T.tolist(), strict=True))
        pending.reverse()
        packs = []
        while pending:
            pack: list[int] = []
            free_rows, free_columns = self.packed_shape
            index = len(pending) - 1
            while index >= max(0, len(pending) - _LOOKAHEAD) and len(pack) < _SLOT_COUNT:
                sample_index, row_count, column_count = pending[index]
                if row_count <= free_rows and column_count <= free_columns:
                    pack.append(sample_index)
                    free_rows -= row_count
                    free_columns -= column_count
                    del pending[index]
                index -= 1
            packs.append(pack + [-1] * (_SLOT_COUNT - len(pack)))
        return np.array(packs)

    def collate_packs(
        self, packs: np.ndarray, _generator: np.random.Generator | None = None
    ) -> list[np.ndarray]:
        """Return the block-diagonal matrices for `packs`, each slot's masks, and any features.

        A network on packs ignores the order of rows and columns, so they are never shuffled.
        """
        shapes = self.inputs.batch.shapes[packs] * (packs >= 0)[..., None]
        offsets = shapes.cumsum(axis=1) - shapes
        pack_indices, slot_indices = np.nonzero(packs >= 0)
        entries = self.inputs.batch.entries[packs[pack_indices, slot_indices]]
        # The coordinates of each nonzero entry.
        matrix, row, column = np.unravel_index(np.flatnonzero(entries != 0), entries.shape)
        top, left = offsets[pack_indices, slot_indices].T
        packed = np.zeros((len(packs), *self.packed_shape), np.uint8)
        values = entries[matrix, row, column]
        packed[pack_indices[matrix], top[matrix] + row, left[matrix] + column] = values
        masks = []
        for axis, length in enumerate(self.packed_shape):
            positions = np.arange(length, dtype=np.int8) - offsets[..., axis, None].astype(np.int8)
            masks.append((positions >= 0) & (positions < shapes[..., axis, None].astype(np.int8)))
        features = [] if self.inputs.features is None else [self.inputs.features[packs]]
        return [packed, *masks, *features]


Collator = PaddingCollator | PackingCollator


def is_packed(input_names: tuple[str, ...]) -> bool:
    """Return whether a network with `input_names` takes several matrices in each pack."""
    return input_names[: len(PACKED_INPUTS)] == PACKED_INPUTS


def create_collator(input_names: tuple[str, ...], inputs: ModelInputs) -> Collator:
    """Return the collator of `inputs` for a network whose inputs have `input_names`."""
    if not is_packed(input_names):
        return PaddingCollator(input_names, inputs)
    row_count, column_count = np.maximum(_MIN_PACKED_SHAPE, inputs.padded_shape).tolist()
    return PackingCollator(inputs, (row_count, column_count))


def get_named_input(name: str, inputs: ModelInputs) -> np.ndarray:
    """Return the array of `inputs` for the network input `name`: by default the padded matrices."""
    if name == "engineered":
        features = concatenate_features(compute_engineered_features(inputs.to_floats(), "all"))
        return np.log1p(features)  # the monomial counts span orders of magnitude
    if name == FEATURE_INPUT:
        assert inputs.features is not None
        return inputs.features
    if name == "members":
        return inputs.member_outputs
    return inputs.batch.pad_entries(inputs.padded_shape)


def stack_steps(
    collator: Collator,
    packs: np.ndarray,
    step_count: int,
    packs_per_batch: int,
    generator: np.random.Generator | None = None,
) -> list[np.ndarray]:
    """Return the arrays of `collator` for `packs`, each of (`step_count`, `packs_per_batch`, ...).

    The shape is fixed, so that XLA compiles once. Repeated packs complete the last batch, and any
    later steps are zero. `generator` shuffles the rows and the columns of the matrices.
    """
    batch_count = math.ceil(len(packs) / packs_per_batch)
    repeated_packs = packs[np.arange(batch_count * packs_per_batch) % len(packs)]
    arrays = []
    for array in collator.collate_packs(repeated_packs, generator):
        padded = np.zeros((step_count * packs_per_batch, *array.shape[1:]), array.dtype)
        padded[: len(array)] = array
        arrays.append(padded.reshape(step_count, packs_per_batch, *array.shape[1:]))
    return arrays
