"""The `reproduce` entry point, which runs `cicy reproduce`."""

from entrypoints import run_command

run_command("reproduce")
