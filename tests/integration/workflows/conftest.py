"""A template store with two linear models, which several test modules share."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.integration.logged_runs import LoggedRun, train_logged_run
from tests.support.tracking import copy_store, create_template_store


class LinearStore(NamedTuple):
    """`small_run` has a learning curve. `baseline_run` predicts h11 = m on the study's split."""

    path: Path
    small_run: LoggedRun
    baseline_run: LoggedRun


@pytest.fixture(scope="session")
def linear_store(empty_store_path, tmp_path_factory, fast_params):
    with create_template_store(empty_store_path, tmp_path_factory) as path:
        small_run = train_logged_run("linear", **fast_params | {"curve": "true"})
        baseline_run = train_logged_run(
            "linear", n_iter=0, curve="false", features="num_cp", outliers="drop", split="random"
        )
    return LinearStore(path, small_run, baseline_run)


@pytest.fixture
def linear_client(linear_store, working_directory):
    """A client of the test's own copy of `linear_store`."""
    return copy_store(linear_store.path, working_directory)


@pytest.fixture
def small_run(linear_store, linear_client):
    return linear_store.small_run


@pytest.fixture
def baseline_run(linear_store, linear_client):
    return linear_store.baseline_run
