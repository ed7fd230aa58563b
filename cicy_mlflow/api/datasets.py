"""The samples and features that the built-in models use, for use in any other program."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cicy_mlflow.config.base import get_fields
from cicy_mlflow.config.groups import DataConfig, SourceConfig, SplitConfig
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.datasets.features import compute_scalar_features, compute_vector_features
from cicy_mlflow.datasets.sources import copy_index, parse_python_manifolds
from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.canonical import canonicalize_batch
from cicy_mlflow.models.base import ModelInputs
from cicy_mlflow.models.bundle import create_inputs
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.models.feature_map import FEATURE_SETS
from cicy_mlflow.models.targets import Targets
from cicy_mlflow.training.estimators.preprocessing import fit_feature_map
from cicy_mlflow.training.split_dataset import SplitDataset, SplitSource


@dataclass(frozen=True, eq=False)
class Partition:
    """The features `x`, labels `y` and `ids` of one partition, which unpacks as those three.

    `y` has a column for each target if there are several.
    """

    x: np.ndarray
    y: np.ndarray
    ids: np.ndarray
    _batch: MatrixBatch = field(repr=False)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.x, self.y, self.ids))

    @cached_property
    def matrices(self) -> list[np.ndarray]:
        """Each matrix as an integer array, without padding."""
        return self._batch.to_arrays()


@dataclass(frozen=True, eq=False)
class LoadedSplit:
    """The `train`, `val` and `test` partitions, as which it unpacks, and their `source`."""

    train: Partition
    val: Partition
    test: Partition
    source: SplitSource = field(repr=False)

    def __iter__(self) -> Iterator[Partition]:
        return iter((self.train, self.val, self.test))


def load_dataset(name: str | PathLike[str] = "original", **settings: Any) -> pd.DataFrame:
    """Return the built-in list or the file `name`, with exact labels and canonical matrices.

    Outliers are kept. The `settings` are `order`, `field` and `input_format`.

    >>> load_dataset("original").loc[0, ["ambient", "h11", "h21", "matrix"]].to_dict()
    {'ambient': 'P4', 'h11': 1, 'h21': 101, 'matrix': [[5]]}
    """
    overrides = parse_params(SourceConfig.model_fields, settings | {"dataset": name})
    return SourceConfig.from_overrides(overrides).load_dataset().to_dataframe()


def load_split(
    dataset: str | PathLike[str] = "original",
    target: str = "h11",
    features: Any = "matrix",
    **settings: Any,
) -> LoadedSplit:
    """Return exactly the samples that `train` uses for `dataset`, `target` and `settings`.

    `features` is a feature set or your own function. `matrix` is flat, as scikit-learn takes it;
    `grid` keeps each padded matrix's two axes. PCA is fitted on the training samples alone.

    >>> data = load_split("original", target="h11", features="matrix")
    >>> data.train.x.shape[1], data.train.y.ndim, len(data.test.ids) == len(data.test.y)
    (180, 1, True)
    """
    raw_params = settings | {"dataset": dataset, "target": target}
    overrides = parse_params(get_fields(DataConfig, SplitConfig), raw_params)
    configs = DataConfig.from_overrides(overrides), SplitConfig.from_overrides(overrides)
    data = SplitDataset.from_config(*configs)
    data.labels.log_summary()
    partitions = [data.split.get_indices(name) for name in ("train", "val", "test")]
    inputs = [
        create_inputs(data.get_matrices(indices), data.dataset.padded_shape, ())
        for indices in partitions
    ]
    transform = _fit_feature_function(features, data.targets, inputs[0])

    def create_partition(indices: np.ndarray, samples: ModelInputs) -> Partition:
        labels = np.column_stack(list(data.get_label_table(indices).values()))
        labels = labels.astype(np.int64) if labels.dtype == bool else labels
        y = labels[:, 0] if labels.shape[1] == 1 else labels
        return Partition(transform(samples), y, data.get_column("id", indices), samples.batch)

    train, val, test = map(create_partition, partitions, inputs, strict=True)
    return LoadedSplit(train, val, test, SplitSource(data, *configs))


def engineered_features(matrices: Any) -> pd.DataFrame:
    """Return the study's features of `matrices`, in canonical order but not reduced.

    A vector has a column for each index, padded with zeros to the largest of the matrices.

    >>> engineered_features([[1, 1], [4, 1]]).loc[0, ["num_cp", "dim_h0_amb[1]"]].tolist()
    [2.0, 140.0]
    """
    batch = canonicalize_batch(parse_python_manifolds(matrices).batch)
    tables = []
    for chunk in create_inputs(batch, batch.max_shape, ()).iter_chunks():
        padded = chunk.to_floats()
        columns = compute_scalar_features(padded)
        for name, vectors in compute_vector_features(padded).items():
            columns |= {f"{name}[{index}]": column for index, column in enumerate(vectors.T, 1)}
        tables.append(pd.DataFrame(columns))
    return copy_index(matrices, pd.concat(tables or [pd.DataFrame()], ignore_index=True))


def _fit_feature_function(
    features: Any, targets: Targets, train_inputs: ModelInputs
) -> Callable[[ModelInputs], np.ndarray]:
    """Return the function that computes `features`, fitted to `train_inputs`."""
    columns = targets.columns
    if callable(features):
        return fit_feature_map("own", columns[0], train_inputs, CustomFeatures(features)).transform
    name = str(features).lower()
    if name == "grid":
        return ModelInputs.to_floats
    if name not in FEATURE_SETS:
        choices = ", ".join([*FEATURE_SETS, "grid"])
        raise UserError(f"features must be a function or one of {choices}, not {features!r}")
    if name in ("engineered", "pca", "all") and "h11" in columns and len(columns) > 1:
        raise UserError(
            f"features={name} differs between h11 and the other Hodge numbers, so "
            f"target={targets.name} has no single x; call load_split for each of "
            + ", ".join(columns)
        )
    return fit_feature_map(name, columns[0], train_inputs).transform
