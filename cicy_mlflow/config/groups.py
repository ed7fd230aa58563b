"""The groups of parameters that several algorithms and workflows share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from cicy_mlflow.config.base import AUTO, Config
from cicy_mlflow.config.param_specs import AllowedValues
from cicy_mlflow.constants import BUILT_IN_TARGETS, INPUT_FORMATS
from cicy_mlflow.datasets.dataset import Dataset, get_dataset_path, read_dataset
from cicy_mlflow.datasets.filters import FILTER_SYNTAX, normalize_filter, parse_filter
from cicy_mlflow.datasets.sources import resolve_catalog_name
from cicy_mlflow.formats.readers.streams import ReadOptions

MAX_TRAIN_FRACTION = 0.8

Filter = Annotated[str, AfterValidator(normalize_filter), AllowedValues(FILTER_SYNTAX)]


class ReadConfig(Config):
    """How a file of matrices is read."""

    field: str = Field(AUTO, description="the field of a file that holds the matrix")
    input_format: Literal[AUTO, *INPUT_FORMATS] = Field(  # type: ignore[valid-type]
        AUTO, description="the format of a file, if detection fails"
    )

    @property
    def read_options(self) -> ReadOptions:
        """The same values as the readers take them."""
        field = None if self.field == AUTO else self.field
        return ReadOptions(field, None if self.input_format == AUTO else self.input_format)


class SourceConfig(ReadConfig):
    """Which matrices are loaded, and in which order of rows and columns."""

    dataset: str = Field("original", description="original, favourable, fourfolds, or a file")
    order: Literal["canonical", "given"] = Field(
        "canonical", description="given keeps a file's row and column order"
    )

    @field_validator("dataset")
    @classmethod
    def _normalize_dataset(cls, dataset: str) -> str:
        return dataset and (resolve_catalog_name(dataset) or str(get_dataset_path(dataset)))

    def load_dataset(self, target: str = "", filters: tuple[str, ...] = ()) -> Dataset:
        """Return the dataset, with the columns of a file that `target` and `filters` name."""
        columns = {comparison.column for text in filters for comparison in parse_filter(text)}
        return read_dataset(
            self.dataset, self.order, self.read_options, target, tuple(sorted(columns))
        )


class DataConfig(SourceConfig):
    """The matrices, and the label to learn."""

    target: str = Field(
        "h11",
        description="h11, h21, h31, h22, both, all, favourable, or columns joined by commas",
    )

    @field_validator("target")
    @classmethod
    def _normalize_target(cls, target: str) -> str:
        """A column's name keeps its case, which may be all that distinguishes it from another."""
        return target.lower() if target.lower() in BUILT_IN_TARGETS else target


class OutlierConfig(Config):
    """Whether the study's outliers are used."""

    outliers: Literal["keep", "drop"] = Field("keep", description="drop is the study's cut")


class ScoringConfig(Config):
    """Which of the test samples are scored."""

    test_filter: Filter = Field("", description="narrows the test rows")


class SplitConfig(ScoringConfig, OutlierConfig):
    """How samples are divided into training, validation and test partitions."""

    train_fraction: float = Field(
        MAX_TRAIN_FRACTION,
        ge=0.001,
        le=MAX_TRAIN_FRACTION,
        description="the fraction of all rows to train on",
    )
    split_seed: int = Field(0, ge=0, le=2**31, description="the seed of the data split")
    split: Literal["manifold", "random", "extrapolate"] = Field(
        "manifold", description="random is by matrix; extrapolate tests on h11 above the threshold"
    )
    threshold: int = Field(
        8, ge=1, le=1000, description="the largest h11 that extrapolate trains on"
    )
    train_filter: Filter = Field("", description="narrows the training and validation rows")

    @property
    def holdout_key(self) -> dict[str, Any]:
        """The values that decide the validation and the held-out samples. Saved models store it."""
        key = {name: getattr(self, name) for name in ("split", "split_seed", "outliers")}
        if self.split == "extrapolate":
            key["threshold"] = self.threshold
        if self.train_filter:
            key["train_filter"] = self.train_filter
        # Release 0.2 had no `groups` entry, and kept together only equal manifold ids.
        return key | {"groups": "signature"} if self.split == "manifold" else key

    @property
    def is_default(self) -> bool:
        """Whether the validation samples are those on which champions are chosen."""
        return self.holdout_key == SplitConfig().holdout_key


class SeedConfig(Config):
    """The seed of everything random but the data split."""

    seed: int = Field(0, ge=0, le=2**31, description="the seed of weights, batches and searches")


class FitConfig(SeedConfig):
    """The seed and the sample limit of one fit."""

    max_rows: int = Field(0, ge=0, le=10**9, description="the most rows to fit on; 0 for all")


class TrustConfig(Config):
    """Whether stored models that were saved with their code may be loaded."""

    trust_code: bool = Field(False, description="let stored models run their authors' code")


class InitConfig(TrustConfig):
    """The stored network that a training starts from."""

    init_model: str = Field("", description="a model whose weights start the training")


class MemberConfig(TrustConfig):
    """The base models of an algorithm that builds on other models."""

    members: str = Field("none", description="all, or algorithms, names and URIs joined by commas")
    seeds: int = Field(1, ge=1, le=100, description="the number of seeds of each member")

    @property
    def references(self) -> list[str]:
        """The model references in `members`."""
        items = [item.strip() for item in self.members.split(",")]
        return [item for item in items if item.lower() not in ("", "none")]


class FigureConfig(Config):
    """Whether a training run draws figures. Its child runs inherit this."""

    figures: bool = Field(True, description="draw figures; their tables are logged in any case")


class RunNameConfig(Config):
    """The name of a run."""

    run_name: str = Field("", description="replaces the name that is made from the parameters")


class SchedulerConfig(Config):
    """The cluster that a run uses."""

    scheduler: str = Field("", description="the address of a Dask scheduler to spread work over")


class ExecutionConfig(RunNameConfig, SchedulerConfig):
    """Where and how often a job runs. Its child runs do not inherit these."""

    repeats: int = Field(1, ge=1, le=1000, description="the number of splits, for mean and spread")
    resume: str = Field("", description="the id of an interrupted run to continue")


COMMON_CONFIGS = (DataConfig, SplitConfig, FitConfig, FigureConfig, ExecutionConfig)
"""The groups that every algorithm takes."""
