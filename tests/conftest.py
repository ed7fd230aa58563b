"""Fixtures for every test: an isolated environment, and small datasets."""

import os
import random
import sys
from itertools import islice
from pathlib import Path

import pytest

from cicy_mlflow.datasets.catalogs.builtin import read_threefold_catalog
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.enumeration import enumerate_listed_matrices
from cicy_mlflow.runtime.signals import tune_garbage_collector
from tests.support.matrices import write_records
from tests.support.paths import PROJECT_ROOT, PUBLISHED_DATA
from tests.support.tracking import copy_store, isolate_environment


def pytest_addoption(parser):
    parser.addoption("--whole-list", action="store_true", help="test all the four-folds too")


def pytest_configure(config):
    for name in list(os.environ):
        if name.startswith(("MLFLOW_TRACKING", "MLFLOW_EXPERIMENT", "CICY_OUTBOX")):
            del os.environ[name]
    # It holds only compiled code, keyed by the source, and so can be kept between test runs.
    if not config.getoption("--whole-list"):
        os.environ["CICY_CACHE"] = str(PROJECT_ROOT / ".test_cache")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # The test workers already occupy the cores.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
        os.environ[name] = "1"
    os.environ["XLA_FLAGS"] = "--xla_cpu_parallel_codegen_split_count=1"
    tune_garbage_collector()


@pytest.fixture(scope="session", autouse=True)
def session_environment(tmp_path_factory):
    """Keeps fixtures of wider scope than a test away from the user's files and store."""
    with pytest.MonkeyPatch.context() as patch:
        isolate_environment(patch, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def working_directory(tmp_path_factory, monkeypatch):
    """An empty working directory, which holds the test's CICY_HOME and any store."""
    directory = tmp_path_factory.mktemp("work")
    isolate_environment(monkeypatch, directory)
    return directory


@pytest.fixture(scope="session")
def original_catalog():
    return read_threefold_catalog("original")


@pytest.fixture(scope="session")
def threefold_matrices(original_catalog):
    return original_catalog.batch.tolist()


@pytest.fixture(scope="session")
def fourfold_batch():
    """All the listed four-folds of up to four rows."""
    return MatrixBatch.from_batches(list(islice(enumerate_listed_matrices(4), 4)))


@pytest.fixture(scope="session")
def small_dataset_path(tmp_path_factory, threefold_matrices):
    """A file of 300 threefolds, on which anything trains quickly."""
    matrices = random.Random(0).sample([m for m in threefold_matrices if len(m) <= 5], 300)
    path = tmp_path_factory.mktemp("data") / "small.jsonl"
    return write_records(path, ({"matrix": matrix} for matrix in matrices))


@pytest.fixture(scope="session")
def small_fourfold_dataset_path(tmp_path_factory, fourfold_batch):
    matrices = random.Random(0).sample(fourfold_batch.tolist(), 600)
    path = tmp_path_factory.mktemp("data") / "four.jsonl"
    return write_records(path, ({"matrix": matrix} for matrix in matrices))


@pytest.fixture(scope="session")
def published_directory():
    if not PUBLISHED_DATA.exists():
        pytest.skip("the published lists are not in ../shared/data")
    return PUBLISHED_DATA


@pytest.fixture(scope="session")
def fast_params(small_dataset_path):
    """The parameters of a shallow run with no search, no learning curve and no figures."""
    return {"dataset": small_dataset_path, "n_iter": 0, "curve": "false", "figures": False}


@pytest.fixture(scope="session")
def empty_store_path(tmp_path_factory):
    """A SQLite store that tests copy, since creating the schema takes seconds."""
    from cicy_mlflow.tracking import store

    directory = tmp_path_factory.mktemp("empty_store")
    with pytest.MonkeyPatch.context() as patch:
        isolate_environment(patch, directory)
        store.open_store()
    return directory / "mlflow.db"


@pytest.fixture
def client(empty_store_path, working_directory):
    """A client of an empty store in the test's working directory."""
    return copy_store(empty_store_path, working_directory)
