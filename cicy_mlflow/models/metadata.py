"""The metadata of a trained model, which is stored in card.json."""

from dataclasses import dataclass
from typing import Any

from cicy_mlflow.geometry.batch import Shape
from cicy_mlflow.geometry.dimensions import DIMENSIONS, Dimension
from cicy_mlflow.models.domain import Domain
from cicy_mlflow.models.targets import Target, Targets


@dataclass(frozen=True)
class ModelMetadata:
    """How a model was trained, and how to preprocess its inputs and decode its outputs.

    `checksum` identifies the dataset, `order` is the order of matrix rows and columns, and `split`
    holds the parameters of the data split. `reduces_input` means that the model trained only on
    reduced matrices, and so reduces its input. `takes_any_size` means that it accepts matrices
    larger than `padded_shape`. `offsets` has the rounding offset of each target, and
    `confidence_curves` are the logistic curves for `compute_confidence`.
    """

    algorithm: str
    dataset: str
    checksum: str
    dimension: Dimension
    targets: Targets
    order: str
    reduces_input: bool
    split: dict[str, Any]
    padded_shape: Shape
    takes_any_size: bool
    offsets: list[float]
    confidence_curves: list[list[float]]
    domain: Domain

    def to_json(self) -> dict[str, Any]:
        """Return the entries of card.json. Its keys are part of the model format."""
        outputs = [
            {
                "name": target.name,
                "kind": target.kind,
                "categories": target.categories,
                "column": target.column,
            }
            for target in self.targets
        ]
        return {
            "algorithm": self.algorithm,
            "dataset": self.dataset,
            "checksum": self.checksum,
            "dimension": self.dimension.value,
            "targets": {"name": self.targets.name, "outputs": outputs},
            "order": self.order,
            "reduces": self.reduces_input,
            "split": self.split,
            "frame": self.padded_shape,
            "takes_any_size": self.takes_any_size,
            "offsets": self.offsets,
            "confidence_curves": self.confidence_curves,
            "domain": self.domain,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> ModelMetadata:
        """Return the metadata for `fields`, the entries of card.json in the current format."""
        outputs = tuple(
            Target(output["name"], output["kind"], tuple(output["categories"]), output["column"])
            for output in fields["targets"]["outputs"]
        )
        return ModelMetadata(
            algorithm=fields["algorithm"],
            dataset=fields["dataset"],
            checksum=fields["checksum"],
            dimension=DIMENSIONS[fields["dimension"]],
            targets=Targets(fields["targets"]["name"], outputs),
            order=fields["order"],
            reduces_input=fields["reduces"],
            split=fields["split"],
            padded_shape=tuple(fields["frame"]),
            takes_any_size=fields["takes_any_size"],
            offsets=fields["offsets"],
            confidence_curves=fields["confidence_curves"],
            domain=fields["domain"],
        )
