"""CSV, TSV, Markdown and aligned tables: a header with a `matrix` column, then the records."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import (
    MAX_VALUE_CHARACTERS,
    Record,
    create_missing_field_error,
    create_record,
    is_matrix_key,
)
from cicy_mlflow.runtime.console import logger

MAX_TITLE_LINES = 20
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "'", "#")
"""The first characters of a CSV cell that the writer escapes, to avoid a formula or a comment."""

_ALIGNED_DELIMITER = "  "
_DELIMITERS = ("\t", ",", ";", "|", _ALIGNED_DELIMITER)
_BRACKETED_MATRIX = re.compile(
    r"[\[{(]\s*(?:[\[{(]\s*(?:\d|np\.)|\d+\s*[|\s]\s*\d)|\\begin|\d\}?\[\d"
)
_NUMERIC_LINE = re.compile(r'[\s",;|\[\]{}()P\u2119^]*\d[\d\s",;|.\[\]{}()]*')


class Header(NamedTuple):
    """The zero-based line index of a table's header, and the delimiter of its cells."""

    line_index: int
    delimiter: str


def find_header(lines: list[str], field: str | None) -> Header | None:
    """Return the last of `lines` before the data that names the matrix column, or None.

    An earlier line may be a title with the same word. `field` overrides the column's name.
    """
    header = None
    stray_matrix_index = None
    for index, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        is_comment = line.lstrip().startswith("#")
        if delimiter := _detect_delimiter(line, field):
            if not (is_comment and header and not lines[header.line_index].startswith("#")):
                header = Header(index, delimiter)
        elif not is_comment and (_BRACKETED_MATRIX.search(line) or _NUMERIC_LINE.fullmatch(line)):
            # A comment counts as the header only if the first data line is a table row.
            is_header_commented = header and lines[header.line_index].lstrip().startswith("#")
            if header and is_header_commented and not _is_table_row(line, header.delimiter):
                header = None
            if header:
                break
            if stray_matrix_index is None:
                stray_matrix_index = index
    if header and stray_matrix_index is not None:
        raise UserError(
            f"line {stray_matrix_index + 1}: {lines[stray_matrix_index]!r:.40} looks like a "
            f"matrix, but is above the header on line {header.line_index + 1}; move it below the "
            "header, or put a # before it"
        )
    return header


def _is_table_row(line: str, delimiter: str) -> bool:
    return (delimiter in line and '"' in line) or f"{delimiter}[[" in line


def check_unrecognized_header(first_line: str, field: str | None) -> None:
    """Raise UserError if `first_line` starts a table with no header or no matrix column.

    `field` overrides the name of that column.
    """
    if re.match(r'"(\{\d|\w+ -> )', first_line):
        raise UserError(
            "line 1: Mathematica's CSV export splits each matrix or record into several cells; "
            'use Export["list.m", list] instead'
        )
    if re.match(r'[^\[{("]*"[\[{]{2}\d', first_line):
        raise UserError(
            f"line 1: {first_line!r:.40} is a table row; expected a header that names a "
            "`matrix` column"
        )
    names = re.split(r"[\t,;|]", first_line.replace('"', ""))
    is_header = len(names) > 1 and all(
        re.fullmatch(r"\s*([A-Za-z][\w ]*)?\s*", name) for name in names
    )
    if is_header and any(names) and not first_line.startswith(("import ", "from ")):
        raise create_missing_field_error("line 1", filter(str.strip, names), field)


def _detect_delimiter(line: str, field: str | None) -> str | None:
    """Return the delimiter that splits `line` into a header with a matrix column, or None."""
    if re.match(r"\s*\w+\s*(:|=|->)", line):  # a field or a variable named `matrix`
        return None
    for delimiter in _DELIMITERS:
        names = [cell.strip().strip('"').strip() for cell in line.lstrip("#").split(delimiter)]
        if any(re.fullmatch(r"[\w .-]+", name) and is_matrix_key(name, field) for name in names):
            return delimiter
    return None


def read_delimited(lines: Iterable[str], header: Header, field: str | None) -> Iterator[Record]:
    """Yield a record for each of `lines` below `header`; `field` may name the matrix column."""
    lines = islice(lines, header.line_index, None)
    # The `table` and `markdown` output formats have no quoting. Their lines are converted to TSV.
    delimiter = "\t"
    quote_character = None
    if header.delimiter == _ALIGNED_DELIMITER:
        lines = (re.sub(" {2,}", "\t", line.strip()) for line in lines)
    elif header.delimiter == "|":
        lines = map(_convert_markdown_row, lines)
    else:
        lines = _strip_comments(lines, header.line_index)
        delimiter = header.delimiter
        quote_character = '"'
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_CHARACTERS))
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar=quote_character, skipinitialspace=True, strict=True
    )
    try:
        names = next(reader)
        while names and not names[-1].strip():
            names.pop()
        for cells in reader:
            location = f"line {header.line_index + reader.line_num}"
            if not "".join(cells).strip() or cells[: len(names)] == names:
                continue
            if len(cells) < len(names):
                raise UserError(
                    f"{location}: the row has {len(cells)} of the header's {len(names)} cells"
                )
            if any(cell.strip() for cell in cells[len(names) :]):
                raise UserError(
                    f"{location}: the row has {len(cells)} cells, but the header has "
                    f"{len(names)}; quote the matrix"
                )
            pairs = zip(names, map(unescape_csv_formula, cells), strict=False)
            record = create_record(location, pairs, field)
            yield record._replace(has_decimal_comma=True) if delimiter == ";" else record
    except csv.Error as error:
        reason = str(error)
        if "end of" in reason:
            reason = "a quote is never closed; the input may be truncated"
        raise UserError(f"line {header.line_index + reader.line_num}: {reason}") from error


def _strip_comments(lines: Iterable[str], line_offset: int) -> Iterator[str]:
    """Yield `lines`, with an empty line for each comment, so that the line numbers are kept.

    The first line is the header, whose index in the file is `line_offset`.
    """
    is_in_quotes = False
    for index, line in enumerate(lines):
        if index and not is_in_quotes and line.startswith("#"):
            if _BRACKETED_MATRIX.search(line):
                logger.warning(
                    f"line {line_offset + index + 1}: skipped a matrix, because the line starts "
                    "with #"
                )
            yield ""
        else:
            is_in_quotes ^= bool(line.count('"') % 2)
            yield line


def _convert_markdown_row(line: str) -> str:
    """Return the Markdown row `line` with tabs between its cells, or "" for a separator row."""
    if re.fullmatch(r"[\s|:-]*", line):
        return ""
    cells = re.findall(r"((?:\\.|[^|\\])*)(?:\||$)", line.strip().removeprefix("|"))
    return "\t".join(re.sub(r"\\([\\|<`*\[\]_])", r"\1", cell.strip().strip("`")) for cell in cells)


def unescape_csv_formula(cell: str) -> str:
    """Return `cell` without the apostrophe that our writer puts before a formula."""
    is_escaped = cell.startswith("'") and cell[1:].startswith(FORMULA_PREFIXES)
    return cell[1:] if is_escaped else cell.strip()
