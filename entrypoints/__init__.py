"""The scripts that MLproject calls. Each passes its arguments to a `cicy` command.

Any interpreter may start this module, so it imports the package only after checking which one.
"""

import os
import re
import sys


def run_command(command: str) -> None:
    """Run the `cicy` command `command` with this process's arguments."""
    _switch_to_conda_python()
    from cicy_mlflow.cli import main
    from cicy_mlflow.runtime.signals import exit_with_parent

    exit_with_parent(os.getppid())  # `mlflow run` exits on SIGTERM without forwarding it
    main([command, *sys.argv[1:]])


def _switch_to_conda_python() -> None:
    """Restart in the conda environment that `mlflow run` has activated, unless already in it.

    Where conda's `base` and a venv are both active, `conda activate` leaves the venv first on PATH.
    """
    prefix = os.environ.get("CONDA_PREFIX", "")
    python_path = os.path.join(prefix, "bin", "python")
    is_project_environment = re.match(r"mlflow-[0-9a-f]{32}", os.path.basename(prefix))
    is_active = os.path.realpath(sys.prefix) == os.path.realpath(prefix)
    if is_project_environment and not is_active and os.path.exists(python_path):
        os.environ["PATH"] = os.pathsep.join([os.path.dirname(python_path), os.environ["PATH"]])
        os.execv(python_path, [python_path, *sys.orig_argv[1:]])
