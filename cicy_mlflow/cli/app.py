"""The Typer application that the commands attach to."""

from typing import Annotated

import typer

from cicy_mlflow import __version__

app = typer.Typer(
    help="Learn, predict and compute the Hodge numbers of CICY threefolds and four-folds.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None: ...
