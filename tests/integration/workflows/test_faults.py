"""A failure or an interrupt during training loses no model, and registers no corrupt one."""

import signal
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import cicy_mlflow
from cicy_mlflow.errors import CorruptModelError, UserError
from cicy_mlflow.evaluation import figures
from cicy_mlflow.tracking import store
from cicy_mlflow.tracking.runs import Run
from cicy_mlflow.workflows.train import publishing, reporting
from cicy_mlflow.workflows.train.staging import StagingArea
from tests.support.cli import invoke_cicy
from tests.support.tracking import copy_store, create_template_store, get_only_run
from tests.support.training import FAST_PARAMS


def raise_interrupt(*_arguments):
    raise KeyboardInterrupt


def interrupt_staging(monkeypatch):
    save_model = StagingArea.save_model

    def send_signal_and_save(*arguments):
        signal.raise_signal(signal.SIGINT)
        save_model(*arguments)

    monkeypatch.setattr(StagingArea, "save_model", send_signal_and_save)


def interrupt_evaluation(monkeypatch):
    monkeypatch.setattr(reporting, "predict_partition", raise_interrupt)


def interrupt_registration(monkeypatch):
    register_model = publishing.register_model

    def register_and_interrupt(*arguments):
        register_model(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(publishing, "register_model", register_and_interrupt)


@pytest.fixture
def default_sigint_handler():
    """A test process that was started in the background would otherwise ignore SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize(
    "inject_interrupt", [interrupt_staging, interrupt_evaluation, interrupt_registration]
)
def test_interrupted_model_is_uploaded_once(client, fast_params, monkeypatch, inject_interrupt):
    with monkeypatch.context() as temp_patch, pytest.raises(KeyboardInterrupt):
        inject_interrupt(temp_patch)
        cicy_mlflow.train("linear", **fast_params)
    invoke_cicy("upload", get_only_run(client, "train").info.run_id)
    run = client.get_run(get_only_run(client, "train").info.run_id)
    assert run.info.status == "FINISHED"
    assert "test_accuracy_h11" in run.data.metrics
    assert len(run.outputs.model_outputs) == 1
    assert [version.run_id for version in client.search_model_versions()] == [run.info.run_id]


def test_corrupt_model_is_not_registered(client, fast_params, monkeypatch):
    save_model = StagingArea.save_model

    def save_and_truncate(staging, model):
        model = save_model(staging, model)
        path = staging.bundle_directory / "h11.estimator.npz"
        path.write_bytes(path.read_bytes()[:50])
        return model

    monkeypatch.setattr(StagingArea, "save_model", save_and_truncate)
    with pytest.raises(CorruptModelError, match=r"h11\.estimator\.npz"):
        cicy_mlflow.train("linear", **fast_params)
    assert get_only_run(client, "train").info.status == "FAILED"
    assert list(client.search_model_versions()) == []


def test_failed_figure_does_not_fail_run(client, fast_params, capsys):
    with patch.object(figures, "save_figure", side_effect=RuntimeError):
        result = cicy_mlflow.train("linear", **fast_params | {"figures": True})
    assert client.get_run(result.run_id).data.tags["cicy.model"] == result.model_uri
    assert "Could not draw breakdown" in capsys.readouterr().err


@pytest.mark.usefixtures("client")
def test_unwritable_home_error_names_remedy(fast_params, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CICY_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(UserError, match="set CICY_HOME"):
        cicy_mlflow.train("linear", **fast_params)


@pytest.fixture(scope="module")
def interrupted(empty_store_path, tmp_path_factory, fast_params, small_dataset_path):
    """A network that was interrupted after one epoch, and whose `member` predicts 0."""
    params = FAST_PARAMS["inception_aux"] | {
        "dataset": small_dataset_path,
        "members": "linear",
        "figures": False,
    }
    with create_template_store(empty_store_path, tmp_path_factory) as store_path:
        member = cicy_mlflow.train("linear", **fast_params, alpha=1000, fit_intercept=False)
        with (
            patch.object(Run, "log_metrics_async", raise_interrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            cicy_mlflow.train("inception_aux", **params)
        (run,) = store.get_client().search_runs(["0"], "attributes.status = 'KILLED'")
    resume_params = params | {"resume": run.info.run_id}
    return SimpleNamespace(store_path=store_path, member=member, resume_params=resume_params)


def test_resumed_run_keeps_its_members(interrupted, fast_params, working_directory):
    client = copy_store(interrupted.store_path, working_directory)
    new_champion = cicy_mlflow.train("linear", **fast_params)
    assert new_champion.metrics["val_accuracy_h11"] > interrupted.member.metrics["val_accuracy_h11"]
    result = cicy_mlflow.train("inception_aux", **interrupted.resume_params)
    data = client.get_run(result.run_id).data
    assert data.params["resolved.members"] == interrupted.member.model_uri
    assert data.metrics["rounds_resumed"] == 1
    assert "cicy.device" in data.tags  # a persisted name that only networks have


def test_resume_with_other_params_is_refused(interrupted, working_directory):
    copy_store(interrupted.store_path, working_directory)
    with pytest.raises(UserError, match="no checkpoint of these parameters"):
        cicy_mlflow.train("inception_aux", **interrupted.resume_params, seed=1)
