"""The entry point of every algorithm, which runs `cicy train`."""

from entrypoints import run_command

run_command("train")
