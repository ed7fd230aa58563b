"""Plain rows of numbers. A blank line ends a matrix, and `1 1; 4 1` is a matrix on one line."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.notation import (
    PROJECTIVE_SPACE,
    TO_ASCII_DIGITS,
    parse_suffixes,
    validate_row,
)
from cicy_mlflow.formats.readers.records import Record, create_expression_error, parse_number
from cicy_mlflow.geometry.validation import MAX_PADDED_SIDE

type _Block = list[tuple[int, str]]  # the line number and the text of each row of one matrix

_ROW_BOUNDARY = re.compile(r"\]\s*,?\s*\[|\}\s*,\s*\{|\)\s*,\s*\(")
_SUFFIX = re.compile(r"(?<=[\])])\s*[\^_/'.*]")
_BRACKET = re.compile(r"[\[\]{}()]")
_MATH_MODE = re.compile(r"\$|\\left|\\right|\\[,;: ]|~")


def read_plain_rows(lines: Iterable[str], may_have_header: bool = False) -> Iterator[Record]:
    """Yield a record for each matrix in `lines`.

    If `may_have_header` is set, the first line of a matrix may be the header that pandas writes.
    """
    block: _Block = []
    for line_number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("#", "%")):
            continue
        line = re.sub(r"^\s*[A-Za-z_]\w*\s*=", "", _MATH_MODE.sub(" ", line.partition("#")[0]))
        line = line.strip().rstrip(",; \t")
        row_texts = _split_rows(line, f"line {line_number}")
        is_complete_matrix = len(row_texts) > 1
        if block and (is_complete_matrix or not line):
            location_suffix = "" if line else ", up to the next blank line"
            yield _parse_block(block, location_suffix, may_have_header)
            block = []
        if is_complete_matrix:
            yield _parse_block([(line_number, row_text) for row_text in row_texts])
        elif line:
            block.append((line_number, line))
        if len(block) > MAX_PADDED_SIDE:
            raise UserError(
                f"line {block[0][0]}: the matrix is longer than the limit of {MAX_PADDED_SIDE} "
                "rows; put a blank line between matrices"
            )
    if block:
        yield _parse_block(block, may_have_header=may_have_header)


def _split_rows(line: str, location: str) -> list[str]:
    """Return the rows in `line`. A semicolon ends a row if another delimiter separates entries."""
    if re.fullmatch(r"([0-9]+,0+;)+[0-9]+,0+", line):
        raise UserError(
            f"{location}: the commas in {line!r:.40} may be decimal marks; expected integers"
        )
    segments = _ROW_BOUNDARY.sub(lambda match: f"{match[0][0]};{match[0][-1]}", line).split(";")
    has_single_entries = all(len(_split_entries(segment)) <= 1 for segment in segments)
    return [line] if has_single_entries and not _BRACKET.match(line) else segments


def _split_entries(text: str) -> list[str]:
    return re.split(r" *[,;\t] *|\s+", text.replace('"', "").strip(" "))


def _parse_block(block: _Block, location_suffix: str = "", may_have_header: bool = False) -> Record:
    record = Record(f"line {block[0][0]}{location_suffix}", None)
    last_line_number, last_line = block[-1]
    if suffix := _SUFFIX.search(last_line):
        record, end = parse_suffixes(record, last_line, suffix.start())
        if remainder := last_line[end:].strip(" ."):
            raise create_expression_error(record.location, remainder)
        block = [*block[:-1], (last_line_number, last_line[: suffix.start()])]
    text = " ".join([line for _, line in block])
    if any(text.count(opening) != text.count(closing) for opening, closing in ("[]", "{}", "()")):
        raise UserError(
            f"{record.location}: the brackets in {text!r:.40} do not match; "
            "the input may be truncated"
        )
    if len(block) == 1 and re.fullmatch(r"[0-9]+(\s*;\s*[0-9]+)+", text):
        raise UserError(
            f"{record.location}: {text!r:.40} may be one row or one column; "
            "write a row with spaces, or a column on separate lines"
        )
    rows = [_parse_row(line, f"line {line_number}") for line_number, line in block]
    rows = [row for row in rows if row != [""]]
    if may_have_header and not _BRACKET.search(text):
        rows = _remove_pandas_labels(rows, record.location)
    return record._replace(entries=rows)


def _remove_pandas_labels(rows: list[list[Any]], location: str) -> list[list[Any]]:
    """Return `rows` without the header 0, 1, ... and the index 0, 1, ... that pandas writes.

    Raises UserError for such a header without the index, if the other rows are a matrix too.
    """
    if len(rows) < 2 or len(rows[0]) < 2:
        return rows
    header, *body = rows
    if header == ["", *range(len(header) - 1)] and [row[0] for row in body] == [*range(len(body))]:
        return [row[1:] for row in body]
    entries = [entry for row in body for entry in row if not isinstance(entry, str)]
    dimension_without_header = sum(entries) - len(body) - len(header)
    if header == [*range(len(header))] and dimension_without_header in (3, 4):
        raise UserError(
            f"{location}: the first line, {header!r:.40}, is ambiguous between a row and the "
            "header that pandas writes; save the matrix with header=False, or pass "
            "--input-format rows if the line is a row"
        )
    return rows


def _parse_row(line: str, location: str) -> list[Any]:
    """Return the degrees in `line`, checked against any leading `P4` or `4 |`."""
    line = line.lstrip("[( ")
    if space := PROJECTIVE_SPACE.match(line[:12].translate(TO_ASCII_DIGITS) + line[12:]):
        degrees = _parse_numbers(line[space.end() :].lstrip("|,;: \t"), location)
        return validate_row(location, int(space["dimension"]), degrees)
    dimension_text, bar, degrees_text = line.partition("|")
    if not bar:
        return _parse_numbers(line, location)
    dimensions = _parse_numbers(dimension_text, location)
    if len(dimensions) > 1:
        raise UserError(
            f"{location}: expected only the dimension of a projective space before the bar, "
            f"but found {dimension_text!r:.40}"
        )
    return validate_row(location, dimensions[0], _parse_numbers(degrees_text.lstrip("|"), location))


def _parse_numbers(text: str, location: str) -> list[Any]:
    content = text.lstrip("[{( ").rstrip("]}) ")
    if _BRACKET.search(content):
        raise create_expression_error(location, text)
    return list(map(parse_number, _split_entries(content)))
