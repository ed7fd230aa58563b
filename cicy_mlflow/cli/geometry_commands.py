"""The `cicy hodge` and `cicy info` commands, which write only data to standard output."""

from typing import Annotated

import typer

from cicy_mlflow.cli.app import app
from cicy_mlflow.cli.options import Field, Format, Input, InputFormat, Output, open_destination


@app.command()
def hodge(
    source: Input,
    match: Annotated[
        str | None,
        typer.Option(help="A file or list in which to look up the record id of each matrix."),
    ] = None,
    output_format: Format = None,
    output: Output = None,
    field: Field = None,
    input_format: InputFormat = None,
) -> None:
    """Compute exact Hodge numbers, without a model."""
    from cicy_mlflow.formats.readers.streams import ReadOptions
    from cicy_mlflow.formats.writers import write_chunks
    from cicy_mlflow.workflows.hodge import iter_hodge_chunks

    with open_destination(output_format, output, source, match) as destination:
        write_chunks(
            iter_hodge_chunks(source, match, ReadOptions(field, input_format)), *destination
        )


@app.command()
def info(
    source: Input,
    output_format: Format = None,
    output: Output = None,
    field: Field = None,
    input_format: InputFormat = None,
) -> None:
    """Compute the Hodge diamond, intersection numbers, c2 and fibrations."""
    from cicy_mlflow.formats.readers.streams import ReadOptions
    from cicy_mlflow.workflows.info import write_info

    with open_destination(output_format, output, source) as destination:
        write_info(source, ReadOptions(field, input_format), *destination)
