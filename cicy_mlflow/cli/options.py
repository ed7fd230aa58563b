"""The arguments and options that are common to several commands."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from cicy_mlflow.constants import EXTENSION_BY_OUTPUT_FORMAT, INPUT_FORMATS

MODEL_HELP = "An algorithm, a registered name, a model URI, a run id, or an exported file."

Input = Annotated[
    str,
    typer.Argument(
        metavar="INPUT",
        help="A file, - for standard input, an inline matrix, a list name, an id, or LIST:NUMBER.",
    ),
]
Format = Annotated[
    Literal[*EXTENSION_BY_OUTPUT_FORMAT] | None,  # type: ignore[valid-type]
    typer.Option(
        "--format", case_sensitive=False, help="Default: inferred from the extension of --output."
    ),
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")]
Field = Annotated[str | None, typer.Option(help="The field or column that contains the matrix.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Let a stored model or run execute its author's code.")
]
InputFormat = Annotated[
    Literal[*INPUT_FORMATS] | None,  # type: ignore[valid-type]
    typer.Option(case_sensitive=False, help="Default: detected from the content."),
]


@contextmanager
def open_destination(
    output_format: str | None,
    output: Path | None,
    *inputs: str | None,
    default_format: str = "table",
) -> Iterator[tuple[str, TextIO]]:
    """Yield the format to write and the open `output` file, or standard output if that is None.

    The format is `output_format`, or else the one for the extension of `output`, or else
    `default_format`. `inputs` are the command's sources, which `output` must not overwrite.
    """
    from cicy_mlflow.formats.output import infer_output_format, open_output

    resolved_format = infer_output_format(output_format, output, default_format)
    try:
        with open_output(output, inputs) as file:
            yield resolved_format, file
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe; discard the rest
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
