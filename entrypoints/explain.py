"""The entry point `explain`, which runs `cicy explain`."""

from entrypoints import run_command

run_command("explain")
