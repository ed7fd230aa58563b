"""A caller controls the package's output through the standard logger `cicy_mlflow`."""

import io
import logging
import runpy

import pytest

from cicy_mlflow.runtime import console


def import_console():
    """Run the module's import-time code again, and return its logger."""
    return runpy.run_path(console.__file__, run_name=console.__name__)["logger"]


@pytest.fixture
def unconfigured_logger(monkeypatch):
    """The logger as a caller finds it before importing the package."""
    logger = logging.getLogger("cicy_mlflow")
    original_level = logger.level
    for name, value in {"handlers": [], "filters": [], "propagate": True}.items():
        monkeypatch.setattr(logger, name, value)
    logger.setLevel(logging.NOTSET)
    yield logger
    logger.setLevel(original_level)


@pytest.fixture
def package_logger(unconfigured_logger):
    import_console()
    return unconfigured_logger


def test_message_goes_only_to_stderr(package_logger, capsys):
    console.logger.info("Training.")
    assert capsys.readouterr() == ("", "Training.\n")


def test_level_suppresses_info_messages(package_logger, capsys):
    package_logger.setLevel(logging.WARNING)
    console.logger.info("Training.")
    console.logger.warning("Dropped a record.")
    assert capsys.readouterr().err == "Dropped a record.\n"


@pytest.mark.parametrize(("level", "expected"), [(logging.INFO, False), (logging.WARNING, True)])
def test_level_disables_progress_bar(package_logger, level, expected):
    package_logger.setLevel(level)
    with console.create_progress_bar(None, "Training", " epochs", 1) as progress:
        assert progress.disable is expected


def test_handler_redirects_messages(package_logger, capsys):
    stream = io.StringIO()
    package_logger.handlers = [logging.StreamHandler(stream)]
    console.logger.info("Training.")
    assert stream.getvalue() == "Training.\n"
    assert capsys.readouterr().err == ""


def test_redirected_message_is_redacted(package_logger):
    stream = io.StringIO()
    package_logger.handlers = [logging.StreamHandler(stream)]
    console.logger.info("Store: %s", "postgresql://ada:example@host/mlflow")
    assert stream.getvalue() == "Store: postgresql://***@host/mlflow\n"


def test_import_keeps_caller_level(unconfigured_logger):
    unconfigured_logger.setLevel(logging.ERROR)
    assert import_console().level == logging.ERROR


def test_import_keeps_caller_handler(unconfigured_logger):
    handler = logging.NullHandler()
    unconfigured_logger.addHandler(handler)
    assert import_console().handlers == [handler]
