"""Streaming readers of JSON documents and JSON Lines that hold objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.record_extraction import extract_records
from cicy_mlflow.formats.readers.records import (
    MAX_RECORD_CHARACTERS,
    MAX_VALUE_CHARACTERS,
    Fields,
    Record,
    create_nesting_error,
    create_size_error,
)
from cicy_mlflow.formats.readers.text_buffer import TextBuffer

_DECODER = json.JSONDecoder(object_pairs_hook=Fields)
_WHITESPACE = re.compile(r"\s*")


def is_json_lines(head: str) -> bool:
    """Return whether the first line of `head` is a complete JSON value that ends in a newline."""
    line, newline, _ = head.lstrip().partition("\n")
    try:
        _DECODER.decode(line)
    except ValueError, RecursionError:
        return False
    return bool(newline)


def read_json_lines(lines: Iterable[str], field: str | None) -> Iterator[Record]:
    """Yield the records in `lines`, each a JSON value; `field` may name the matrix field."""
    for line_number, line in enumerate(lines, 1):
        if line := line.strip():
            location = f"line {line_number}"
            try:
                value = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                raise _translate_decode_error(error, location) from error
            if not isinstance(value, list):
                raise UserError(f"{location}: expected a matrix, but found {value!r:.40}")
            yield from extract_records(value, location, field)


def read_json_document(buffer: TextBuffer, field: str | None) -> Iterator[Record]:
    """Yield the records of each JSON document in `buffer`; `field` may name the matrix field."""
    while _peek_character(buffer):
        yield from extract_records(_iter_outermost_items(buffer), buffer.get_location(), field)


def _iter_outermost_items(buffer: TextBuffer) -> Iterator[Any]:
    """Yield the items of the next list, or the (key, value) pairs of the next object."""
    closing_bracket = {"[": "]", "{": "}"}[_consume_delimiter(buffer, "[{")]
    while True:
        item = _decode_value(buffer)
        if closing_bracket == "}":
            _consume_delimiter(buffer, ":")
            item = (item, _decode_value(buffer))
        yield item
        if _consume_delimiter(buffer, "," + closing_bracket) == closing_bracket:
            return


def _peek_character(buffer: TextBuffer) -> str:
    """Skip whitespace, and return the next character, or "" at the end of the text."""
    while True:
        buffer.fill_buffer()
        buffer.offset = _WHITESPACE.match(buffer.text, buffer.offset).end()  # type: ignore[union-attr]
        if buffer.offset < len(buffer.text) or buffer.is_exhausted:
            return buffer.text[buffer.offset : buffer.offset + 1]


def _consume_delimiter(buffer: TextBuffer, expected_delimiters: str) -> str:
    character = _peek_character(buffer)
    if not character or character not in expected_delimiters:
        reason = f"has {character!r}" if character else "is truncated"
        expected = " or ".join(map(repr, expected_delimiters))
        raise UserError(f"{buffer.get_location()}: the JSON {reason}; expected {expected}")
    buffer.offset += 1
    return character


def _decode_value(buffer: TextBuffer, lookahead: int = MAX_RECORD_CHARACTERS) -> Any:
    """Return the next JSON value, retrying with a larger `lookahead` if it is incomplete."""
    _peek_character(buffer)
    buffer.fill_buffer(lookahead)
    try:
        value, buffer.offset = _DECODER.raw_decode(buffer.text, buffer.offset)
    except json.JSONDecodeError as error:
        if buffer.is_exhausted or not _is_truncation_error(error):
            buffer.offset = error.pos
            raise _translate_decode_error(error, buffer.get_location()) from error
        if lookahead >= MAX_VALUE_CHARACTERS:
            subject = f"{buffer.get_location()}: one value of the outermost object or list"
            raise create_size_error(
                subject, MAX_VALUE_CHARACTERS, "write one record on each line"
            ) from error
        return _decode_value(buffer, min(8 * lookahead, MAX_VALUE_CHARACTERS))
    except (ValueError, RecursionError) as error:
        raise _translate_decode_error(error, buffer.get_location()) from error
    return value


def _is_truncation_error(error: json.JSONDecodeError) -> bool:
    remainder = error.doc[error.pos :].strip()
    is_partial_token = bool(re.fullmatch(r"[\w.+-]{0,9}", remainder))
    return is_partial_token or error.msg.startswith("Unterminated")


def _translate_decode_error(error: Exception, location: str) -> UserError:
    if isinstance(error, RecursionError):
        return create_nesting_error(location)
    if not isinstance(error, json.JSONDecodeError):
        return UserError(f"{location}: the JSON holds an integer with too many digits")
    if _is_truncation_error(error):
        return UserError(
            f"{location}: the JSON is truncated, or a bracket or quote is never closed"
        )
    excerpt = error.doc[error.pos : error.pos + 20]
    return UserError(f"{location}: the text at {excerpt!r} is not valid JSON ({error.msg})")
