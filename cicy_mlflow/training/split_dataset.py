"""A dataset together with its targets and its data split."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.config.groups import DataConfig, SplitConfig
from cicy_mlflow.datasets.dataset import Dataset
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.models.targets import Targets
from cicy_mlflow.models.training_ids import encode_ids
from cicy_mlflow.training.labels import Labels
from cicy_mlflow.training.splits import DataSplit, create_data_split

_MIN_FAVOURABLE_FRACTION = 0.95


@dataclass(frozen=True)
class SplitDataset:
    """The samples that a job uses, their labels, and their partitions."""

    dataset: Dataset
    labels: Labels
    split: DataSplit

    @classmethod
    def from_config(cls, data_config: DataConfig, split_config: SplitConfig) -> SplitDataset:
        """Load the dataset and the target of `data_config`, and split it by `split_config`."""
        filters = split_config.train_filter, split_config.test_filter
        dataset = data_config.load_dataset(data_config.target, filters)
        labels = Labels.from_dataset(dataset, data_config.target)
        return cls(dataset, labels, create_data_split(dataset, split_config, labels.is_present))

    @property
    def targets(self) -> Targets:
        """The targets that the labels are for."""
        return self.labels.targets

    @cached_property
    def test_digest(self) -> str:
        """A digest of the test samples and their labels. Runs that share it are comparable."""
        indices = self.split.get_indices("test")
        return compute_test_digest(self.get_column("hash", indices), self.get_label_table(indices))

    def is_favourable(self, indices: np.ndarray) -> bool:
        """Return whether nearly all the samples at `indices` have h11 = m."""
        return bool(self.get_column("favourable", indices).mean() > _MIN_FAVOURABLE_FRACTION)

    def get_matrices(self, indices: np.ndarray) -> MatrixBatch:
        """Return the matrices at `indices`."""
        return self.dataset.batch[indices]

    def get_column(self, name: str, indices: np.ndarray) -> np.ndarray:
        """Return the dataset's column `name` at `indices`."""
        return self.dataset.table[name].take(indices).to_numpy()

    def get_exact_values(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        """Return the Hodge numbers and the Euler number at `indices`, by name."""
        names = (*self.dataset.dimension.hodge_names, "euler")
        return {name: self.get_column(name, indices) for name in names}

    def get_labels(self, indices: np.ndarray, targets: Targets | None = None) -> np.ndarray:
        """Return the labels at `indices`, with a column for each of `targets` or `self.targets`."""
        targets = targets or self.targets
        columns = (
            self.labels.columns.get(name) or self.dataset.get_column(name)
            for name in targets.columns
        )
        labels = np.column_stack([column.values[indices] for column in columns])
        return labels.astype(np.int64) if all(t.is_discrete for t in targets) else labels

    def get_label_table(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        """Return each target's labels at `indices`, as users see them."""
        pairs = zip(self.targets, self.get_labels(indices).T, strict=True)
        return {target.name: target.format_labels(labels) for target, labels in pairs}


class SplitSource(NamedTuple):
    """The samples in `data`, and the parameters that selected and split them."""

    data: SplitDataset
    data_config: DataConfig
    split_config: SplitConfig


def compute_test_digest(matrix_ids: Any, labels: Mapping[str, Any]) -> str:
    """Return a digest of the samples with `matrix_ids` and `labels`, whatever their order."""
    digest = sha256(repr(sorted(labels)).encode())
    columns = [encode_ids(matrix_ids)]
    for _, values in sorted(labels.items()):
        values = np.asarray(values)
        if values.dtype.kind in "biuf":  # at the precision that survives any table
            columns.append(values.astype(np.float32).view(np.int32))
        else:
            categories, codes = np.unique(values.astype(str), return_inverse=True)
            digest.update(repr(categories.tolist()).encode())
            columns.append(codes)
    digest.update(np.column_stack(columns).astype("<i8")[np.lexsort(columns)].tobytes())
    return digest.hexdigest()[:16]
