"""Running a command inside the test's process."""

from typer.testing import CliRunner

from cicy_mlflow.cli import app


def invoke_cicy(*arguments, stdin=None):
    """Return the result of `cicy ARGUMENTS`. A UserError propagates, for `pytest.raises`."""
    return CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
