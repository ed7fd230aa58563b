"""Resolving a model reference: an algorithm, a registered name, a URI, a run id, or a path."""

import os
import re

from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.dimensions import THREEFOLD, Dimension
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import queries, registry, store
from cicy_mlflow.tracking.model_io import load_bundle
from cicy_mlflow.tracking.registry import CHAMPION, LoadedModel

NO_MODEL_TAG = "cicy.no_model"

_DEFAULT_DATASET_AND_TARGET = {3: ("original", "h11"), 4: ("fourfolds", "all")}


def format_model_name(algorithm: str, dataset: str, target: str) -> str:
    """Return the registered name for `algorithm`, `dataset` and `target`."""
    return f"cicy-{algorithm}-{dataset}-{target}"


def is_algorithm_reference(reference: str) -> bool:
    """Return whether `reference` has the form `inception` or `inception:h21`, for any name."""
    return bool(re.fullmatch(r"\w+(:\w+)?", reference)) and not queries.is_run_id(reference)


def load_model(
    reference: str, trust_code: bool = False, dimension: Dimension = THREEFOLD
) -> LoadedModel:
    """Return the model that `reference` resolves to for `dimension`.

    A model with code is refused unless `trust_code` is true.
    """
    with store.translate_store_errors():
        uri = resolve_model_uri(reference, dimension)
        return LoadedModel(uri, load_bundle(uri, trust_code))


def resolve_model_uri(reference: str, dimension: Dimension = THREEFOLD) -> str:
    """Return a URI or an absolute path for `reference` that does not depend on an alias.

    For an algorithm's name, `dimension` selects the dataset and the default target.
    """
    reference = reference.strip()
    path = os.path.expanduser(reference)
    is_saved_model = os.path.isfile(path) or os.path.isfile(os.path.join(path, "MLmodel"))
    if is_saved_model and not is_algorithm_reference(reference):
        return os.path.abspath(path)
    if reference.endswith(".zip") or reference.startswith(("/", ".", "~")):
        raise UserError(
            f"there is no saved model at {os.path.abspath(path)}; expected a zip file, or a "
            "directory with an MLmodel file"
        )
    if run_match := re.fullmatch(r"(?:runs:/)?([0-9a-f]{32})(?:/model)?", reference):
        tags = queries.get_run(run_match[1]).data.tags
        if uri := tags.get("cicy.model"):
            return uri
        reason = tags.get(NO_MODEL_TAG, "expected a finished training run without repeats")
        raise UserError(f"the run {run_match[1]} has no model; {reason}")
    if is_algorithm_reference(reference):
        algorithm, _, target = reference.lower().partition(":")
        dataset, default_target = _DEFAULT_DATASET_AND_TARGET[dimension.value]
        reference = format_model_name(algorithm, dataset, target or default_target)
    if "://" in reference or reference.startswith("runs:/"):
        return reference
    if not store.has_store():
        raise UserError(
            f"cannot load {reference}: the store {store.get_store_name()} does not exist"
        )
    store.open_store()
    return _resolve_registered_uri(reference.removeprefix("models:/"))


def resolve_run_id(reference: str) -> str:
    """Return `reference` if it is a run id, or else the id of the run that trained that model."""
    if queries.is_run_id(reference):
        return reference
    with store.translate_store_errors():
        uri = resolve_model_uri(reference)
        if not uri.startswith("models:/"):
            raise UserError(
                f"{reference} is not a run or a model of the store {store.get_store_name()}"
            )
        name, _, version_number = uri.removeprefix("models:/").partition("/")
        client = store.get_client()
        if version_number:
            return client.get_model_version(name, version_number).run_id
        return client.get_logged_model(name).source_run_id


def _resolve_registered_uri(reference: str) -> str:
    """Resolve a logged model's id, NAME, NAME/VERSION, NAME/latest or NAME@ALIAS."""
    if re.fullmatch(r"m-[0-9a-f]{32}", reference):
        return f"models:/{reference}"
    name, _, alias = reference.partition("@")
    name, _, version_number = name.partition("/")
    versions = [] if "%" in name else registry.search_versions(name)  # % would be a wildcard
    if not versions:
        raise UserError(f"no model named {name} is registered in {store.get_store_name()}")
    if version_number.lower() == "latest":
        version_number = str(max(version.number for version in versions))
    elif alias.lower() not in ("", CHAMPION):
        version_number = store.get_client().get_model_version_by_alias(name, alias).version
    elif not version_number:
        if champion := registry.find_champion(name):
            return champion.uri
        raise UserError(
            f"{name} has no champion, since no version on the default split is intact; name a "
            f"version, such as {versions[0].uri}"
        )
    return f"models:/{name}/{version_number}"


def load_default_model(dimension: Dimension, trust_code: bool = False) -> LoadedModel:
    """Return the best champion for the default dataset and target of `dimension`.

    Models with code are skipped unless `trust_code` is true. A model of the favourable
    list scores well by predicting h11 = m, and so is never selected.
    """
    dataset, target = _DEFAULT_DATASET_AND_TARGET[dimension.value]
    with store.translate_store_errors():
        versions = []
        if store.has_store():
            store.open_store()
            versions = registry.search_versions(format_model_name("%", dataset, target))
        for version in versions:
            needs_trust = version.tags.get("has_code") == "True" and not trust_code
            if version.has_default_split and not needs_trust:
                for _, bundle in registry.iter_loadable_versions([version], trust_code):
                    logger.info(
                        f"Using {version.uri}, the best on validation, with {version.score:.2%}."
                    )
                    return LoadedModel(version.uri, bundle)
    example_arguments = (
        "inception --target h11"
        if dimension is THREEFOLD
        else f"equivariant --dataset {dataset} --target {target}"
    )
    raise UserError(
        f"no {target} model of the {dataset} list is registered in {store.get_store_name()}; "
        f"train one with: cicy train {example_arguments}"
    )
