"""From a fit result to a calibrated bundle and its manifest. Nothing here uses the store."""

from dataclasses import replace
from functools import reduce

import numpy as np

from cicy_mlflow.config.groups import SplitConfig
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.domain import compute_domain, compute_domain_features
from cicy_mlflow.models.metadata import ModelMetadata
from cicy_mlflow.models.training_ids import TrainingIds
from cicy_mlflow.tracking.registry import DEFAULT_SPLIT_TAG, SPLIT_TAG
from cicy_mlflow.tracking.runs import MetricRecord
from cicy_mlflow.training.base import FitContext, FitResult
from cicy_mlflow.training.metrics import fit_confidence_curve
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.workflows.run_logging import format_resolved_params
from cicy_mlflow.workflows.train.job import TrainingJob
from cicy_mlflow.workflows.train.run_metadata import (
    format_split_key,
    get_model_name,
)
from cicy_mlflow.workflows.train.staging import Manifest, TrainedModel


def package_model(
    job: TrainingJob,
    context: FitContext,
    result: FitResult,
    base_models: dict[str, ModelBundle],
    history: list[MetricRecord],
    register: bool,
) -> TrainedModel:
    """Return the model that `job` fitted on `context`, with the outcome `result`.

    `base_models` are keyed by URI. `history` holds the metrics that were logged during the fit,
    and `register` says whether the model is to be registered.
    """
    val_raw = _predict_validation_outputs(job, context, result)
    bundle = _create_bundle(job, context, result, val_raw, list(base_models.values()))
    params = result.hyperparameters.to_dict(context.targets)
    if base_models:
        params["members"] = list(base_models)
    manifest = Manifest(
        summary=job.algorithm.summary,
        data=job.data_config,
        split=job.split_config,
        fitted_blocks=job.fit_data_spec.partitions,
        fitted_rows=len(job.fit_indices),
        members=list(base_models),
        member_weights=None if result.member_weights is None else result.member_weights.tolist(),
        params=format_resolved_params(params),
        tags={f"cicy.{name}": value for name, value in result.tags.items()},
        points=history,
        metrics=result.metrics,
        libraries=[],
        model_name=get_model_name(job),
        is_registered=register,
        draws_figures=job.draws_figures,
        version_tags={
            DEFAULT_SPLIT_TAG: str(job.split_config.is_default),
            SPLIT_TAG: format_split_key(job.split_config),
            "train_fraction": str(job.split_config.train_fraction),
            "seed": str(job.fit_config.seed),
        },
    )
    return TrainedModel(bundle, manifest, val_raw, result.tables, result.compute_diagnostics)


def _predict_validation_outputs(
    job: TrainingJob, context: FitContext, result: FitResult
) -> np.ndarray:
    """Return raw outputs, which are out of fold for any sample that the model was fitted on."""
    raw = result.regressor.predict(context.val.inputs)
    if result.out_of_fold is not None:
        val_indices = job.split_dataset.split.get_indices("val")
        out_of_fold = result.out_of_fold[np.isin(job.fit_indices, val_indices)]
        raw[np.isin(val_indices, job.fit_indices)] = out_of_fold
    return raw


def _create_bundle(
    job: TrainingJob,
    context: FitContext,
    result: FitResult,
    val_raw: np.ndarray,
    base_models: list[ModelBundle],
) -> ModelBundle:
    data = job.split_dataset
    domain_indices = data.split.get_indices("train") if base_models else job.fit_indices
    feature_map = getattr(result.regressor, "feature_map", None)
    metadata = replace(
        create_metadata(data, job.split_config, domain_indices, val_raw, result.offsets),
        algorithm=job.algorithm.name,
        order=job.data_config.order,
        # The length of a built-in feature set depends on the padded shape.
        takes_any_size=job.algorithm.takes_any_size
        and (not feature_map or bool(feature_map.custom)),
    )
    if not data.get_column("is_reduced", job.fit_indices).all():
        metadata = replace(metadata, reduces_input=False)
    fitted_ids = TrainingIds.from_ids(
        data.get_column("hash", job.fit_indices),
        data.get_column("manifold", job.fit_indices),
        data.get_column("manifold", data.split.get_indices("val")),
    )
    earlier_models = [*base_models, *filter(None, [context.initial_model])]
    ids = reduce(
        TrainingIds.merge_ids, (model.training_ids for model in earlier_models), fitted_ids
    )
    return ModelBundle(metadata, result.regressor, ids, base_models)


def create_metadata(
    data: SplitDataset,
    split_config: SplitConfig,
    train_indices: np.ndarray,
    val_raw: np.ndarray | None,
    offsets: list[float],
) -> ModelMetadata:
    """Return the metadata of an unnamed model of the samples `train_indices` of `data`.

    `split_config` made the partitions. The confidence is calibrated on `val_raw`, the outputs for
    the validation samples, which round with `offsets`.
    """
    targets = data.targets
    is_reduced = bool(data.get_column("is_reduced", train_indices).all())
    domain_features = compute_domain_features(
        data.get_matrices(train_indices), data.get_exact_values(train_indices), is_reduced
    )
    curves = []
    if val_raw is not None and any(target.is_discrete for target in targets):
        val_labels = data.get_labels(data.split.get_indices("val"))
        curves.append(fit_confidence_curve(targets, val_raw, val_labels, offsets))
    return ModelMetadata(
        algorithm="",
        dataset=data.dataset.name,
        checksum=data.dataset.checksum,
        dimension=data.dataset.dimension,
        targets=targets,
        order="canonical",
        # Any other label may be a property of the matrix, and not of its manifold.
        reduces_input=is_reduced and targets.are_hodge,
        split=split_config.holdout_key,
        padded_shape=data.dataset.padded_shape,
        takes_any_size=False,
        offsets=offsets,
        confidence_curves=curves,
        domain=compute_domain(domain_features, data.is_favourable(train_indices)),
    )
