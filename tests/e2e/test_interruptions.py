"""Signals end a run, and an interrupted job can be resumed."""

import os
import signal
import subprocess
import sys

import pandas as pd
import psutil
import pytest

import cicy_mlflow
from cicy_mlflow.errors import UserError
from tests.support.cli import invoke_cicy
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import kill_process_group, wait_until
from tests.support.tracking import get_artifact_directory, get_child_runs, get_only_run

FINALIZER_SCRIPT = """
import signal, time, weakref
from cicy_mlflow.runtime.signals import interrupt_on_sigterm
interrupt_on_sigterm()
weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
for _ in range(100):
    time.sleep(0.1)
"""


def create_mlflow_command(entry_point, params):
    options = [text for name, value in params.items() for text in ("-P", f"{name}={value}")]
    return ["mlflow", "run", PROJECT_ROOT, "--env-manager", "local", "-e", entry_point, *options]


def wait_for_running_run(client, condition):
    """Return the id of the running run that matches the search filter `condition`."""
    query = f"attributes.status = 'RUNNING' and {condition}"
    (run,) = wait_until(lambda: client.search_runs(["0"], query))
    return run.info.run_id


def send_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def terminate_only_mlflow(process):
    process.terminate()


def test_terminated_network_is_resumed(client, spawn, small_dataset_path):
    epoch_count = 60
    params = {
        "dataset": small_dataset_path,
        "units": 4,
        "epochs": epoch_count,
        "settle": 0,
        "figures": False,
    }
    process = spawn(*create_mlflow_command("dense", params), stderr=subprocess.PIPE, text=True)
    run_id = wait_for_running_run(client, "metrics.val_loss > 0")  # logged during training
    psutil.Process(process.pid).children(recursive=True)[-1].terminate()
    assert f"resume={run_id}" in process.communicate(timeout=100)[1]
    assert process.returncode != 0
    assert client.get_run(run_id).info.status in ("KILLED", "FAILED")

    result = cicy_mlflow.train("dense", **params, resume=run_id)
    interrupted_losses = client.get_metric_history(run_id, "val_loss")
    resumed_losses = client.get_metric_history(result.run_id, "val_loss")
    assert len(resumed_losses) == epoch_count
    assert resumed_losses[0].value == interrupted_losses[0].value
    assert result.metrics["rounds_resumed"] >= len(interrupted_losses)


@pytest.mark.parametrize("stop_process", [send_ctrl_c, terminate_only_mlflow])
def test_stopping_mlflow_ends_run(client, spawn, small_dataset_path, stop_process):
    params = {"dataset": small_dataset_path, "n_iter": 1000}
    process = spawn(*create_mlflow_command("linear", params))
    run_id = wait_for_running_run(client, "params.`resolved.target` = 'h11'")
    stop_process(process)
    wait_until(lambda: client.get_run(run_id).info.status != "RUNNING", timeout=60)
    assert client.get_run(run_id).info.status in ("KILLED", "FAILED")


def test_signal_in_finalizer_interrupts():
    result = subprocess.run([sys.executable, "-c", FINALIZER_SCRIPT], timeout=100)
    assert result.returncode == -signal.SIGINT


def test_reproduce_resumes_after_kill_despite_failed_cells(
    client, spawn, small_dataset_path, monkeypatch
):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the cells run in order, in one process
    arguments = [
        "reproduce",
        "--tables=linear",
        f"--original={small_dataset_path}",
        "--figures=false",
    ]
    process = spawn("cicy", *arguments, "--only=original,h11,matrix,num_cp")
    killed_run_id = wait_for_running_run(client, "tags.`cicy.job` = 'reproduce'")
    wait_until(lambda: len(get_child_runs(client, killed_run_id)) == 2)
    kill_process_group(process)
    finished_child, _ = get_child_runs(client, killed_run_id)
    client.delete_run(killed_run_id)

    with pytest.raises(UserError, match="2 of 4"):
        invoke_cicy(*arguments, "--only=h11,matrix,num_cp", "--favourable=missing.csv")
    run = get_only_run(client, "reproduce")
    report = pd.read_csv(get_artifact_directory(client, run.info.run_id) / "report.csv")
    assert report["reused"].tolist() == [True, False, False, False]
    assert report["run_id"][0] == finished_child.info.run_id
    assert report["ours"].notna().tolist() == [True, True, False, False]
    assert run.info.status == "FAILED"
    assert len(get_child_runs(client, run.info.run_id)) == 1
