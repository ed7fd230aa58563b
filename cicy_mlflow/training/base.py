"""The interface between a training run and an algorithm. Test samples never cross it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cicy_mlflow.config.base import Config, Overrides
from cicy_mlflow.config.groups import MAX_TRAIN_FRACTION
from cicy_mlflow.geometry.batch import Shape
from cicy_mlflow.models.base import ModelInputs, Regressor
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.models.feature_map import FeatureMap
from cicy_mlflow.models.targets import Target, Targets

type Defaults = dict[str, Any]


class LabeledSamples(NamedTuple):
    """`labels` has a column for each target. Samples with equal `group_ids` share a fold."""

    group_ids: np.ndarray
    inputs: ModelInputs
    labels: np.ndarray

    def select_samples(self, indices: Any) -> LabeledSamples:
        """Return the samples at `indices`, which may be a slice or a mask."""
        inputs = self.inputs.select_samples(indices)
        return LabeledSamples(self.group_ids[indices], inputs, self.labels[indices])


@dataclass(frozen=True)
class DatasetProfile:
    """What an algorithm's defaults may depend on. The field defaults are for h11 on `original`.

    `is_favourable` means that nearly all the training samples have h11 = m. `is_large` describes
    the whole dataset, however few of its samples are used.
    """

    targets: Targets = field(default_factory=lambda: Targets("h11", (Target("h11"),)))
    sample_count: int = 6300
    is_favourable: bool = False
    keeps_outliers: bool = True
    has_members: bool = False
    is_large: bool = False

    @property
    def is_h11(self) -> bool:
        """Whether h11 is the only target."""
        return self.targets.name == "h11"


@dataclass(frozen=True)
class ResolvedHyperparameters[Params: Config]:
    """An algorithm's complete parameters. A search may still change `searched_names`.

    `params` has one entry, or one for each target if the targets are fitted separately.
    """

    params: tuple[Params, ...]
    searched_names: tuple[str, ...] = ()

    def to_dict(self, targets: Targets) -> dict[str, Any]:
        """Return the values by name, prefixed by the columns of `targets` if there are several."""
        prefixes = [f"{name}." for name in targets.columns] if len(self.params) > 1 else [""]
        pairs = zip(prefixes, self.params, strict=True)
        return {prefix + name: value for prefix, params in pairs for name, value in params}


class FitDataSpec(NamedTuple):
    """The `partitions` that an algorithm fits on, and its default `train_fraction`.

    With `retrains_members`, base models are trained for this run alone and are not registered.
    """

    partitions: tuple[str, ...] = ("train",)
    train_fraction: float = MAX_TRAIN_FRACTION
    retrains_members: bool = False

    @property
    def is_meta_learner(self) -> bool:
        """Whether the algorithm fits on held-out outputs of base models, as a stack does."""
        return "train" not in self.partitions


@dataclass(frozen=True)
class FitContext:
    """The data of one fit. `train` is in hash order, so any prefix of it is a nested subset.

    `member_columns` and `member_offsets` give the target and the rounding offset of each column
    of the inputs' `member_outputs`. `on_validation_end` receives the number of a validation
    interval, from 1, and its metrics. `initial_model` is the network to start from, and
    `feature_map` has made the inputs' `features`.
    """

    targets: Targets
    train: LabeledSamples
    val: LabeledSamples
    seed: int
    member_columns: tuple[str, ...] = ()
    member_offsets: tuple[float, ...] = ()
    checkpoint_path: Path | None = None
    on_validation_end: Callable[[int, dict[str, float]], None] | None = None
    initial_model: ModelBundle | None = None
    feature_map: FeatureMap | None = None

    @property
    def padded_shape(self) -> Shape:
        """The shape to which each matrix is padded."""
        return self.train.inputs.padded_shape


@dataclass(frozen=True)
class FitResult:
    """A fitted regressor, its rounding `offsets`, and the `hyperparameters` that it finally used.

    `tables` are logged, and plotted if a figure has their name. `compute_diagnostics` returns more
    tables, and is called once the model is saved. `out_of_fold` has outputs for the fitted samples.
    """

    regressor: Regressor
    offsets: list[float]
    hyperparameters: ResolvedHyperparameters
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    compute_diagnostics: Callable[[], dict[str, pd.DataFrame]] = dict
    out_of_fold: np.ndarray | None = None
    member_weights: np.ndarray | None = None


@dataclass(frozen=True)
class UserCode:
    """What identifies a user's model, beyond the parameters that a run can set.

    `definition` holds the arguments of `resolve_algorithm` that create the algorithm again, and
    `digest` covers the features and `code`, which is the model apart from its parameters.
    `source_files` are logged, by name. `fixed_params` are
    settings that are logged but cannot be set. `base_params` are the defaults of the model's class
    or function, so that a run's name can show where the model differs from them.
    """

    definition: Mapping[str, Any] = field(default_factory=dict)
    code: Any = None
    digest: str = ""
    source_files: Mapping[str, str] = field(default_factory=dict)
    fixed_params: Mapping[str, Any] = field(default_factory=dict)
    base_params: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Algorithm[Params: Config](ABC):
    """A way to fit a model, whose parameters are the fields of `params_class`.

    `default_members` is the default of `members`, or empty if the algorithm has no such parameter.
    `large_dataset_max_rows` is the default of `max_rows` on a large dataset. `default_features`
    overrides the default of `features`, and `custom_features` computes the feature set `own`.
    """

    summary: str
    params_class: type[Params]
    name: str = ""
    default_members: str = ""
    takes_any_size: bool = False
    large_dataset_max_rows: int = 0
    takes_init_model: bool = False
    default_features: str = ""
    custom_features: CustomFeatures | None = None
    user_code: UserCode = field(default_factory=UserCode)

    @property
    def uses_gpu(self) -> bool:
        """Whether a fit would run on a GPU."""
        return False

    def get_fit_data_spec(self, overrides: Overrides) -> FitDataSpec:
        """Return the partitions to fit on, given the user's `overrides`."""
        return FitDataSpec()

    @abstractmethod
    def resolve_hyperparameters(
        self, profile: DatasetProfile, overrides: Overrides
    ) -> ResolvedHyperparameters[Params]:
        """Return the user's `overrides`, completed with the defaults for `profile`."""

    @abstractmethod
    def fit(
        self, context: FitContext, hyperparameters: ResolvedHyperparameters[Params]
    ) -> FitResult:
        """Fit a regressor to the samples of `context`, starting from `hyperparameters`."""


def derive_seed(seed: int, purpose: str) -> int:
    """Return an independent seed for `purpose`, derived from the user's `seed`."""
    return int(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1)[0] >> 1)
