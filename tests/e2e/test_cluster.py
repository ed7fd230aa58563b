"""Searches and child runs in other processes: on a Dask cluster, and in local workers."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pandas as pd
import psutil
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.cpu import get_cpu_count
from tests.support.cli import invoke_cicy
from tests.support.processes import find_free_port, kill_process_group, wait_until
from tests.support.tracking import get_artifact_directory, get_child_runs, get_only_run
from tests.support.training import FAST_PARAMS

distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.usefixtures("client")

DASHBOARD_OPTIONS = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def connect_client(address):
    return distributed.Client(address, timeout=120, set_as_default=False)


def start_scheduler(spawn, **options):
    """Return the address and the process of a new scheduler, once it accepts connections."""
    address = f"tcp://127.0.0.1:{find_free_port()}"
    process = spawn("dask", "scheduler", "--host", address, *DASHBOARD_OPTIONS, **options)
    connect_client(address).close()
    return address, process


def start_worker(spawn, address, thread_count=1, **options):
    arguments = [f"--nthreads={thread_count}", "--no-nanny", "--host=127.0.0.1"]
    return spawn("dask", "worker", address, *arguments, *DASHBOARD_OPTIONS, **options)


@contextmanager
def add_failing_worker(spawn, address):
    """Add a worker to the cluster at `address`, and kill it as soon as it has a task."""
    with connect_client(address) as dask_client, ThreadPoolExecutor(1) as pool:
        existing_addresses = dask_client.nthreads().keys()
        process = start_worker(spawn, address)
        (worker_address,) = wait_until(lambda: dask_client.nthreads().keys() - existing_addresses)

        def kill_busy_worker():
            wait_until(lambda: dask_client.processing()[worker_address], timeout=60)
            kill_process_group(process)

        future = pool.submit(kill_busy_worker)
        yield
        future.result()


@pytest.fixture(scope="module")
def cluster_address(module_spawn):
    """The address of a scheduler that has one worker with two threads."""
    address, _ = start_scheduler(module_spawn)
    start_worker(module_spawn, address, thread_count=2)
    with connect_client(address) as dask_client:
        dask_client.wait_for_workers(1, timeout=120)
    return address


@pytest.fixture
def environment_without_package(tmp_path):
    (tmp_path / "cicy_mlflow.py").write_text("raise ModuleNotFoundError('cicy_mlflow')")
    directories = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(directories)}


def test_search_matches_local_despite_lost_worker(cluster_address, spawn, fast_params, client):
    def run_search(**overrides):
        params = fast_params | {"n_iter": 5, "features": "matrix"} | overrides
        run_id = cicy_mlflow.train("svr", **params).run_id
        return pd.read_csv(get_artifact_directory(client, run_id) / "trials.csv")

    with add_failing_worker(spawn, cluster_address):
        actual = run_search(scheduler=cluster_address)
    pd.testing.assert_frame_equal(actual, run_search())


def test_reproduce_matches_local_despite_lost_worker(cluster_address, spawn, fast_params, client):
    with add_failing_worker(spawn, cluster_address):
        invoke_cicy(
            "reproduce",
            "--tables=svr",
            "--only=original,h21,pca,matrix",
            f"--original={fast_params['dataset']}",
            "--outliers=keep",
            "--figures=false",
            f"--scheduler={cluster_address}",
        )
    run_id = get_only_run(client, "reproduce").info.run_id
    report = pd.read_csv(get_artifact_directory(client, run_id) / "report.csv", index_col="column")
    expected = {}
    for features in ("pca", "matrix"):
        params = fast_params | {"target": "h21", "features": features, "split": "random"}
        expected[features] = 100 * cicy_mlflow.train("svr", **params).metrics["test_accuracy_h21"]
    assert report["ours"].to_dict() == pytest.approx(expected)


def test_worker_with_several_threads_gives_local_results(
    cluster_address, small_dataset_path, client
):
    def train_repeats(**overrides):
        params = FAST_PARAMS["dense"] | {"dataset": small_dataset_path, "figures": False}
        run_id = cicy_mlflow.train("dense", repeats=2, **params, **overrides).run_id
        return {
            run.data.params["split_seed"]: run.data.metrics["val_loss"]
            for run in get_child_runs(client, run_id)
        }

    expected = train_repeats()
    assert len(expected) == 2
    assert train_repeats(scheduler=cluster_address) == expected


def test_invalid_scheduler_address_is_named(fast_params):
    address = f"nonsense://127.0.0.1:{find_free_port()}"
    with pytest.raises(UserError, match=f"cannot reach a Dask scheduler at {address}"):
        cicy_mlflow.train("linear", **fast_params, scheduler=address)


def test_scheduler_without_package_is_named(spawn, fast_params, environment_without_package):
    address, _ = start_scheduler(spawn, env=environment_without_package)
    with pytest.raises(UserError, match=r"Dask scheduler .* version none.*pip inst"):
        cicy_mlflow.train("linear", **fast_params, scheduler=address)


def test_worker_without_package_is_named(spawn, fast_params, environment_without_package):
    address, _ = start_scheduler(spawn)
    start_worker(spawn, address, env=environment_without_package)
    with pytest.raises(UserError, match=r"Dask worker .* version none.*pip install"):
        cicy_mlflow.train("linear", **fast_params | {"n_iter": 2}, scheduler=address)


def test_scheduler_lost_while_waiting_for_worker_is_named(spawn, small_dataset_path, tmp_path):
    address, scheduler = start_scheduler(spawn)
    command = ["cicy", "train", "linear", "--dataset", small_dataset_path, "--scheduler", address]
    log_path = tmp_path / "stderr.txt"
    with log_path.open("w") as log_file:
        process = spawn(*command, stderr=log_file)
    wait_until(lambda: "has no workers" in log_path.read_text())
    kill_process_group(scheduler)
    assert process.wait(120) == 1
    assert f"the Dask scheduler at {address} was lost" in log_path.read_text()
    assert "Traceback" not in log_path.read_text()


def list_local_workers(parent_pid):
    with suppress(psutil.NoSuchProcess):  # a short-lived child may exit during the scan
        children = psutil.Process(parent_pid).children()
        return [child for child in children if "popen_loky" in str(child.cmdline())]
    return []


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.skipif(get_cpu_count() < 2, reason="one core starts no workers")
def test_local_workers_exit_with_killed_parent(spawn, small_dataset_path):
    process = spawn("cicy", "train", "linear", "--dataset", small_dataset_path, "--n-iter", 1000)
    workers = wait_until(lambda: len(pool := list_local_workers(process.pid)) > 1 and pool)
    process.kill()
    wait_until(lambda: all(map(has_exited, workers)), timeout=60)
