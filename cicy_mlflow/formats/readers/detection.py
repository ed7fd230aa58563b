"""Detecting the format of a text from its beginning, and dispatching to that format's reader."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.delimited import (
    MAX_TITLE_LINES,
    check_unrecognized_header,
    find_header,
    read_delimited,
)
from cicy_mlflow.formats.readers.json_reader import (
    is_json_lines,
    read_json_document,
    read_json_lines,
)
from cicy_mlflow.formats.readers.key_value import KEY_LINE, read_key_value_blocks
from cicy_mlflow.formats.readers.latex import read_latex
from cicy_mlflow.formats.readers.nested_lists import read_nested_lists
from cicy_mlflow.formats.readers.plain_rows import read_plain_rows
from cicy_mlflow.formats.readers.records import (
    MAX_DOCUMENT_CHARACTERS,
    MAX_RECORD_CHARACTERS,
    MAX_VALUE_CHARACTERS,
    Record,
    create_missing_field_error,
    create_size_error,
)
from cicy_mlflow.formats.readers.text_buffer import TextBuffer

_COMMENTS = re.compile(r"\(\*.*?(?:\*\)|\Z)|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)
_JSON_OBJECT = re.compile(r'[\s\[]*\{\s*"(?:[^"\\]|\\.)*+"\s*:(?!>)')
_NESTED_LIST = re.compile(r"""[\[{(]\s*+(?:[\[{("']|(?:\w+\.)?array)|->|[Mm]atrix\(|\(\*""")
_CODE_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_JSON_MATRIX = re.compile(r"\[\[[\d,\[\] ]{1,4000}\]\]")


def read_text_records(
    file: TextIO, field: str | None, input_format: str | None
) -> Iterator[Record]:
    """Return the records in the text `file`, whose format is detected unless `input_format` is set.

    `field` overrides the name of the matrix field.
    """
    head = file.read(MAX_RECORD_CHARACTERS)
    if "\0" in head:
        raise UserError("the input contains null bytes; expected UTF-8 text, gzip, Parquet or .npy")
    head = _CODE_FENCE.sub("", head)
    first_lines = head.split("\n", MAX_TITLE_LINES + 1)
    match input_format or _detect_format(head, first_lines, field):
        case "jsonl":
            return read_json_lines(_iter_lines(head, file), field)
        case "json":
            return read_json_document(TextBuffer(head, file), field)
        case "table" | "csv" | "markdown":
            if header := find_header(first_lines, field):
                return read_delimited(_iter_lines(head, file), header, field)
            raise create_missing_field_error("line 1", re.split(r"[\t,;|]", first_lines[0]), field)
        case "blocks":
            return read_key_value_blocks(_iter_lines(head, file), field)
        case "latex":
            return read_latex(_read_document(head, file))
        case "lists" | "mathematica":
            return read_nested_lists(TextBuffer(head, file), field)
    return read_plain_rows(
        _iter_lines(head, file, 2 * MAX_RECORD_CHARACTERS), may_have_header=input_format is None
    )


def _detect_format(head: str, first_lines: list[str], field: str | None) -> str:
    content = _COMMENTS.sub("", head).lstrip()
    if _JSON_OBJECT.match(head):
        return "jsonl" if is_json_lines(head) else "json"
    if find_header(first_lines, field):
        return "table"
    if KEY_LINE.match(content):
        return "blocks"
    if r"\begin" in content or r"\documentclass" in content:
        return "latex"
    check_unrecognized_header(content.partition("\n")[0], field)
    return "lists" if _NESTED_LIST.search(content) or head.lstrip().startswith("(*") else "rows"


def read_cell(cell: str) -> Record:
    """Return the record of the single matrix in `cell`, the text of a table cell or a field."""
    if len(cell) > MAX_RECORD_CHARACTERS:
        raise create_size_error("the matrix text", MAX_RECORD_CHARACTERS)
    if _JSON_MATRIX.fullmatch(cell) and "[[[" not in cell:  # a fast path for the common case
        try:
            return Record("", json.loads(cell))
        except ValueError, RecursionError:
            pass
    if r"\begin" in cell:
        records = read_latex(cell)
    elif _NESTED_LIST.search(cell):
        records = read_nested_lists(TextBuffer(cell), None)
    else:
        records = read_plain_rows(cell.splitlines())
    try:
        first_records = list(islice(records, 2))
    except UserError as error:  # a line number within the cell would be mistaken for the file's
        raise UserError(re.sub(r"^line \d+(, up to[^:]*)?[:,] ", "", str(error))) from error
    if len(first_records) != 1:
        raise UserError(f"{cell!r:.60} is not one matrix")
    return first_records[0]


def _iter_lines(head: str, file: TextIO, max_length: int = MAX_VALUE_CHARACTERS) -> Iterator[str]:
    """Yield the lines of `head` and `file`. The default `max_length` allows long unused fields."""

    def read_line() -> str:
        return file.readline(max_length + 1)

    lines = chain(io.StringIO(head + read_line()), iter(read_line, ""))
    for line_number, line in enumerate(lines, 1):
        if len(line) > max_length:
            raise create_size_error(f"line {line_number}", max_length)
        yield line


def _read_document(head: str, file: TextIO) -> str:
    remainder = file.read(MAX_DOCUMENT_CHARACTERS - len(head))
    if file.read(1):
        raise create_size_error(
            "the LaTeX document", MAX_DOCUMENT_CHARACTERS, "other formats have no such limit"
        )
    return head + remainder
