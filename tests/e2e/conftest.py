"""Background processes, and a trained model for subprocesses to load."""

import signal
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

import cicy_mlflow
from tests.support.processes import kill_process_group
from tests.support.tracking import copy_store, create_template_store


@contextmanager
def create_spawner():
    """Yield a function that starts a background process, and kill each process group on exit."""
    with ExitStack() as cleanup:

        def start_process(*command, **options):
            options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
            # A suite that runs in the background ignores SIGINT, and a child would inherit that.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
            cleanup.callback(kill_process_group, process)
            return process

        yield start_process


@pytest.fixture
def spawn():
    """A function that starts a background process, which is killed after the test."""
    with create_spawner() as start_process:
        yield start_process


@pytest.fixture(scope="module")
def module_spawn():
    """The same as `spawn`, for a process that the tests of a module share."""
    with create_spawner() as start_process:
        yield start_process


@pytest.fixture(scope="session")
def linear_model_template(empty_store_path, tmp_path_factory, fast_params):
    """The path of a store, and the URI of its one model."""
    with create_template_store(empty_store_path, tmp_path_factory) as store_path:
        return store_path, cicy_mlflow.train("linear", **fast_params).model_uri


@pytest.fixture
def linear_model_uri(linear_model_template, working_directory):
    """The URI of a linear model in the test's own store."""
    store_path, model_uri = linear_model_template
    copy_store(store_path, working_directory)
    return model_uri
