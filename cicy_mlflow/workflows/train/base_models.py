"""Finding the models that a job builds on, and refusing those that would leak held-out samples."""

from typing import NamedTuple

from cicy_mlflow.algorithms import list_algorithm_names, load_algorithm
from cicy_mlflow.config.base import Overrides
from cicy_mlflow.config.groups import FigureConfig
from cicy_mlflow.datasets.columns import split_column_names
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.model_uri import format_model_name, is_algorithm_reference, load_model
from cicy_mlflow.tracking.registry import (
    SPLIT_TAG,
    LoadedModel,
    ModelVersion,
    check_register_permission,
    iter_loadable_versions,
    search_versions,
)
from cicy_mlflow.training.base import Algorithm
from cicy_mlflow.training.estimators.custom import CUSTOM_ESTIMATOR_MAX_ROWS
from cicy_mlflow.training.labels import format_targets_name
from cicy_mlflow.workflows.train.job import TrainingJob, get_no_search_params
from cicy_mlflow.workflows.train.run_metadata import format_split_key


class MissingBaseModel(NamedTuple):
    """A base model that must first be trained, as `algorithm` with `overrides`."""

    algorithm: Algorithm
    overrides: Overrides


def resolve_base_models(
    job: TrainingJob, uses_registry: bool
) -> list[LoadedModel | MissingBaseModel]:
    """Return the base models of `job`, with all existing ones loaded and checked.

    Unless `uses_registry`, each member that is named by its algorithm counts as missing.
    """
    if job.fit_data_spec.is_meta_learner and not job.member_config.references:
        raise UserError(
            f"members={job.member_config.members} is empty, and a stack needs at least one member"
        )
    references = (
        _list_registered_algorithms(job)
        if _uses_all_champions(job)
        else job.member_config.references
    )
    models = [m for ref in references for m in _resolve_reference(job, ref, uses_registry)]
    if references and not models:
        raise UserError("members=all found no model that was trained on this run's rows")
    for model in models:
        if isinstance(model, MissingBaseModel) and uses_registry:
            check_register_permission(
                _format_name(job, model.algorithm.name, model.overrides["target"])
            )
    return models


def load_base_model(job: TrainingJob, reference: str) -> LoadedModel:
    """Load the model `reference`, or raise a UserError if `job` cannot build on it."""
    model = load_model(reference, job.member_config.trust_code)
    if reason := _find_incompatibility(job, model.bundle):
        raise UserError(f"the member {model.uri} is refused: {reason}")
    return model


def _uses_all_champions(job: TrainingJob) -> bool:
    return [reference.lower() for reference in job.member_config.references] == ["all"]


def _list_registered_algorithms(job: TrainingJob) -> list[str]:
    """Return the algorithms that have a version for the job's dataset and target."""
    prefix, suffix = _format_name(job, "\0", job.data_config.target).split("\0")
    names = {
        version.name.removeprefix(prefix).removesuffix(suffix)
        for version in search_versions(f"{prefix}%{suffix}")
        if version.has_default_split
        and (job.member_config.trust_code or version.tags.get("has_code") != "True")
    } - {job.algorithm.name}
    if not names:
        raise UserError(f"members=all found no champion named {prefix}*{suffix}; train some first")
    return sorted(names)


def _resolve_reference(
    job: TrainingJob, reference: str, uses_registry: bool
) -> list[LoadedModel | MissingBaseModel]:
    if not is_algorithm_reference(reference):
        return [load_base_model(job, reference)]
    name, _, target = reference.partition(":")
    name = name.lower()
    target = target or job.data_config.target
    if name == job.algorithm.name:
        raise UserError(f"members names {name} itself; to build on another {name}, pass its URI")
    versions = search_versions(_format_name(job, name, target)) if uses_registry else []
    model_by_seed = {}
    for seed in range(job.fit_config.seed, job.fit_config.seed + job.member_config.seeds):
        candidates = [
            v for v in versions if job.member_config.seeds == 1 or v.tags.get("seed") == str(seed)
        ]
        model_by_seed[seed] = _find_compatible_model(job, name, candidates)
    if name not in list_algorithm_names():
        return list(_select_custom_models(job, name, model_by_seed))
    algorithm = load_algorithm(name)
    overrides = job.shared_params | {"target": target}
    overrides |= {k: v for k, v in job.overrides.items() if k in FigureConfig.model_fields}
    if job.overrides.get("n_iter") == 0:
        overrides |= get_no_search_params(algorithm)
    return [
        model or MissingBaseModel(algorithm, overrides | {"seed": seed})
        for seed, model in model_by_seed.items()
    ]


def _select_custom_models(
    job: TrainingJob, name: str, model_by_seed: dict[int, LoadedModel | None]
) -> list[LoadedModel]:
    """Return the existing models of a custom algorithm, which only its author can train."""
    models = [model for model in model_by_seed.values() if model]
    if not models and not _uses_all_champions(job):
        raise UserError(
            f"the member {name!r} is not a model URI, a registered name, one of "
            f"{', '.join(list_algorithm_names())}, or a model of your own that was trained on "
            "this run's rows"
        )
    if not models:
        logger.warning(
            f"Skipping {name}, which has no version that was trained on this run's rows."
        )
    elif missing_seeds := [str(seed) for seed, model in model_by_seed.items() if not model]:
        logger.warning(
            f"To add more seeds of {name}, train it with seed {', '.join(missing_seeds)}."
        )
    return models


def _format_name(job: TrainingJob, algorithm_name: str, target: str) -> str:
    dataset = job.split_dataset.dataset
    target_name = format_targets_name(split_column_names(target, tuple(dataset.file_columns)))
    return format_model_name(algorithm_name, dataset.name, target_name)


def _find_compatible_model(
    job: TrainingJob, name: str, versions: list[ModelVersion]
) -> LoadedModel | None:
    """Return the first of `versions` that was fitted on the job's training samples."""
    split_key = format_split_key(job.split_config)
    # The tags avoid loading versions of another split. Those of release 0.1 have no tags.
    untagged_key = split_key if job.split_config.split != "manifold" else None
    candidates = [
        version
        for version in versions
        if version.tags.get(SPLIT_TAG, untagged_key) == split_key
        and float(version.tags.get("train_fraction", 0)) in (0, job.split_config.train_fraction)
    ]
    train_indices = job.split_dataset.split.get_indices("train")
    for version, bundle in iter_loadable_versions(candidates, job.member_config.trust_code):
        expected_indices = train_indices[: _get_default_max_rows(job, name, bundle) or None]
        expected_ids = job.split_dataset.get_column("hash", expected_indices)
        is_complete = bundle.training_ids.contains_matrices(expected_ids).all()
        if is_complete and not _find_incompatibility(job, bundle):
            return LoadedModel(version.uri, bundle)
    return None


def _get_default_max_rows(job: TrainingJob, name: str, bundle: ModelBundle) -> int:
    """Return the default `max_rows` of the algorithm `name`, which made `bundle`."""
    if not job.profile.is_large:
        return 0
    if name in list_algorithm_names():
        return load_algorithm(name).large_dataset_max_rows
    return CUSTOM_ESTIMATOR_MAX_ROWS if bundle.regressor.kind == "shallow" else 0


def _find_incompatibility(job: TrainingJob, bundle: ModelBundle) -> str | None:
    metadata = bundle.metadata
    data = job.split_dataset
    if metadata.dataset != data.dataset.name and metadata.checksum != data.dataset.checksum:
        return f"the model was trained on the dataset {metadata.dataset}, not {data.dataset.name}"
    if metadata.order != job.data_config.order:
        return f"the model has order={metadata.order}, not {job.data_config.order}"
    if metadata.checksum != data.dataset.checksum:
        return f"the dataset {metadata.dataset} has changed since the model was trained on it"
    if job.fit_data_spec.is_meta_learner and metadata.targets.columns != data.targets.columns:
        return f"the model's target is {metadata.targets.name}, not {job.data_config.target}"
    if metadata.split != job.split_config.holdout_key:
        return f"the model's split is {metadata.split}, not {job.split_config.holdout_key}"
    is_fitted = bundle.training_ids.contains_matrices(data.dataset.table["hash"].to_numpy("S13"))
    held_out = {"val", "test", "twin", "filtered", *job.fit_data_spec.partitions} - {"train"}
    if count := is_fitted[data.split.get_indices(*held_out)].sum():
        return f"the model was fitted on {count} of the meta-training, validation or test rows"
    if count := is_fitted[data.split.get_indices("spare")].sum():
        fraction = job.split_config.train_fraction
        return f"the model was fitted on {count} rows beyond train_fraction={fraction}"
    return None
