"""The `cicy data` commands, which export, derive and add lists."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import typer

from cicy_mlflow.cli.app import app
from cicy_mlflow.cli.options import Field, Format, InputFormat, Output, open_destination
from cicy_mlflow.constants import BUILT_IN_CATALOGS

# Typer ignores `case_sensitive=False` for an alias that a `type` statement defines.
CatalogName: TypeAlias = Literal[*BUILT_IN_CATALOGS]  # type: ignore[valid-type]  # noqa: UP040

data_app = typer.Typer(
    help="Export or derive the built-in lists, or add a list from a file.", no_args_is_help=True
)
app.add_typer(data_app, name="data")


@data_app.command()
def export(
    name: Annotated[CatalogName, typer.Argument(case_sensitive=False)],
    output_format: Format = None,
    output: Output = None,
) -> None:
    """Write a built-in list with its exact labels."""
    from cicy_mlflow.formats.writers import write_chunks
    from cicy_mlflow.workflows.catalogs import iter_catalog_chunks

    with open_destination(output_format, output, default_format="csv") as destination:
        write_chunks(iter_catalog_chunks(name), *destination)


@data_app.command()
def derive(
    name: Annotated[
        CatalogName | None,
        typer.Argument(case_sensitive=False, help="Default: both lists of threefolds."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Also write the package's files to this directory."),
    ] = None,
) -> None:
    """Derive lists from first principles, and check the built-in ones against them."""
    from cicy_mlflow.workflows.catalogs import verify_catalogs

    if not verify_catalogs(name, output):
        raise typer.Exit(1)


@data_app.command()
def add(
    name: str,
    source: Annotated[str, typer.Argument(metavar="FILE")],
    field: Field = None,
    input_format: InputFormat = None,
) -> None:
    """Store FILE as the list NAME, for use as NAME:NUMBER and dataset=NAME."""
    from cicy_mlflow.formats.readers.streams import ReadOptions
    from cicy_mlflow.workflows.catalogs import add_user_catalog

    add_user_catalog(name, source, ReadOptions(field, input_format))
