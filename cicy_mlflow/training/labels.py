"""The labels that the parameter `target` selects from a dataset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from cicy_mlflow.constants import BUILT_IN_TARGETS, MODEL_COLUMNS
from cicy_mlflow.datasets.columns import Column, format_column_name, split_column_names
from cicy_mlflow.datasets.dataset import Dataset
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.targets import FAVOURABLE, Target, TargetKind, Targets
from cicy_mlflow.runtime.console import logger

_KIND_BY_DTYPE: dict[str, TargetKind] = {"b": "yes_no", "i": "whole", "f": "real"}
_MAX_TARGET_COUNT = 16
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Labels:
    """The `targets` of a job, and the dataset's column for each, by the target's name."""

    targets: Targets
    columns: Mapping[str, Column]

    @classmethod
    def from_dataset(cls, dataset: Dataset, target: str) -> Labels:
        """Return the labels of `dataset` that the parameter `target` names."""
        names = split_column_names(target, tuple(dataset.file_columns))
        pairs = [pair for name in names for pair in _find_columns(dataset, name)]
        columns = dict(pairs)
        if len(columns) < len(pairs) or len(columns) > _MAX_TARGET_COUNT:
            raise UserError(
                f"target must name at most {_MAX_TARGET_COUNT} different labels, not "
                f"{', '.join(name for name, _ in pairs)}"
            )
        given_names = {format_column_name(name): name for name in names}
        outputs = tuple(
            Target(
                name,
                "category" if column.categories else _KIND_BY_DTYPE[column.values.dtype.kind],
                column.categories,
                given_names.get(name, name),
            )
            for name, column in columns.items()
        )
        return cls(Targets(format_targets_name(names), outputs), columns)

    @property
    def is_present(self) -> np.ndarray:
        """Whether each sample has all its labels."""
        return np.all([column.is_present for column in self.columns.values()], axis=0)

    def log_summary(self) -> None:
        """Log the number of samples with a blank label, and the categories of each target."""
        if blank_count := (~self.is_present).sum():
            logger.warning(
                f"Rows with a blank label, which are left out: {blank_count:,} of "
                f"{len(self.is_present):,}."
            )
        for target in self.targets:
            if target.categories:
                logger.info(
                    f"{target.name} has the categories {', '.join(target.categories):.500}."
                )


def format_targets_name(names: list[str]) -> str:
    """Return what stands for the targets `names` in the name of a model."""
    text = "_and_".join(map(format_column_name, names))
    if len(text) > _MAX_NAME_LENGTH:
        return f"{text[: _MAX_NAME_LENGTH - 9]}_{sha256(text.encode()).hexdigest()[:8]}"
    return text


def _find_columns(dataset: Dataset, name: str) -> list[tuple[str, Column]]:
    hodge_names = dataset.dimension.hodge_names
    if name.lower() in BUILT_IN_TARGETS:
        names = Targets.from_hodge_name(name.lower(), dataset.dimension).columns
        if not set(names) <= {*hodge_names, FAVOURABLE}:
            raise UserError(f"{dataset.name} holds {dataset.dimension.noun}s, which have no {name}")
        return [(name, dataset.get_column(name)) for name in names]
    if name not in dataset.file_columns:
        raise UserError(
            f"target must be one of {', '.join(hodge_names)}, both, all, favourable, or a "
            f"column of your own file, not {name!r}"
        )
    if not _is_valid_target_name(format_column_name(name)):
        raise UserError(
            f"target={name!r} is reserved, or is not 1 to {_MAX_NAME_LENGTH} ASCII letters, digits "
            "and signs; rename that column"
        )
    return [(format_column_name(name), dataset.file_columns[name])]


def _is_valid_target_name(name: str) -> bool:
    is_reserved = name in (*MODEL_COLUMNS, *BUILT_IN_TARGETS) or re.fullmatch(r"h\d\d_exact", name)
    return not is_reserved and bool(re.fullmatch(rf"\w{{1,{_MAX_NAME_LENGTH}}}", name, re.ASCII))
