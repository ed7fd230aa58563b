"""A store with three versions of one model, which each test receives as a copy."""

from types import SimpleNamespace

import pytest

import cicy_mlflow
from tests.integration.tracking.helpers import MEDIUM_PARAMS, WORST_PARAMS, get_model_name
from tests.support.tracking import copy_store, create_template_store


@pytest.fixture(scope="session")
def versions(empty_store_path, tmp_path_factory, fast_params):
    """The results `medium`, `best` and `worst`: versions 1, 2 and 3 of the model `name`."""
    with create_template_store(empty_store_path, tmp_path_factory) as store_path:
        medium, best, worst = (
            cicy_mlflow.train("linear", **fast_params, **params)
            for params in (MEDIUM_PARAMS, {}, WORST_PARAMS)
        )
    return SimpleNamespace(
        store_path=store_path, name=get_model_name(best), medium=medium, best=best, worst=worst
    )


@pytest.fixture
def populated_client(versions, working_directory):
    """A client of a copy of the store that holds `versions`."""
    return copy_store(versions.store_path, working_directory)
