"""The `learning_curve` entry point, which runs `cicy learning-curve`."""

from entrypoints import run_command

run_command("learning-curve")
