"""The output of `cicy info`: the invariants of each input manifold."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from cicy_mlflow.datasets.labels import solve_chunks
from cicy_mlflow.datasets.sources import read_source
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.streams import ReadOptions
from cicy_mlflow.formats.writers import format_mathematica
from cicy_mlflow.topology.invariants import Invariants
from cicy_mlflow.topology.rendering import InvariantsDict, render_latex, render_text

_RENDERER_BY_FORMAT: dict[str, Callable[[InvariantsDict], str]] = {
    "table": render_text,
    "latex": render_latex,
    "jsonl": json.dumps,
}


def write_info(source: str, read_options: ReadOptions, output_format: str, file: TextIO) -> None:
    """Write the invariants of each manifold in `source`, parsed with `read_options`, to `file`.

    The `output_format` json or mathematica writes an object for one manifold and a list for more.
    """
    results = _iter_invariants(source, read_options)
    if output_format in ("json", "mathematica"):
        result_list = list(results)
        serialize = json.dumps if output_format == "json" else format_mathematica
        file.write(serialize(result_list[0] if len(result_list) == 1 else result_list) + "\n")
        return
    if output_format not in _RENDERER_BY_FORMAT:
        raise UserError(
            f"cicy info cannot write the format {output_format}; expected --format table, json, "
            "jsonl, latex or mathematica"
        )
    for index, result in enumerate(results):
        separator = "\n\n" if index > 0 and output_format != "jsonl" else ""
        file.write(separator + _RENDERER_BY_FORMAT[output_format](result) + "\n")


def _iter_invariants(source: str, read_options: ReadOptions) -> Iterator[dict[str, Any]]:
    manifold_count = 0
    for solved in solve_chunks(read_source(source, read_options)):
        records, batch, _, dimension = solved.chunk
        for index, record in enumerate(records):
            if solved.is_solved[index]:
                manifold_count += 1
                id_field = {"id": record.id} if record.id else {}
                yield id_field | Invariants(batch[index : index + 1], dimension).to_dict()
    if not manifold_count:
        raise UserError(
            f"the input {source!r:.200} contains only product manifolds or quotients; expected at "
            "least one matrix whose invariants can be computed"
        )
