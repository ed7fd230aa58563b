"""The outbox: a run's files on local disk until the store has them, so that no model is lost."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from cicy_mlflow.config.groups import DataConfig, SplitConfig
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.runtime.paths import (
    create_writable_directory,
    get_data_directory,
    write_atomically,
)
from cicy_mlflow.tracking.flavor import VerificationSample
from cicy_mlflow.tracking.queries import is_run_id
from cicy_mlflow.tracking.runs import MetricRecord


class Report(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """The result of evaluating a model. The field names are keys of manifest.json.

    `points` are the metric records, `lines` summarize the scores, and `probe` is the sample that
    verifies the reloaded model. `notes` are about the artifacts.
    """

    metrics: dict[str, float]
    points: list[MetricRecord]
    lines: list[str]
    probe: VerificationSample
    notes: list[str] = []


class Manifest(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """What is needed, beside the bundle, to evaluate, log and register a model.

    The field names are keys of manifest.json. `fitted_blocks` are partition names, `fitted_rows` is
    a sample count, `members` are URIs, `points` is the training history, and `is_registered` says
    whether the model is to be registered. `report` and `logged_uri` record the completed stages,
    so that `cicy upload` does not repeat them. `save_error` says why a model has no files.
    """

    summary: str
    data: DataConfig
    split: SplitConfig
    fitted_blocks: tuple[str, ...]
    fitted_rows: int
    members: list[str]
    member_weights: list[list[float]] | None
    params: dict[str, str]
    tags: dict[str, str]
    points: list[MetricRecord]
    metrics: dict[str, float]
    libraries: list[str]
    model_name: str
    is_registered: bool
    version_tags: dict[str, str]
    draws_figures: bool = True
    save_error: str = ""
    report: Report | None = None
    logged_uri: str | None = None


@dataclass(frozen=True)
class TrainedModel:
    """A fitted model before its evaluation. `val_raw` holds its unrounded validation outputs.

    `tables` describe the fit, and `compute_diagnostics` returns further tables.
    """

    bundle: ModelBundle
    manifest: Manifest
    val_raw: np.ndarray
    tables: dict[str, pd.DataFrame]
    compute_diagnostics: Callable[[], dict[str, pd.DataFrame]] = dict


class StagingArea:
    """The directory in the outbox that belongs to the run `run_id`."""

    def __init__(self, run_id: str) -> None:
        if not is_run_id(run_id):
            raise UserError(f"{run_id!r} is not a run id, which is 32 hexadecimal digits")
        self.run_id = run_id
        self.directory = Path(
            os.environ.get("CICY_OUTBOX") or get_data_directory() / "outbox", run_id
        )
        self.bundle_directory = self.directory / "bundle"
        self.artifact_directory = self.directory / "artifacts"
        self._manifest_path = self.directory / "manifest.json"
        self._members_path = self.directory / "members.json"
        self._val_raw_path = self.directory / "val_raw.npy"

    @property
    def has_model(self) -> bool:
        """Whether a complete trained model is staged."""
        return self._manifest_path.exists()

    def create_directory(self, source_files: Mapping[str, str]) -> None:
        """Create the directory, with `source_files`, which map names to code, as artifacts."""
        create_writable_directory(self.artifact_directory, "CICY_HOME or CICY_OUTBOX")
        for name, code in source_files.items():
            path = self.artifact_directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code, encoding="utf-8")

    def get_checkpoint_path(self, fingerprint: str) -> Path:
        """Return the path of the checkpoint, which only a job with `fingerprint` can continue."""
        return self.directory / f"checkpoint-{fingerprint[:16]}.npz"

    def pin_members(self, uris: list[str]) -> None:
        """Record the `uris` of the base models, so that a resumed run uses the same ones."""
        self._members_path.write_text(json.dumps(uris))

    def copy_checkpoint(self, source: StagingArea, fingerprint: str) -> list[str]:
        """Copy the checkpoint for `fingerprint` from `source`, and return its pinned members."""
        if not source.get_checkpoint_path(fingerprint).exists():
            raise UserError(
                f"resume={source.run_id}: {source.directory} holds no checkpoint of these "
                "parameters, data and code"
            )
        shutil.copy(source._members_path, self._members_path)
        shutil.copy(source.get_checkpoint_path(fingerprint), self.get_checkpoint_path(fingerprint))
        return json.loads(self._members_path.read_text())

    def save_model(self, model: TrainedModel) -> TrainedModel:
        """Write `model`, and return it with what its files need. The manifest marks it complete.

        Raise an UnsavableModelError if it holds a user's object that cannot be pickled.
        """
        bundle = model.bundle
        bundle.save(self.bundle_directory)
        changes = {
            "libraries": sorted(bundle.get_required_libraries()),
            "version_tags": model.manifest.version_tags | {"has_code": str(bundle.has_code())},
        }
        model = replace(model, manifest=model.manifest.model_copy(update=changes))
        np.save(self._val_raw_path, model.val_raw)
        for name, table in model.tables.items():
            table.to_csv(self.artifact_directory / f"{name}.csv", index=False)
        self.write_manifest(model.manifest)
        return model

    def load_model(self) -> TrainedModel:
        """Return the staged model."""
        try:
            manifest = Manifest.model_validate_json(self._manifest_path.read_bytes())
        except ValidationError as error:
            raise UserError(
                f"{self._manifest_path} is corrupt, or is from another release; in that case, run "
                f"`cicy upload {self.run_id}` with that release"
            ) from error
        return TrainedModel(
            ModelBundle.load(self.bundle_directory, trust_code=True),
            manifest,
            np.load(self._val_raw_path),
            {path.stem: pd.read_csv(path) for path in self.artifact_directory.glob("*.csv")},
        )

    def write_manifest(self, manifest: Manifest) -> None:
        """Replace the staged manifest with `manifest`, unless its model could not be saved."""
        if manifest.save_error:
            self._manifest_path.unlink(missing_ok=True)
            return
        with write_atomically(self._manifest_path) as temp_path:
            temp_path.write_text(manifest.model_dump_json(), encoding="utf-8")

    def delete_files(self) -> None:
        """Delete the directory."""
        shutil.rmtree(self.directory, ignore_errors=True)
