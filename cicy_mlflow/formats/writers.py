"""Streaming writers of result tables, in text formats that the readers can read back."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TextIO

from cicy_mlflow.formats.markdown import escape_markdown
from cicy_mlflow.formats.readers.delimited import FORMULA_PREFIXES
from cicy_mlflow.geometry.batch import MatrixBatch

ColumnChunk = Mapping[str, Sequence[Any] | MatrixBatch]
"""Consecutive rows of a table, stored by column. All chunks of a table have the same columns."""

type _Writer = Callable[[list[str], Iterable[ColumnChunk], TextIO], None]

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "[": "{[}", "|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}"}
)
_MATHEMATICA_NON_FINITE = {"nan": "Indeterminate", "inf": "Infinity", "-inf": "-Infinity"}


def convert_rows_to_columns(rows: Sequence[Mapping[str, Any]]) -> ColumnChunk:
    """Return the table `rows` by column, with None where a row lacks a column."""
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain(*rows))}


def write_chunks(chunks: Iterable[ColumnChunk], output_format: str, file: TextIO) -> None:
    """Write `chunks` to `file` as one table in `output_format`; write nothing if there are none."""
    chunks = iter(chunks)
    first_chunk = next(chunks, None)
    if first_chunk is not None:
        _WRITER_BY_FORMAT[output_format](list(first_chunk), chain([first_chunk], chunks), file)


def escape_csv_formula(value: Any) -> Any:
    """Return `value`, prefixed with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_PREFIXES) else value


def escape_latex(value: Any) -> str:
    """Return `value` as one line of LaTeX text, with the special characters escaped."""
    return format_single_line(value).translate(_LATEX_ESCAPES)


def format_latex_array(matrix: Sequence[Sequence[int]]) -> str:
    """Return `matrix` as a LaTeX array whose first column holds the projective spaces."""
    rows = (" & ".join([f"\\mathbb{{P}}^{{{sum(row) - 1}}}", *map(str, row)]) for row in matrix)
    body = " \\\\ ".join(rows)
    return f"\\left[\\begin{{array}}{{c|{'c' * len(matrix[0])}}} {body} \\end{{array}}\\right]"


def format_booktabs_table(
    headings: Sequence[str],
    alignments: str,
    row_groups: Iterable[tuple[str, Iterable[Iterable[Any]]]],
) -> str:
    """Return a LaTeX table in the booktabs style, with one letter of `alignments` for each column.

    `headings` are LaTeX source. Each of `row_groups` is a title and its rows, which are escaped.
    """
    lines = [
        "% \\usepackage{booktabs}\n",
        f"\\begin{{tabular}}{{{alignments}}}\n",
        "\\toprule\n",
        " & ".join(headings) + " \\\\\n",
    ]
    for title, rows in row_groups:
        title_cell = f"\\multicolumn{{{len(headings)}}}{{l}}{{\\emph{{{escape_latex(title)}}}}}"
        title_lines = [f"{title_cell} \\\\\n"] if title else []
        lines += ["\\midrule\n", *title_lines, *map(_format_latex_row, rows)]
    return "".join([*lines, "\\bottomrule\n", "\\end{tabular}\n"])


def format_markdown_row(cells: Iterable[str]) -> str:
    """Return `cells`, which are not escaped here, as one line of a Markdown table."""
    return f"| {' | '.join(cells)} |"


def format_mathematica(value: Any) -> str:
    """Return `value` in Mathematica syntax, where a mapping becomes a list of rules."""
    if isinstance(value, Mapping):
        rules = (
            f"{format_mathematica(key)} -> {format_mathematica(item)}"
            for key, item in value.items()
        )
        return "{" + ", ".join(rules) + "}"
    if isinstance(value, list | tuple):
        return "{" + ", ".join(map(format_mathematica, value)) + "}"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, float):
        return _format_value(value, missing_text="Null")
    mantissa, _, exponent = _format_value(value).partition("e")
    if mantissa in _MATHEMATICA_NON_FINITE:
        return _MATHEMATICA_NON_FINITE[mantissa]
    if "." not in mantissa:  # without a decimal point, 1*^-9 would be an exact fraction
        mantissa += "."
    return f"{mantissa}*^{int(exponent)}" if exponent else mantissa


def _format_value(value: Any, missing_text: str = "") -> str:
    return missing_text if value is None else str(value)


def format_single_line(value: Any) -> str:
    """Return `value` as text without line breaks or control characters, or "-" if it is blank."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", _format_value(value)).strip() or "-"


def _iter_rows(
    chunk: ColumnChunk, convert_batch: Callable[[MatrixBatch], Any] = MatrixBatch.to_json
) -> Iterator[Any]:
    columns = (
        convert_batch(column) if isinstance(column, MatrixBatch) else column
        for column in chunk.values()
    )
    return zip(*columns, strict=True)


def _iter_row_dicts(names: list[str], chunks: Iterable[ColumnChunk]) -> Iterator[dict[str, Any]]:
    for chunk in chunks:
        for row in _iter_rows(chunk, MatrixBatch.tolist):
            yield dict(zip(names, row, strict=True))


def _write_aligned_table(names: list[str], chunks: Iterable[ColumnChunk], file: TextIO) -> None:
    widths = [0] * len(names)
    rows: list[Sequence[str]] = [names]
    for chunk in chunks:
        rows += zip(*map(_format_aligned_column, chunk.values()), strict=True)
        widths = [
            max([width, *map(len, cells)]) for width, *cells in zip(widths, *rows, strict=True)
        ]
        file.writelines(
            "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in rows
        )
        rows = []


def _format_aligned_column(column: Any) -> list[str]:
    if isinstance(column, MatrixBatch):
        return column.to_json()
    text_by_value = {value: format_single_line(value) for value in set(column)}
    return list(map(text_by_value.__getitem__, column))


def _write_csv(names: list[str], chunks: Iterable[ColumnChunk], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_format_csv_cells(names))
    for chunk in chunks:
        columns = {name: _format_csv_cells(column) for name, column in chunk.items()}
        writer.writerows(_iter_rows(columns))


def _format_csv_cells(values: Any) -> Any:
    """Return `values` with formulas escaped, or unchanged if the csv module can write them."""
    types = set() if isinstance(values, MatrixBatch) else set(map(type, values))
    is_safe_text = types == {str} and {text[:1] for text in values}.isdisjoint(FORMULA_PREFIXES)
    if is_safe_text or not types & {str, float}:
        return values
    return [
        escape_csv_formula(value) if type(value) is str else _format_value(value)
        for value in values
    ]


def _write_json_lines(names: list[str], chunks: Iterable[ColumnChunk], file: TextIO) -> None:
    encode_row = json.JSONEncoder(separators=(",", ":")).encode
    file.writelines(encode_row(row) + "\n" for row in _iter_row_dicts(names, chunks))


def _create_list_writer(
    format_row: Callable[[Any], str], opening_bracket: str, closing_bracket: str
) -> _Writer:
    def write_list(names: list[str], chunks: Iterable[ColumnChunk], file: TextIO) -> None:
        file.write(opening_bracket)
        for index, row in enumerate(_iter_row_dicts(names, chunks)):
            file.write((",\n " if index else "") + format_row(row))
        file.write(f"{closing_bracket}\n")

    return write_list


def _write_markdown(names: list[str], chunks: Iterable[ColumnChunk], file: TextIO) -> None:
    header_rows = [names, ["---"] * len(names)]
    for row in chain(header_rows, chain.from_iterable(map(_iter_rows, chunks))):
        cells = (escape_markdown(format_single_line(value)) for value in row)
        file.write(format_markdown_row(cells) + "\n")


def _write_latex(names: list[str], chunks: Iterable[ColumnChunk], file: TextIO) -> None:
    file.write(f"\\begin{{tabular}}{{{'l' * len(names)}}}\n{_format_latex_row(names)}\\hline\n")
    for row in _iter_row_dicts(names, chunks):
        if "matrix" in row:  # the LaTeX reader takes the id of the next matrix from this comment
            file.write(f"% id: {json.dumps(row['id'])}\n")
        file.write(_format_latex_row(row.values()))
    file.write("\\end{tabular}\n")


def _format_latex_row(values: Iterable[Any]) -> str:
    cells = (
        f"${format_latex_array(value)}$" if isinstance(value, list) else escape_latex(value)
        for value in values
    )
    return "{}" + " & ".join(cells) + " \\\\\n"  # the braces keep a leading * as text


_WRITER_BY_FORMAT: dict[str, _Writer] = {
    "table": _write_aligned_table,
    "csv": _write_csv,
    "jsonl": _write_json_lines,
    "json": _create_list_writer(json.dumps, "[", "]"),
    "markdown": _write_markdown,
    "latex": _write_latex,
    "mathematica": _create_list_writer(format_mathematica, "{", "}"),
}
