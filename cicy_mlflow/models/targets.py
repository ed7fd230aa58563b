"""The targets that a model learns: Hodge numbers, or other labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cicy_mlflow.geometry.dimensions import ALL_HODGE_NUMBERS, Dimension
from cicy_mlflow.models.calibration import NEAREST_OFFSET, compute_rounding_distance, round_outputs

TargetKind = Literal["whole", "real", "yes_no", "category"]

FAVOURABLE = "favourable"


@dataclass(frozen=True)
class Target:
    """One output of a model, under its `name` in metrics and tables.

    `kind` is 'whole' for integer labels, 'real' for real ones and 'yes_no' for binary ones. For
    'category', the labels are indices into the names in `categories`. `column` is the label's name
    as a user gave it, which may be all that distinguishes it from another column.
    """

    name: str
    kind: TargetKind = "whole"
    categories: tuple[str, ...] = ()
    column: str = field(default="", compare=False)

    @property
    def is_discrete(self) -> bool:
        """Return whether a prediction is either right or wrong."""
        return self.kind != "real"

    @property
    def is_nominal(self) -> bool:
        """Return whether the labels are classes with no order."""
        return self.kind in ("yes_no", "category")

    @property
    def candidate_offsets(self) -> tuple[float, ...]:
        """Return the rounding offsets to select from. NEAREST_OFFSET is first, so it wins ties."""
        offset_count = 11 if self.kind == "whole" else 1
        return tuple(np.linspace(NEAREST_OFFSET, 0, offset_count).round(2).tolist())

    def decode_outputs(self, raw_outputs: np.ndarray, offset: float) -> np.ndarray:
        """Return the predictions for `raw_outputs`, rounded with `offset` unless they are real."""
        if self.kind == "real":
            return raw_outputs
        if self.kind == "category":
            return round_outputs(raw_outputs, NEAREST_OFFSET).clip(0, len(self.categories) - 1)
        predictions = round_outputs(raw_outputs, offset)
        return predictions > 0 if self.kind == "yes_no" else predictions

    def format_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return numeric `labels` or predictions as users see them: typed, and named if text."""
        if self.kind == "real":
            return labels
        integers = labels.astype(np.int64)
        if self.kind == "category":
            return np.array(self.categories, object)[integers]
        return integers > 0 if self.kind == "yes_no" else integers

    def compute_sample_scores(
        self, raw_outputs: np.ndarray, labels: np.ndarray, offset: float
    ) -> np.ndarray:
        """Return the score of each of `raw_outputs`, decoded with `offset`, against `labels`.

        The mean of the scores is the accuracy, or R² for a real target.
        """
        if self.kind == "real":
            return 1 - (raw_outputs - labels) ** 2 / (np.var(labels) or 1)
        return self.decode_outputs(raw_outputs, offset) == labels

    def compute_score(self, raw_outputs: np.ndarray, labels: np.ndarray, offset: float) -> float:
        """Return the accuracy or R² of `raw_outputs`, decoded with `offset`, against `labels`."""
        return float(np.mean(self.compute_sample_scores(raw_outputs, labels, offset)))

    def select_offset(
        self, raw_outputs: np.ndarray, labels: np.ndarray, offsets: tuple[float, ...]
    ) -> float:
        """Return the first of `offsets` that maximizes the score of `raw_outputs` on `labels`."""
        return max(offsets, key=lambda offset: self.compute_score(raw_outputs, labels, offset))


@dataclass(frozen=True)
class Targets:
    """The `outputs` of a model, in order. `name` stands for all of them in its registered name."""

    name: str
    outputs: tuple[Target, ...]

    @classmethod
    def from_hodge_name(cls, name: str, dimension: Dimension) -> Targets:
        """Return the targets for `name`: a Hodge number of `dimension`, 'both' or 'all'."""
        aliases = {"both": dimension.hodge_names[:2], "all": dimension.hodge_names}
        return cls(name, tuple(map(Target, aliases.get(name, (name,)))))

    def __iter__(self) -> Iterator[Target]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the name of each output."""
        return tuple(target.name for target in self)

    @property
    def are_hodge(self) -> bool:
        """Return whether all the targets are Hodge numbers."""
        return set(self.columns) <= set(ALL_HODGE_NUMBERS)

    def compute_rounding_distances(
        self, raw_outputs: np.ndarray, offsets: Sequence[float]
    ) -> np.ndarray:
        """Return the rounding distances of `raw_outputs`, for each discrete one of the targets.

        `offsets` has an entry for every target.
        """
        distances = [
            compute_rounding_distance(raw.clip(0, 1) if target.kind == "yes_no" else raw, offset)
            for target, raw, offset in zip(self, raw_outputs.T, offsets, strict=True)
            if target.is_discrete
        ]
        return np.column_stack(distances)
