"""Verification and migration of model format 1, which supports only threefolds."""

import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from cicy_mlflow.constants import THREEFOLD_CATALOGS
from cicy_mlflow.datasets.catalogs.builtin import STUDY_RANGES, read_threefold_catalog
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.models.legacy.format_2 import migrate_format_2
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.models.training_ids import TrainingIds

_IDS_FILE = "fitted_ids.txt"
_REDUCED_DOMAIN = {
    "has_point_or_linear_equation": [0, 0],
    "is_reducible": [0, 0],
    "is_minimal": [1, 1],
}


def verify_format_1(directory: Path, fields: dict[str, Any]) -> None:
    """Raise an error if a file in `directory` is corrupt. `fields` are the entries of card.json.

    Format 1 has no checksums, but its arrays and networks are zip files, which have CRCs.
    """
    if not re.fullmatch(r"(x[0-9a-f]{12}\n)+", (directory / _IDS_FILE).read_text()):
        raise ValueError(f"{_IDS_FILE} is truncated or altered; expected one matrix id per line")
    columns = _get_target_columns(fields["target"])
    if fields["regressor"] == "network":
        names = ["network.keras"]
    else:
        names = [f"{column}.{part}.npz" for column in columns for part in ("features", "estimator")]
    for name in names:
        with ZipFile(directory / name) as archive:
            if archive.testzip():
                raise ValueError(f"{name} does not have its recorded CRC")


def read_format_1_ids(directory: Path) -> list[str]:
    """Return the ids of the training matrices of the bundle in `directory`."""
    return (directory / _IDS_FILE).read_text().split()


def migrate_format_1(
    fields: dict[str, Any], matrix_ids: list[str]
) -> tuple[ModelMetadata, TrainingIds]:
    """Return the metadata for `fields`, the entries of card.json, and the ids for `matrix_ids`.

    Format 1 records neither input reduction nor manifold ids. The former is inferred from the
    domain, and the latter are looked up in the built-in catalogs.
    """
    domain = dict(fields["domain"])
    data_split = fields["split"]
    is_reduced = {name: domain[name] for name in _REDUCED_DOMAIN} == _REDUCED_DOMAIN
    if data_split["outliers"] == "drop":
        domain |= {name: list(bounds) for name, bounds in STUDY_RANGES.items()}
    if data_split["split"] == "extrapolate":
        domain["h11"] = [1, data_split["threshold"]]
    if fields["dataset"] == "favourable":
        domain["is_favourable"] = [1, 1]
    target = fields["target"]
    format_2_fields = fields | {
        "dimension": THREEFOLD.value,
        "targets": {"name": target, "columns": _get_target_columns(target), "kind": "whole"},
        "reduces": is_reduced,
        "domain": domain,
    }
    metadata = ModelMetadata.from_json(migrate_format_2(format_2_fields))
    return metadata, _create_training_ids(np.array(matrix_ids, "U13"))


def _get_target_columns(target: str) -> list[str]:
    return ["h11", "h21"] if target == "both" else [target]


def _create_training_ids(matrix_ids: np.ndarray) -> TrainingIds:
    manifold_ids = matrix_ids  # a matrix that is in no catalog can only represent itself
    for catalog in map(read_threefold_catalog, THREEFOLD_CATALOGS):
        indices = catalog.find_indices(matrix_ids)
        manifold_ids = np.where(indices >= 0, catalog.manifold_ids[indices], manifold_ids)
    return TrainingIds.from_ids(matrix_ids, manifold_ids)
