"""Commands that log an MLflow run.

Their parameters pass through as text and are checked inside the run, so that `cicy` and
`mlflow run` accept the same ones and a wrong one leaves the run FAILED.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from cicy_mlflow import algorithms
from cicy_mlflow.cli.app import app
from cicy_mlflow.cli.options import MODEL_HELP, Format, Output, TrustCode, open_destination
from cicy_mlflow.errors import UserError

if TYPE_CHECKING:
    from cicy_mlflow.config.base import Config
    from cicy_mlflow.training.base import Algorithm

_PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}
_run_command = app.command(context_settings=_PASS_THROUGH, add_help_option=False)
_CHOICES = f"one of {', '.join(algorithms.list_algorithm_names())}, or your own FILE.py"
Help = Annotated[bool, typer.Option("--help", help="Show this message and exit.")]
AlgorithmName = Annotated[
    str | None, typer.Argument(metavar="ALGORITHM", help=f"The algorithm: {_CHOICES}.")
]
ModelName = Annotated[str | None, typer.Argument(metavar="MODEL", help=MODEL_HELP)]


def parse_arguments(arguments: list[str]) -> dict[str, str]:
    """Parse `arguments` of the forms `--name value` and `--name=value`.

    Dashes in a name stand for underscores. Only `--trust-code` needs no value.
    """
    raw_params = {}
    remaining = arguments[::-1]
    while remaining:
        argument = remaining.pop()
        name, equals_sign, value = argument.partition("=")
        if not name.startswith("--"):
            raise UserError(f"expected a parameter such as --target h11, but found {argument!r}")
        key = name[2:].replace("-", "_")
        if not equals_sign and remaining and not remaining[-1].startswith("--"):
            value = remaining.pop()
        elif not equals_sign and key.lower() == "trust_code":
            value = "true"
        elif not equals_sign:
            raise UserError(f"{name} needs a value")
        raw_params[key] = value
    return raw_params


def _exit_with_help(
    context: typer.Context,
    *config_classes: type[Config],
    defaults: Mapping[str, Any] = {},
    exit_code: int = 0,
) -> NoReturn:
    from cicy_mlflow.config.base import get_fields
    from cicy_mlflow.config.parsing import describe_allowed_values, format_value

    print(context.get_help(), "\n\nParameters, with their defaults for h11 on the original list:")
    for name, field in get_fields(*config_classes).items():
        allowed_values = describe_allowed_values(field)
        notes = [] if allowed_values == "text" else [allowed_values]
        notes.append(f"default: {format_value(defaults.get(name, field.default)) or 'none'}")
        print(f"  --{name.replace('_', '-'):<19} {field.description} [{'; '.join(notes)}]")
    raise typer.Exit(exit_code)


def _parse_training_arguments(
    context: typer.Context, name: str | None, show_help: bool, *extra_configs: type[Config]
) -> tuple[Algorithm, dict[str, str]]:
    """Return the algorithm `name` and its raw parameters, or else print the help and exit."""
    from cicy_mlflow.config.groups import COMMON_CONFIGS
    from cicy_mlflow.training.base import DatasetProfile
    from cicy_mlflow.workflows.train import job
    from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm

    if not name:
        exit_code = 0 if show_help else 2
        _exit_with_help(context, *extra_configs, *COMMON_CONFIGS, exit_code=exit_code)
    if name.startswith("-"):
        raise UserError(f"name the algorithm first, before {name}: {_CHOICES}")
    raw_params = parse_arguments(context.args)
    model_names = [raw_params.pop(key) for key in list(raw_params) if key.lower() == "name"]
    algorithm = resolve_algorithm(name, model_names[-1] if model_names else None)
    if show_help:
        print(f"{algorithm.name}: {algorithm.summary}\n")
        config_classes = job.get_config_classes(algorithm)
        defaults = job.get_default_params(algorithm, DatasetProfile())
        _exit_with_help(context, *extra_configs, *config_classes, defaults=defaults)
    return algorithm, raw_params


@_run_command
def train(context: typer.Context, algorithm: AlgorithmName = None, show_help: Help = False) -> None:
    """Train, score and register a model.

    `cicy train ALGORITHM --help` lists that algorithm's own parameters too.
    """
    # Help and errors in the arguments come before the slow import of MLflow.
    resolved_algorithm, raw_params = _parse_training_arguments(context, algorithm, show_help)
    from cicy_mlflow.workflows.train.run import train_model

    train_model(resolved_algorithm, raw_params)


@_run_command
def stack(context: typer.Context, show_help: Help = False) -> None:
    """Train a Lasso over registered models."""
    train(context, "stacking", show_help)


@_run_command
def learning_curve(
    context: typer.Context, algorithm: AlgorithmName = None, show_help: Help = False
) -> None:
    """Train on 10% to 80% of the samples, and plot the accuracy."""
    from cicy_mlflow.workflows.experiments.learning_curve import (
        LearningCurveConfig,
        run_learning_curve,
    )

    run_learning_curve(
        *_parse_training_arguments(context, algorithm, show_help, LearningCurveConfig)
    )


@_run_command
def sweep(
    context: typer.Context,
    algorithm: AlgorithmName = None,
    grid: Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="Repeatable.")] = None,
    output_format: Format = None,
    output: Output = None,
    show_help: Help = False,
) -> None:
    """Train each cell of a grid with several seeds, and tabulate the scores."""
    from cicy_mlflow.formats.tables import write_result_table
    from cicy_mlflow.workflows.experiments.sweep import SweepConfig, run_sweep

    resolved, raw_params = _parse_training_arguments(context, algorithm, show_help, SweepConfig)
    with open_destination(
        output_format, output, algorithm, raw_params.get("dataset")
    ) as destination:
        result = run_sweep(resolved, raw_params | {"grid": ";".join(grid or ())})
        write_result_table(result.result_table, *destination)
    if failure_count := result.metrics["failed"]:
        raise UserError(
            f"{failure_count:.0f} of the sweep's {result.metrics['runs']:.0f} runs failed; "
            "repeating the command trains only those"
        )


def _parse_model_arguments(
    context: typer.Context, model: str | None, show_help: bool, config_class: type[Config]
) -> dict[str, str]:
    """Return the raw parameters of a job on the stored `model`, or else print the help and exit."""
    if show_help or not model:
        _exit_with_help(context, config_class, exit_code=0 if show_help else 2)
    if model.startswith("-"):  # the model is given as --model, or not at all
        return parse_arguments([model, *context.args])
    return {"model": model} | parse_arguments(context.args)


@_run_command
def evaluate(context: typer.Context, model: ModelName = None, show_help: Help = False) -> None:
    """Score a stored model on the rows of any dataset that it has not seen."""
    from cicy_mlflow.workflows.scoring.evaluate_model import EvaluateConfig, run_evaluation

    run_evaluation(_parse_model_arguments(context, model, show_help, EvaluateConfig))


@_run_command
def explain(context: typer.Context, model: ModelName = None, show_help: Help = False) -> None:
    """Show what a stored model uses, on its validation rows."""
    from cicy_mlflow.workflows.analysis.explain import ExplainConfig, run_explanation

    run_explanation(_parse_model_arguments(context, model, show_help, ExplainConfig))


@app.command()
def rerun(run_id: str, trust_code: TrustCode = False) -> None:
    """Repeat a run from what it logged. Exits with 1 unless the metrics match."""
    from cicy_mlflow.workflows.experiments.rerun import MATCH_METRIC, repeat_run

    if not repeat_run(run_id.strip(), trust_code).metrics[MATCH_METRIC]:
        raise typer.Exit(1)


@_run_command
def eda(context: typer.Context, show_help: Help = False) -> None:
    """Log the exploratory analysis of a dataset."""
    from cicy_mlflow.workflows.analysis.eda import EdaConfig, run_eda

    if show_help:
        _exit_with_help(context, EdaConfig)
    run_eda(parse_arguments(context.args))


@_run_command
def reproduce(context: typer.Context, show_help: Help = False) -> None:
    """Run the published tables, reusing finished runs."""
    from cicy_mlflow.workflows.experiments.reproduce import ReproduceConfig, reproduce_study

    if show_help:
        _exit_with_help(context, ReproduceConfig)
    reproduce_study(parse_arguments(context.args))


@app.command(hidden=True, context_settings=_PASS_THROUGH)
def predict_run(context: typer.Context) -> None:
    """Log a prediction as a run, for the `predict` entry point."""
    from cicy_mlflow.workflows.predict import run_prediction

    run_prediction(parse_arguments(context.args))
