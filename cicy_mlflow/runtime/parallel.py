"""Optional scale-out: with a Dask scheduler, searches and child runs go to its workers."""

import logging
import os
import pkgutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pickle import PicklingError
from typing import Any

import joblib

from cicy_mlflow import __version__
from cicy_mlflow.errors import UserError, WorkerDiedError
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.local_modules import pickle_local_modules_by_value
from cicy_mlflow.runtime.signals import exit_with_parent

_CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.5
_client: ContextVar[Any] = ContextVar("client", default=None)
# Seeds are global to a process, so a worker with several threads runs one task at a time.
_task_lock = threading.Lock()


@contextmanager
def connect_to_scheduler(address: str) -> Iterator[None]:
    """Send the block's `map_parallel` calls to the Dask scheduler at `address`, if there is one."""
    if not address:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError('scheduler needs Dask: pip install ".[dask]" in the project') from error
    # Failures become UserErrors, and Dask would also log each with a traceback.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    token = _client.set(client)
    try:
        _check_package_version(f"scheduler at {address}", client.run_on_scheduler)
        yield
    finally:
        _client.reset(token)
        with suppress(OSError):
            client.close()


def map_parallel[Result](
    function: Callable[..., Result], calls: Iterable[tuple[Any, ...]], local_job_count: int = 1
) -> list[Result]:
    """Return the result of `function` for each argument tuple in `calls`, in order.

    The calls run on the cluster if one is connected, or else in `local_job_count` processes.
    """
    client = _client.get()
    if client is None and local_job_count == 1:
        return [function(*arguments) for arguments in calls]
    with pickle_local_modules_by_value():
        if client is not None:
            # Arguments travel inside each task. Scattered ahead, they would be lost with a worker.
            return _run_on_cluster(client, [partial(function, *arguments) for arguments in calls])
        return _run_in_processes(function, list(calls), local_job_count)


def _run_in_processes[Result](
    function: Callable[..., Result], calls: list[tuple[Any, ...]], job_count: int
) -> list[Result]:
    worker_options = {"initializer": exit_with_parent, "initargs": (os.getpid(),)}
    run = joblib.Parallel(n_jobs=job_count, batch_size=1, max_nbytes=None, **worker_options)
    try:
        return run(joblib.delayed(function)(*arguments) for arguments in calls)
    except BrokenExecutor as error:
        raise WorkerDiedError(
            f"a worker process died, perhaps for lack of memory: {str(error).splitlines()[0]}"
        ) from error
    except PicklingError:  # a user's model may hold a lock or a connection
        return [function(*arguments) for arguments in calls]


def _run_on_cluster[Result](client: Any, tasks: list[Callable[[], Result]]) -> list[Result]:
    from distributed import KilledWorker

    if client.status != "running":
        raise UserError("the Dask scheduler was lost")
    address = client.scheduler.address
    checked_addresses: set[str] = set()
    try:
        # A task would crash a worker that lacks the package before that worker could be checked.
        _wait_for_worker(client, checked_addresses)
        futures = [client.submit(_run_sequentially, task, pure=False) for task in tasks]
        while pending := [future for future in futures if not future.done()]:
            _wait_for_worker(client, checked_addresses)
            with suppress(TimeoutError):
                pending[-1].exception(timeout=5)
        return client.gather(futures)
    except KilledWorker as error:
        raise UserError(f"one task killed several Dask workers in turn: {error}") from error
    except Exception as error:
        is_lost = isinstance(error, CancelledError) or client.status != "running"
        if is_lost or type(error).__module__.startswith("distributed"):
            raise UserError(f"the Dask scheduler at {address} was lost") from error
        raise


def _wait_for_worker(client: Any, checked_addresses: set[str]) -> None:
    """Wait without a timeout, since a queue such as Slurm's may be slow to start a worker."""
    if not _check_new_workers(client, checked_addresses):
        address = client.scheduler.address
        logger.info(f"The Dask scheduler at {address} has no workers; waiting for one.")
        while not _check_new_workers(client, checked_addresses):
            time.sleep(_POLL_SECONDS)


def _check_new_workers(client: Any, checked_addresses: set[str]) -> bool:
    """Check the workers that are not in `checked_addresses`; return whether any is usable."""
    addresses = client.nthreads().keys()
    for address in addresses - checked_addresses:
        with suppress(OSError):  # the worker has just died, and its tasks will run elsewhere
            _check_package_version(f"worker at {address}", partial(_run_on_worker, client, address))
            checked_addresses.add(address)
    return not checked_addresses.isdisjoint(addresses)


def _run_on_worker(client: Any, address: str, *call: Any) -> Any:
    return client.run(*call, workers=[address])[address]


def _check_package_version(process_name: str, run_remotely: Callable[..., Any]) -> None:
    """Raise a UserError unless the process that `run_remotely` reaches has this version."""
    try:
        remote_version = run_remotely(pkgutil.resolve_name, "cicy_mlflow:__version__")
    except ImportError:
        remote_version = "none"
    if remote_version != __version__:
        raise UserError(
            f"the Dask {process_name} has cicy-mlflow version {remote_version}; expected "
            f'{__version__}. Run pip install ".[dask]" in its environment, and restart it'
        )


def _run_sequentially[Result](task: Callable[[], Result]) -> Result:
    """Run `task` without subprocesses, which a Dask worker may not start."""
    with _task_lock, joblib.parallel_config(backend="sequential"):
        return task()
