"""Finishing a run whose model was trained but never reached the store."""

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking.runs import start_run
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.workflows.train.publishing import publish_model
from cicy_mlflow.workflows.train.reporting import create_report
from cicy_mlflow.workflows.train.staging import Report, StagingArea, TrainedModel


def upload_model(run_id: str) -> None:
    """Evaluate the staged model of the run `run_id`, unless that is done, and publish it."""
    staging = StagingArea(run_id)
    if not staging.has_model:
        raise UserError(f"no trained model is waiting in {staging.directory}")
    model = staging.load_model()
    report = model.manifest.report or _evaluate_staged_model(model, staging)
    with start_run("train", {}, run_id=run_id) as run:
        publish_model(model.bundle, model.manifest, report, staging, run)


def _evaluate_staged_model(model: TrainedModel, staging: StagingArea) -> Report:
    manifest, metadata = model.manifest, model.bundle.metadata
    data = SplitDataset.from_config(manifest.data, manifest.split)
    if data.dataset.checksum != metadata.checksum:
        raise UserError(f"{manifest.data.dataset} has changed since the model was trained on it")
    if metadata.split != manifest.split.holdout_key:
        raise UserError(
            f"the model in {staging.directory} was trained on the split of release 0.2 and has not "
            "been scored; run `cicy upload` with that release, or train it again"
        )
    return create_report(model, data, staging)
