"""The `eda` entry point, which runs `cicy eda`."""

from entrypoints import run_command

run_command("eda")
