"""The destination of a command's data: standard output, or a file that is replaced atomically."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from cicy_mlflow.constants import EXTENSION_BY_OUTPUT_FORMAT
from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.paths import write_atomically

_OUTPUT_FORMAT_BY_EXTENSION = {
    extension: output_format for output_format, extension in EXTENSION_BY_OUTPUT_FORMAT.items()
} | {".wl": "mathematica", ".ndjson": "jsonl"}
_UNSUPPORTED_EXTENSIONS = (
    ".xlsx", ".xls", ".ods", ".parquet", ".npy", ".npz", ".tsv", ".pdf", ".h5", ".pkl",
)  # fmt: skip


def infer_output_format(
    requested_format: str | None, output_path: Path | None, default_format: str = "table"
) -> str:
    """Return `requested_format`, else the format of `output_path`, else `default_format`."""
    if requested_format:
        return requested_format
    if output_path is None:
        return default_format
    extension = Path(output_path.name.lower().removesuffix(".gz")).suffix
    if extension in _UNSUPPORTED_EXTENSIONS:
        expected = ", ".join(EXTENSION_BY_OUTPUT_FORMAT.values())
        raise UserError(
            f"cannot write {extension} files such as {output_path}; expected one of the "
            f"extensions {expected}"
        )
    return _OUTPUT_FORMAT_BY_EXTENSION.get(extension, default_format)


def check_output_path(output_path: Path, input_sources: Iterable[str | None] = ()) -> None:
    """Raise UserError if `output_path` is not a valid file path, or is one of `input_sources`."""
    if not output_path.parent.is_dir() or output_path.is_dir():
        raise UserError(
            f"cannot write {output_path.absolute()}: expected a file in an existing directory"
        )
    for source in input_sources:
        is_input = False
        with suppress(OSError, ValueError):  # the source may be an inline matrix, not a path
            status = os.stat(0 if source == "-" else os.path.expanduser(source or ""))
            is_input = output_path.is_file() and os.path.samestat(status, output_path.stat())
        if is_input:
            raise UserError(
                f"the output {output_path.absolute()} is also the input; write to another file"
            )


@contextmanager
def open_output(
    output_path: Path | None, input_sources: Iterable[str | None] = ()
) -> Iterator[TextIO]:
    """Open `output_path` for writing text, or standard output if the path is None or "-".

    An existing file is replaced only if the block succeeds, and never if it is one of
    `input_sources`. The extension .gz compresses the text.
    """
    if output_path is None or str(output_path) == "-":
        yield sys.stdout
        sys.stdout.flush()
        return
    output_path = output_path.expanduser()
    check_output_path(output_path, input_sources)
    if output_path.exists() and not output_path.is_file():  # a pipe or a device cannot be replaced
        with output_path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    open_file = gzip.open if output_path.suffix.lower() == ".gz" else open
    with (
        write_atomically(output_path.resolve()) as temp_path,
        open_file(temp_path, "wt", encoding="utf-8", newline="") as temp_file,
    ):
        yield temp_file
