"""The entry point `sweep`, which runs `cicy sweep`."""

from entrypoints import run_command

run_command("sweep")
