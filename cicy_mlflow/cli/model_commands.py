"""Commands that use the runs and the models in the store."""

from pathlib import Path
from typing import Annotated

import typer

from cicy_mlflow.cli.app import app
from cicy_mlflow.cli.options import (
    MODEL_HELP,
    Field,
    Format,
    Input,
    InputFormat,
    Output,
    TrustCode,
    open_destination,
)

Filter = Annotated[str | None, typer.Option(help="Keep only these, joined by commas.")]

model_app = typer.Typer(help="Work with a trained model.", no_args_is_help=True)
app.add_typer(model_app, name="model")


@app.command()
def predict(
    source: Input,
    model: Annotated[
        str | None, typer.Option(help=f"{MODEL_HELP} Default: the best champion.")
    ] = None,
    output_format: Format = None,
    output: Output = None,
    field: Field = None,
    input_format: InputFormat = None,
    trust_code: TrustCode = False,
) -> None:
    """Show a model's predictions beside the exact values."""
    from cicy_mlflow.formats.readers.streams import ReadOptions
    from cicy_mlflow.formats.writers import write_chunks
    from cicy_mlflow.workflows.predict import iter_prediction_chunks

    with open_destination(output_format, output, source, model) as destination:
        write_chunks(
            iter_prediction_chunks(source, model, ReadOptions(field, input_format), trust_code),
            *destination,
        )


@app.command()
def leaderboard(
    dataset: Filter = None,
    target: Filter = None,
    algorithm: Filter = None,
    features: Filter = None,
    split: Filter = None,
    split_seeds: Filter = None,
    train_fraction: Filter = None,
    columns: Annotated[
        str | None, typer.Option(help="Show these columns or parameters, joined by commas.")
    ] = None,
    output_format: Format = None,
    output: Output = None,
) -> None:
    """List the best runs, in groups that were scored on the same samples."""
    from cicy_mlflow.formats.tables import write_result_table
    from cicy_mlflow.workflows.analysis.leaderboard import build_leaderboard
    from cicy_mlflow.workflows.analysis.leaderboard_table import create_leaderboard_table

    filters = {"dataset": dataset, "target": target, "algorithm": algorithm, "features": features}
    filters |= {"split": split, "split_seeds": split_seeds, "train_fraction": train_fraction}
    with open_destination(output_format, output) as (resolved_format, file):
        table = create_leaderboard_table(build_leaderboard(filters), columns, resolved_format)
        write_result_table(table, resolved_format, file)


@app.command()
def report(
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML file to write.")] = Path(
        "report.html"
    ),
    dataset: Filter = None,
    target: Filter = None,
    algorithm: Filter = None,
    split: Filter = None,
    split_seeds: Filter = None,
) -> None:
    """Write one HTML file with the leaderboard, figures, and each model's worst mistakes."""
    from cicy_mlflow.formats.output import open_output
    from cicy_mlflow.runtime.console import logger
    from cicy_mlflow.workflows.analysis.report import create_report

    filters = {"dataset": dataset, "target": target, "algorithm": algorithm}
    with open_output(output) as file:
        file.write(create_report(filters | {"split": split, "split_seeds": split_seeds}))
    logger.info(f"Wrote {output.expanduser().absolute()}")


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="A B ...", help="Run ids or models.")],
    output_format: Format = None,
    output: Output = None,
) -> None:
    """Compare runs on the test rows that they share, with McNemar's paired test."""
    from cicy_mlflow.formats.tables import write_result_table
    from cicy_mlflow.workflows.analysis.compare import compare_runs

    with open_destination(output_format, output) as destination:
        write_result_table(compare_runs(runs), *destination)


@model_app.command()
def export(
    reference: Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The zip file to write.")],
) -> None:
    """Write one file that `cicy predict --model` takes, with no store."""
    from cicy_mlflow.workflows.export_model import export_model

    export_model(reference, output.expanduser())


@app.command()
def upload(run_id: str) -> None:
    """Send a trained model that never reached the store."""
    from cicy_mlflow.workflows.train.upload import upload_model

    upload_model(run_id)
