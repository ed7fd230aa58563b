"""One training job, with every parameter resolved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from cicy_mlflow.config.base import Config, Overrides, get_fields
from cicy_mlflow.config.groups import (
    COMMON_CONFIGS,
    DataConfig,
    ExecutionConfig,
    FigureConfig,
    FitConfig,
    InitConfig,
    MemberConfig,
    SplitConfig,
)
from cicy_mlflow.models.bundle import ModelBundle, create_inputs
from cicy_mlflow.training.base import (
    Algorithm,
    DatasetProfile,
    FitContext,
    FitDataSpec,
    LabeledSamples,
    ResolvedHyperparameters,
)
from cicy_mlflow.training.split_dataset import SplitDataset

_LARGE_DATASET_SIZE = 125_000


@dataclass(frozen=True)
class TrainingJob:
    """An algorithm, its data and its complete parameters.

    `overrides` holds the parameters that the user set. `fit_indices` are the dataset indices of
    the samples that the algorithm fits on.
    """

    algorithm: Algorithm
    overrides: Overrides
    data_config: DataConfig
    split_config: SplitConfig
    fit_config: FitConfig
    member_config: MemberConfig
    init_config: InitConfig
    execution_config: ExecutionConfig
    draws_figures: bool
    fit_data_spec: FitDataSpec
    split_dataset: SplitDataset
    fit_indices: np.ndarray
    profile: DatasetProfile
    hyperparameters: ResolvedHyperparameters

    @classmethod
    def from_overrides(cls, algorithm: Algorithm, overrides: Overrides) -> TrainingJob:
        """Load and split the data, and complete the parsed `overrides` for `algorithm`."""
        algorithm_overrides = select_algorithm_overrides(algorithm, overrides)
        spec = algorithm.get_fit_data_spec(algorithm_overrides)
        data = DataConfig.from_overrides(overrides)
        split = SplitConfig.from_overrides({"train_fraction": spec.train_fraction, **overrides})
        members = MemberConfig.from_overrides({"members": algorithm.default_members, **overrides})
        split_dataset = SplitDataset.from_config(data, split)
        indices = split_dataset.split.get_indices(*spec.partitions)
        is_large = len(split_dataset.split.sample_indices) > _LARGE_DATASET_SIZE
        default_max_rows = algorithm.large_dataset_max_rows if is_large else 0
        fit = FitConfig.from_overrides({"max_rows": default_max_rows, **overrides})
        fit_indices = indices[: fit.max_rows or None]
        profile = DatasetProfile(
            split_dataset.targets,
            sample_count=len(fit_indices),
            is_favourable=split_dataset.is_favourable(indices),
            keeps_outliers=split.outliers == "keep",
            has_members=bool(members.references),
            is_large=is_large,
        )
        return cls(
            algorithm=algorithm,
            overrides=overrides,
            data_config=data,
            split_config=split,
            fit_config=fit,
            member_config=members,
            init_config=InitConfig.from_overrides(overrides),
            execution_config=ExecutionConfig.from_overrides(overrides),
            draws_figures=FigureConfig.from_overrides(overrides).figures,
            fit_data_spec=spec,
            split_dataset=split_dataset,
            fit_indices=fit_indices,
            profile=profile,
            hyperparameters=algorithm.resolve_hyperparameters(profile, algorithm_overrides),
        )

    @property
    def shared_params(self) -> dict[str, Any]:
        """The parameters that give any other algorithm the same samples and seed."""
        return dict(self.data_config) | dict(self.split_config) | {"seed": self.fit_config.seed}

    @property
    def child_overrides(self) -> dict[str, Any]:
        """The overrides that a child run of the same algorithm inherits."""
        return {k: v for k, v in self.overrides.items() if k not in ExecutionConfig.model_fields}

    @property
    def split_seeds(self) -> range:
        """The split seed of each of the job's repeats."""
        return range(
            self.split_config.split_seed,
            self.split_config.split_seed + self.execution_config.repeats,
        )

    @property
    def available_sample_count(self) -> int:
        """The number of samples that the job would fit on without `max_rows`."""
        return len(self.split_dataset.split.get_indices(*self.fit_data_spec.partitions))

    @property
    def is_row_limited(self) -> bool:
        """Whether `max_rows` excludes some of the samples that the job would fit on."""
        return len(self.fit_indices) < self.available_sample_count

    def create_fit_context(self, base_models: Sequence[ModelBundle] = ()) -> FitContext:
        """Return the training and validation samples, with the outputs of `base_models`."""
        data = self.split_dataset

        def create_samples(indices: np.ndarray) -> LabeledSamples:
            matrices = data.get_matrices(indices)
            inputs = create_inputs(matrices, data.dataset.padded_shape, base_models)
            return LabeledSamples(data.split.group_ids[indices], inputs, data.get_labels(indices))

        metadata = [model.metadata for model in base_models]
        return FitContext(
            data.targets,
            train=create_samples(self.fit_indices),
            val=create_samples(data.split.get_indices("val")),
            seed=self.fit_config.seed,
            member_columns=tuple(name for m in metadata for name in m.targets.columns),
            member_offsets=tuple(offset for m in metadata for offset in m.offsets),
        )


def get_config_classes(algorithm: Algorithm) -> tuple[type[Config], ...]:
    """Return the groups of parameters that `algorithm` takes."""
    member_configs = [MemberConfig] if algorithm.default_members else []
    init_configs = [InitConfig] if algorithm.takes_init_model else []
    return (*COMMON_CONFIGS, *member_configs, *init_configs, algorithm.params_class)


def get_algorithm_fields(algorithm: Algorithm) -> dict[str, FieldInfo]:
    """Return every parameter that `algorithm` takes, by name."""
    return get_fields(*get_config_classes(algorithm))


def get_default_params(algorithm: Algorithm, profile: DatasetProfile) -> dict[str, Any]:
    """Return the defaults that `algorithm` chooses for `profile`."""
    params = algorithm.resolve_hyperparameters(profile, {}).params[0]
    return dict(params) | {"members": algorithm.default_members}


def select_algorithm_overrides(algorithm: Algorithm, overrides: Overrides) -> dict[str, Any]:
    """Return the entries of `overrides` that are parameters of `algorithm` itself."""
    return {
        name: overrides[name] for name in algorithm.params_class.model_fields if name in overrides
    }


def get_no_search_params(algorithm: Algorithm) -> dict[str, Any]:
    """Return the overrides that make `algorithm` use its default hyperparameters."""
    return select_algorithm_overrides(algorithm, {"n_iter": 0})
