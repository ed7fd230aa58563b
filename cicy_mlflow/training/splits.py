"""The data split. A hash of each group of manifolds, or of each matrix, decides its partition."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd

from cicy_mlflow.config.groups import SplitConfig
from cicy_mlflow.datasets.catalogs.builtin import STUDY_RANGES
from cicy_mlflow.datasets.dataset import Dataset
from cicy_mlflow.datasets.filters import compute_filter_mask
from cicy_mlflow.datasets.groups import get_group_ids
from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.dimensions import THREEFOLD

TEST_FRACTION = 0.1
VALIDATION_FRACTION = 0.1
HOLDOUT_FRACTION = TEST_FRACTION + VALIDATION_FRACTION
PARTITIONS = ("test", "val", "train", "spare", "twin", "filtered")
"""`spare` samples are in the training pool but unused, a `twin` duplicates a held-out group, and
`filtered` samples fail the filter of their partition."""
TEST, VAL, TRAIN, SPARE, TWIN, FILTERED = range(len(PARTITIONS))

_MIN_SAMPLE_COUNTS = {"train": 10, "val": 2, "test": 1}
_MAX_LISTED_OUTLIERS = 8


@dataclass(frozen=True)
class DataSplit:
    """`sample_indices` index the dataset in hash order, and `partitions` index PARTITIONS.

    Hash order is by `hash_to_unit_interval` of the group id, so any prefix of a partition is a
    nested subset. `group_ids` has an entry for each sample of the dataset, and a group stays in
    one partition and one fold.
    """

    sample_indices: np.ndarray
    partitions: np.ndarray
    group_ids: np.ndarray

    def get_indices(self, *partition_names: str) -> np.ndarray:
        """Return the dataset indices of the samples in `partition_names`, in hash order."""
        codes = [PARTITIONS.index(name) for name in partition_names]
        return self.sample_indices[np.isin(self.partitions, codes)]

    def mark_twins(self) -> None:
        """Keep only the first sample of each group in the validation and test partitions."""
        positions = np.flatnonzero(self.partitions <= VAL)
        group_ids = self.group_ids[self.sample_indices[positions]]
        self.partitions[positions[1:][group_ids[1:] == group_ids[:-1]]] = TWIN

    def apply_filter(self, dataset: Dataset, text: str, codes: tuple[int, ...]) -> None:
        """Remove the samples of `dataset` that fail the filter `text` from partitions `codes`."""
        if text:
            is_kept = compute_filter_mask(text, dataset.get_column)[self.sample_indices]
            self.partitions[np.isin(self.partitions, codes) & ~is_kept] = FILTERED


def create_data_split(
    dataset: Dataset, config: SplitConfig, is_labelled: np.ndarray | None = None
) -> DataSplit:
    """Assign the samples of `dataset` to partitions, according to `config`.

    A sample that is false in `is_labelled` is left out.
    """
    indices = select_samples(dataset, config.outliers)
    if is_labelled is not None:
        indices = indices[is_labelled[indices]]
    group_ids = get_split_keys(dataset, config.split)
    indices, uniform_values = sort_by_hash(indices, group_ids, config.split_seed)
    edges = [TEST_FRACTION, HOLDOUT_FRACTION, HOLDOUT_FRACTION + config.train_fraction]
    partitions = np.searchsorted(edges, uniform_values, side="right")
    split = DataSplit(indices, partitions, group_ids)
    if config.split == "manifold":
        split.mark_twins()
    elif config.split == "extrapolate":
        partitions[partitions == TEST] = SPARE
        partitions[dataset.table["h11"].to_numpy()[indices] > config.threshold] = TEST
    split.apply_filter(dataset, config.train_filter, (TRAIN, VAL, SPARE))
    split.apply_filter(dataset, config.test_filter, (TEST,))
    for name, min_count in _MIN_SAMPLE_COUNTS.items():
        if (count := (partitions == PARTITIONS.index(name)).sum()) < min_count:
            filter_name = "test_filter" if name == "test" else "train_filter"
            text = getattr(config, filter_name)
            cause = f"split={config.split}" + (f" with {filter_name}={text!r}" if text else "")
            raise UserError(
                f"{cause} leaves {count} {name} rows of the {len(indices)} in {dataset.name}; "
                f"expected at least {min_count}"
            )
    return split


def get_split_keys(dataset: Dataset, split: str) -> np.ndarray:
    """Return, for each sample of `dataset`, the id that the parameter `split` hashes."""
    if split == "manifold":
        return get_group_ids(dataset.table["manifold"].to_numpy("U13"), dataset.dimension)
    return dataset.table["hash"].to_numpy("U13")


def sort_by_hash(indices: np.ndarray, keys: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `indices` in the order of the hashes of their `keys` with `seed`, and the hashes."""
    uniform_values = hash_to_unit_interval(keys[indices].tolist(), seed)
    order = np.argsort(uniform_values, kind="stable")
    return indices[order], uniform_values[order]


def select_samples(dataset: Dataset, outliers: str) -> np.ndarray:
    """Return the indices of the samples of `dataset` that the parameter `outliers` keeps."""
    if outliers == "keep":
        return np.arange(len(dataset.table))
    if dataset.dimension is not THREEFOLD:
        raise UserError(
            f"outliers=drop is for threefolds, but {dataset.name} holds {dataset.dimension.noun}s"
        )
    return np.flatnonzero(~dataset.is_outlier())


def describe_outliers(dataset: Dataset, outliers: str) -> str:
    """Return a sentence on which samples of `dataset` the parameter `outliers` drops."""
    table = dataset.table
    if outliers == "keep":
        return f"Using all {len(table)} rows of {dataset.name}."
    ranges = ", ".join(f"{low} <= {name} <= {high}" for name, (low, high) in STUDY_RANGES.items())
    counts: pd.Series = table[dataset.is_outlier()].value_counts([*STUDY_RANGES]).sort_index()
    text = (
        f"Dropped {counts.sum()} of the {len(table)} rows of {dataset.name} as outliers, "
        f"outside {ranges}"
    )
    example_counts = counts.head(_MAX_LISTED_OUTLIERS).items()
    examples = ", ".join(f"{count} with (h11, h21) = {pair}" for pair, count in example_counts)
    if examples:
        text += f": {examples}"
    return text + (", ..." if len(counts) > _MAX_LISTED_OUTLIERS else ".")


def hash_to_unit_interval(keys: Iterable[str], seed: int) -> np.ndarray:
    """Return a uniform number in [0, 1) for each of `keys`, which depends only on it and `seed`."""
    digests = b"".join([sha256(f"{seed}:{key}".encode()).digest()[:8] for key in keys])
    return (np.frombuffer(digests, ">u8") >> 16) / 2**48


def assign_folds(group_ids: Iterable[str], fold_count: int, seed: int) -> np.ndarray:
    """Return a fold below `fold_count` for each of `group_ids`, by a hash with `seed`."""
    uniform_values = hash_to_unit_interval((f"fold:{group_id}" for group_id in group_ids), seed)
    return (uniform_values * fold_count).astype(int)
