"""A stored model together with a dataset, whose samples are split by what the model has seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from cicy_mlflow.config.base import Overrides
from cicy_mlflow.config.groups import FigureConfig, RunNameConfig, SourceConfig, TrustConfig
from cicy_mlflow.constants import BUILT_IN_CATALOGS
from cicy_mlflow.datasets.columns import Column
from cicy_mlflow.datasets.dataset import Dataset
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.evaluate import PartitionOutputs
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.targets import Target, Targets
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.model_uri import is_algorithm_reference, load_model, resolve_run_id
from cicy_mlflow.training.labels import Labels
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.training.splits import (
    FILTERED,
    HOLDOUT_FRACTION,
    TEST,
    TEST_FRACTION,
    TRAIN,
    VAL,
    DataSplit,
    get_split_keys,
    select_samples,
    sort_by_hash,
)
from cicy_mlflow.workflows.run_arguments import find_run_dataset
from cicy_mlflow.workflows.run_summaries import load_summary

_ACCEPTED_KINDS = {
    "yes_no": ("yes_no",),
    "whole": ("yes_no", "whole"),
    "real": ("yes_no", "whole", "real"),
    "category": ("category",),
}


class StoredModelConfig(FigureConfig, RunNameConfig, TrustConfig, SourceConfig):
    """The parameters of a job on a stored model."""

    model: str = Field("", description="an algorithm, a registered name, a URI, a run id or a file")
    dataset: str = Field("", description="a list or a file; by default the model's own")


@dataclass(frozen=True)
class StoredModel:
    """The `bundle` at `uri`, and the `data` that `config` selects.

    `batch` has the dataset's matrices as the model takes them. Samples whose group it trained or
    validated on are in those partitions, `oversized_count` are too large for it, and the rest are
    test samples.
    """

    uri: str
    bundle: ModelBundle
    config: StoredModelConfig
    data: SplitDataset
    batch: MatrixBatch
    oversized_count: int

    @classmethod
    def from_overrides(cls, overrides: Overrides) -> StoredModel:
        """Load the model and the dataset that the parsed `overrides` name."""
        config = StoredModelConfig.from_overrides(overrides)
        if not config.model:
            raise UserError("model is empty; expected an algorithm, a registered name or a URI")
        # An algorithm's name means its champion for the dimension of the dataset.
        needs_dimension = config.dataset and is_algorithm_reference(config.model)
        dimension = config.load_dataset().dimension if needs_dimension else THREEFOLD
        uri, bundle = load_model(config.model, config.trust_code, dimension)
        metadata = bundle.metadata
        if not config.dataset:
            config = config.copy_with(**_find_own_dataset(uri, bundle))
        if "order" not in overrides and config.dataset not in BUILT_IN_CATALOGS:
            config = config.copy_with(order=metadata.order)
        targets = metadata.targets
        target = ",".join(output.column or output.name for output in targets)
        dataset = config.load_dataset(target, (overrides.get("test_filter", ""),))
        if dataset.dimension is not metadata.dimension:
            raise UserError(
                f"{dataset.name} holds {dataset.dimension.noun}s, and {uri} takes "
                f"{metadata.dimension.noun}s"
            )
        labels = _convert_labels(Labels.from_dataset(dataset, target), targets)
        bundle = replace(bundle, metadata=replace(metadata, targets=labels.targets))
        is_own_dataset = dataset.checksum == metadata.checksum
        batch = dataset.batch if is_own_dataset else bundle.preprocess_batch(dataset.batch)
        split = _split_samples(bundle, dataset, labels.is_present)
        is_oversized = ~bundle.is_supported_shape(batch)[split.sample_indices]
        split.partitions[is_oversized] = FILTERED
        data = SplitDataset(dataset, labels, split)
        return cls(uri, bundle, config, data, batch, int(is_oversized.sum()))

    def predict_samples(self, indices: np.ndarray) -> PartitionOutputs:
        """Return the model's outputs for the samples `indices`."""
        batch = self.batch[indices]
        return PartitionOutputs(indices, batch, self.bundle.predict_raw(batch))

    def get_settings(self) -> dict[str, Any]:
        """Return the parameters that identify the model and the dataset."""
        source = {name: getattr(self.config, name) for name in SourceConfig.model_fields}
        return source | {"model": self.uri, "target": self.data.targets.name}


def _find_own_dataset(uri: str, bundle: ModelBundle) -> Mapping[str, str]:
    if bundle.metadata.dataset in BUILT_IN_CATALOGS:
        return {"dataset": bundle.metadata.dataset}
    if not uri.startswith("models:/"):
        raise UserError(f"{uri} trained on the file {bundle.metadata.dataset}; give it as dataset")
    return find_run_dataset(load_summary(resolve_run_id(uri)))


def _split_samples(bundle: ModelBundle, dataset: Dataset, is_labelled: np.ndarray) -> DataSplit:
    """On the model's own dataset, repeat its split, with the unused samples as test samples."""
    split_key = bundle.metadata.split
    is_own_dataset = dataset.checksum == bundle.metadata.checksum
    indices = select_samples(dataset, split_key["outliers"] if is_own_dataset else "keep")
    keys = get_split_keys(dataset, split_key["split"])
    indices, hashes = sort_by_hash(indices[is_labelled[indices]], keys, split_key["split_seed"])
    manifold_ids = dataset.table["manifold"].take(indices).to_numpy("U13")
    is_validated = bundle.contains_validation_groups(manifold_ids)
    is_recorded = len(bundle.training_ids.validation_ids) > 0
    is_in_validation_range = (hashes >= TEST_FRACTION) & (hashes < HOLDOUT_FRACTION)
    if is_own_dataset and split_key["split"] != "manifold":
        is_seen = bundle.training_ids.contains_matrices(keys[indices])
        is_validated &= is_in_validation_range
    else:
        is_seen = bundle.contains_groups(manifold_ids)
    if is_own_dataset and not is_recorded:
        is_validated = is_in_validation_range
    elif not is_recorded:
        logger.warning(
            "This model does not record its validation rows, so they count as test rows."
        )
    split = DataSplit(indices, np.select([is_seen, is_validated], [TRAIN, VAL], TEST), keys)
    if is_own_dataset and split_key["split"] == "manifold":
        split.mark_twins()
    elif is_own_dataset and split_key["split"] == "extrapolate":
        split.apply_filter(dataset, f"h11 > {split_key['threshold']}", (TEST,))
    return split


def _convert_labels(labels: Labels, model_targets: Targets) -> Labels:
    """Return `labels` with the kinds of `model_targets`, and any new categories after theirs."""
    outputs = []
    columns = {}
    for found, expected in zip(labels.targets, model_targets, strict=True):
        values, is_present, categories = labels.columns[found.name]
        if found.kind not in _ACCEPTED_KINDS[expected.kind]:
            raise UserError(
                f"the model learned {expected.name} as {expected.kind} labels, and those of the "
                f"dataset are {found.kind}"
            )
        names = tuple(dict.fromkeys((*expected.categories, *categories)))
        if categories:
            values = np.array([names.index(name) for name in categories])[values]
        outputs.append(Target(expected.name, expected.kind, names))
        values = values.astype(float) if expected.kind == "real" else values
        columns[expected.name] = Column(values, is_present, names)
    return Labels(Targets(model_targets.name, tuple(outputs)), columns)
