"""The `predict` entry point, which runs `cicy predict-run`."""

from entrypoints import run_command

run_command("predict-run")
