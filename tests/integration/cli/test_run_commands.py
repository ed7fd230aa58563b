"""The arguments and the help of the commands that log a run."""

import re

import pytest

from cicy_mlflow.cli.run_commands import parse_arguments
from cicy_mlflow.errors import UserError
from tests.support.cli import invoke_cicy


def test_both_argument_forms_are_parsed():
    actual = parse_arguments(["--train-fraction", "0.5", "--run-name=a=b", "--seed", "-1"])
    assert actual == {"train_fraction": "0.5", "run_name": "a=b", "seed": "-1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["incepton"], "valid ones are convnet, dense"),
        (["linear", "--target"], "--target needs a value"),
        (["linear", "--target", "--seed", 1], "--target needs a value"),
        (["linear", "h11"], "expected a parameter such as --target h11, but found 'h11'"),
        (["--target", "h11", "linear"], "name the algorithm first, before --target"),
    ],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        invoke_cicy("train", *arguments)


@pytest.mark.parametrize(("option", "default"), [("--split", "manifold"), ("--C", "14.0")])
def test_help_shows_default(option, default):
    help_text = invoke_cicy("train", "svr", "--help").stdout
    assert re.search(rf"^  {option} .*default: {default}\]$", help_text, re.MULTILINE)


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("train", "--dataset"),
        ("stack", "--members"),
        ("learning-curve", "--fractions"),
        ("eda", "--dataset"),
        ("reproduce", "--tables"),
    ],
)
def test_help_lists_parameters(command, option):
    result = invoke_cicy(command, "--help")
    assert result.exit_code == 0
    assert f"\n  {option} " in result.stdout


def test_missing_algorithm_is_usage_error():
    assert invoke_cicy("train").exit_code == 2
