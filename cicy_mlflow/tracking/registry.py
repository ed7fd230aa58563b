"""Registered versions, and the champion: the best version that is not proven corrupt."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import mlflow
from mlflow.exceptions import MlflowException

from cicy_mlflow.errors import CorruptModelError, UnavailableModelError, UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import store
from cicy_mlflow.tracking.mlflow_compat import MLFLOW_MODEL_VERSIONS
from cicy_mlflow.tracking.model_io import load_bundle, verify_model
from cicy_mlflow.tracking.notes import merge_description

CHAMPION = "champion"
VALIDATION_TAG = "val_accuracy"
DEFAULT_SPLIT_TAG = "default_split"
SPLIT_TAG = "split"

_PROJECT_TAG = "project"
_MAX_DESCRIPTION_LENGTH = 5000  # PostgreSQL enforces it


class ModelVersion(NamedTuple):
    """Version `number` of the registered model `name`, which the run `run_id` trained."""

    name: str
    number: int
    run_id: str | None
    tags: Mapping[str, str]
    description: str

    @property
    def uri(self) -> str:
        """The URI that loads this version."""
        return f"models:/{self.name}/{self.number}"

    @property
    def score(self) -> float:
        """The validation score, or minus infinity if the version has none."""
        return float(self.tags.get(VALIDATION_TAG, "-inf"))

    @property
    def has_default_split(self) -> bool:
        """Whether the version was scored on the default split, and so can be the champion."""
        return self.tags.get(DEFAULT_SPLIT_TAG) == "True"

    @property
    def rank(self) -> tuple[bool, bool, float, int]:
        """The sort key, which is greater for a better version.

        The default splits of releases 0.2 and 0.1 have other samples, so their scores rank lower.
        """
        has_current_split = self.tags.get(SPLIT_TAG, "").endswith(" signature")
        # In a tie, the older version remains the champion.
        return has_current_split, SPLIT_TAG in self.tags, self.score, -self.number


class LoadedModel(NamedTuple):
    """A `bundle` and its `uri`, which names a version rather than an alias that may move."""

    uri: str
    bundle: ModelBundle


def search_versions(name: str) -> list[ModelVersion]:
    """Return the versions of the model `name`, best first. A % in `name` matches any text."""
    if "'" in name:
        return []
    query = f"name LIKE '{name}'" if "%" in name else f"name = '{name}'"
    versions = [
        ModelVersion(v.name, int(v.version), v.run_id, v.tags, v.description or "")
        for v in mlflow.search_model_versions(filter_string=query)
    ]
    suffix = name.rpartition("%")[2]  # LIKE also treats _ as a wildcard
    versions = [version for version in versions if version.name.endswith(suffix)]
    return sorted(versions, key=lambda version: version.rank, reverse=True)


def iter_loadable_versions(
    candidates: list[ModelVersion], trust_code: bool = False
) -> Iterator[tuple[ModelVersion, ModelBundle]]:
    """Yield each of `candidates` with its bundle, unless it is corrupt or its run is deleted.

    A bundle with code is refused unless `trust_code` is true.
    """
    for version in filter(_has_active_run, candidates):
        try:
            yield version, load_bundle(version.uri, trust_code)
        except CorruptModelError as error:
            logger.warning(f"Skipping {version.uri}: {error}")


def find_champion(name: str) -> ModelVersion | None:
    """Return the best intact version of `name` on the default split, without writing anything."""
    return next(
        (v for v in search_versions(name) if v.has_default_split and _is_active_and_intact(v)), None
    )


def _update_champion(new_version: ModelVersion) -> ModelVersion | None:
    """Move the alias to the best intact version, after `new_version` was added, and return it."""
    client = store.get_client()
    name = new_version.name
    is_intact_by_uri = {new_version.uri: True}

    def is_eligible(version: ModelVersion) -> bool:
        if version.uri not in is_intact_by_uri:
            try:
                is_intact_by_uri[version.uri] = _is_active_and_intact(version)
            except UnavailableModelError:  # the version neither gains nor loses the alias
                return _get_champion_number(client, name) == str(version.number)
        return is_intact_by_uri[version.uri]

    def select_best_version() -> ModelVersion | None:
        return next(
            (v for v in search_versions(name) if v.has_default_split and is_eligible(v)), None
        )

    aliased_version = select_best_version()
    while True:  # until no concurrent run has added a better version
        _set_champion_alias(name, aliased_version)
        best_version = select_best_version()
        if best_version == aliased_version:
            return best_version
        aliased_version = best_version


def check_register_permission(name: str) -> None:
    """Raise a UserError unless the user may add a version to the model `name`.

    A shared server would otherwise refuse only after training. The check sets a constant tag,
    which needs the same permission. Any user may register a new name.
    """
    try:
        store.get_client().set_registered_model_tag(name, _PROJECT_TAG, "cicy-mlflow")
    except MlflowException as error:
        if store.is_permission_error(error):
            raise UserError(
                f"you may not add a version to {name}; ask its owner or the server's admin for "
                "EDIT permission on it"
            ) from error
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise


def register_model(
    model_uri: str,
    name: str,
    run_id: str,
    tags: dict[str, str],
    description: str,
    model_description: str,
) -> tuple[ModelVersion, bool]:
    """Register `model_uri` as a version of `name` with `tags`, unless the run `run_id` has one.

    Return the run's version, and whether it is the champion. In its `description`, and in the
    `model_description` of all the versions, {uri} is replaced with a URI that loads them.
    """
    client = store.get_client()
    run_version = store.retry_write(_get_or_create_version, model_uri, name, run_id, tags)
    description = description.replace("{uri}", run_version.uri)
    merged = merge_description(run_version.description, description, (), _MAX_DESCRIPTION_LENGTH)
    client.update_model_version(name, str(run_version.number), merged)
    version_link = json.dumps([{"name": name, "version": run_version.number}])
    model_id = model_uri.removeprefix("models:/")
    client.set_logged_model_tags(model_id, {MLFLOW_MODEL_VERSIONS: version_link})
    champion = _update_champion(run_version)
    _update_model_description(name, model_description, has_champion=champion is not None)
    return run_version, champion is not None and champion.uri == run_version.uri


def _get_or_create_version(
    model_uri: str, name: str, run_id: str, tags: dict[str, str]
) -> ModelVersion:
    client = store.get_client()
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    if not any(version.run_id == run_id for version in search_versions(name)):
        model_id = model_uri.removeprefix("models:/")
        client.create_model_version(name, model_uri, run_id, tags, model_id=model_id)
    return next(version for version in search_versions(name) if version.run_id == run_id)


def _has_active_run(version: ModelVersion) -> bool:
    """Return whether the run of `version` is not deleted. A version without a run qualifies."""
    try:
        return (
            not version.run_id
            or store.get_client().get_run(version.run_id).info.lifecycle_stage == "active"
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False


def _is_active_and_intact(version: ModelVersion) -> bool:
    if not _has_active_run(version):
        return False
    try:
        verify_model(version.uri)
    except CorruptModelError as error:
        logger.warning(f"Skipping {version.uri}: {error}")
        return False
    return True


def _get_champion_number(client: mlflow.MlflowClient, name: str) -> str:
    return str(client.get_registered_model(name).aliases.get(CHAMPION, ""))


def _set_champion_alias(name: str, version: ModelVersion | None) -> None:
    client = store.get_client()
    current_number = _get_champion_number(client, name)
    if version is None:
        if current_number:
            client.delete_registered_model_alias(name, CHAMPION)
    elif current_number != str(version.number):
        store.retry_write(client.set_registered_model_alias, name, CHAMPION, str(version.number))


def _update_model_description(name: str, template: str, has_champion: bool) -> None:
    client = store.get_client()
    champion_uri = f"models:/{name}@{CHAMPION}"
    texts = [template.replace("{uri}", uri) for uri in (champion_uri, f"models:/{name}/latest")]
    generated = texts[0] if has_champion else texts[1]
    # Earlier releases copied the description of a version.
    previous_texts = texts + [
        text
        for v in search_versions(name)
        for text in (v.description, v.description.replace(f'"{v.uri}"', f'"{champion_uri}"'))
    ]
    current = client.get_registered_model(name).description or ""
    merged = merge_description(current, generated, previous_texts, _MAX_DESCRIPTION_LENGTH)
    client.update_registered_model(name, merged)
