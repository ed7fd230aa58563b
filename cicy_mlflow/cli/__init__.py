"""The `cicy` command. Heavy imports happen inside its commands, so that it starts at once."""

import os
import sys
from itertools import takewhile

# Importing a module of commands registers them with `app`.
from cicy_mlflow.cli import (
    data_commands,
    geometry_commands,
    model_commands,
    run_commands,
    store_commands,
)
from cicy_mlflow.cli.app import app
from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.signals import interrupt_on_sigterm, tune_garbage_collector

__all__ = [
    "data_commands",
    "geometry_commands",
    "main",
    "model_commands",
    "run_commands",
    "store_commands",
]


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or in `sys.argv`, and exit with its status."""
    interrupt_on_sigterm()
    tune_garbage_collector()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # as the readers expect
    try:
        app(arguments, prog_name="cicy")
    except (UserError, OSError) as error:
        from cicy_mlflow.runtime.console import logger

        logger.error(f"Error: {error}")
        if "MLFLOW_RUN_ID" in os.environ:  # MLflow removes it once the run is started
            from cicy_mlflow.tracking.runs import log_project_failure

            words = takewhile(lambda word: not word.startswith("-"), arguments or sys.argv[1:])
            log_project_failure(error, " ".join(map(os.path.basename, words)))
        sys.exit(1)
