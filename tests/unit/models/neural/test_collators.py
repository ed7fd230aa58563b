import numpy as np
import pytest

from cicy_mlflow.models.bundle import create_inputs
from cicy_mlflow.models.neural.collators import PACKED_INPUTS, create_collator


@pytest.fixture(scope="module")
def collator(original_catalog):
    return create_collator(PACKED_INPUTS, create_inputs(original_catalog.batch, (12, 15), ()))


@pytest.fixture(scope="module")
def packs(collator):
    return collator.create_packs(np.random.default_rng(0).permutation(len(collator.inputs)))


def test_packing_uses_each_sample_once(packs):
    assert sorted(packs[packs >= 0]) == list(range(7868))


def test_packing_preserves_entry_sum(collator, packs, original_catalog):
    packed, _, _ = collator.collate_packs(packs)
    assert packed.sum(dtype=int) == original_catalog.batch.entries.sum(dtype=int)


def test_slot_masks_select_their_matrix(collator, packs, threefold_matrices):
    packed, row_masks, column_masks = collator.collate_packs(packs[:20])
    for pack, slot in np.argwhere(packs[:20] >= 0):
        actual = packed[pack][np.ix_(row_masks[pack, slot], column_masks[pack, slot])]
        assert actual.tolist() == threefold_matrices[packs[pack, slot]]


def test_packing_leaves_little_padding(collator, packs):
    _, row_masks, column_masks = collator.collate_packs(packs)
    capacity = len(packs) * sum(collator.packed_shape)
    assert (row_masks.sum() + column_masks.sum()) / capacity > 0.85
