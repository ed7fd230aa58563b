"""The entry point `evaluate`, which runs `cicy evaluate`."""

from entrypoints import run_command

run_command("evaluate")
