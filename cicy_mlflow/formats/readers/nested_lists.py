"""Nested lists in Python, NumPy, Sage, Macaulay2 or Mathematica syntax. Nothing is evaluated."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.notation import validate_row
from cicy_mlflow.formats.readers.record_extraction import extract_records
from cicy_mlflow.formats.readers.records import (
    MAX_NESTING,
    Expression,
    Fields,
    Record,
    create_expression_error,
    create_nesting_error,
    is_matrix_key,
    parse_number,
)
from cicy_mlflow.formats.readers.statements import skip_inert_statement
from cicy_mlflow.formats.readers.text_buffer import TextBuffer
from cicy_mlflow.formats.readers.tokenizer import RecordTooLongError, Tokenizer

_CLOSING_BRACKETS = {"[": "]", "{": "}", "(": ")", "|": "|>"}
_TO_SQUARE_BRACKETS = str.maketrans("{}", "[]")
_MIN_SKIPPED_TOKENS = 1000
_VALUE_TERMINATORS = ("comma", "close", "arrow", "end")


def read_nested_lists(buffer: TextBuffer, field: str | None) -> Iterator[Record]:
    """Return the records in the nested lists of `buffer`; `field` may name the matrix field."""
    return _Parser(Tokenizer(buffer), field).iter_records()


class _Parser:
    """A recursive-descent parser that turns `key -> value` and `key: value` into tuples."""

    def __init__(self, tokenizer: Tokenizer, field: str | None) -> None:
        self._tokenizer = tokenizer
        self._field = field

    def iter_records(self) -> Iterator[Record]:
        """Yield the records of each top-level value, skipping inert statements."""
        tokenizer = self._tokenizer
        is_assigned = False
        while tokenizer.kind != "end":
            tokenizer.reset_token_limit()
            location = tokenizer.get_location()
            first_character = tokenizer.token[0]
            if tokenizer.kind in ("statement", "comma"):
                is_assigned = tokenizer.consume_token().endswith("=")
                continue
            is_skipped = skip_inert_statement(tokenizer, is_assigned)
            is_assigned = False
            if is_skipped:
                continue
            if tokenizer.kind == "open":  # the items of a top-level list are parsed lazily
                yield from extract_records(self._iter_items(0), location, self._field)
            elif isinstance(value := self._parse_term(0), list):
                yield from extract_records(value, location, self._field)
            elif isinstance(value, Expression):
                raise create_expression_error(location, value.prefix)
            elif tokenizer.kind in ("integer_list", "open") and not tokenizer.whitespace:
                raise create_expression_error(location, str(value))
            else:
                raise UserError(f"{location}: expected a matrix, but found {value!r:.40}")
            is_separated = "\n" in tokenizer.whitespace or (
                tokenizer.whitespace and first_character == tokenizer.token[:1] == "["
            )
            if tokenizer.kind == "close":
                raise self._create_unexpected_token_error()
            if tokenizer.kind not in ("end", "comma", "statement") and not is_separated:
                operator = tokenizer.consume_token()
                if operator == "//":
                    operator = f"// {tokenizer.token}"
                raise create_expression_error(location, operator)

    def _iter_items(self, depth: int) -> Iterator[Any]:
        """Yield the items between the current opening bracket and its closing bracket."""
        tokenizer = self._tokenizer
        location = tokenizer.get_location()
        opening_bracket = tokenizer.consume_token()
        has_commas = has_spaces = has_matrix = False
        overflow_error = None
        while tokenizer.kind != "close":
            if depth == 0:
                tokenizer.reset_token_limit()
            # NumPy prints no commas. In any other syntax, adjacent values are a product or a call.
            is_space_delimited = opening_bracket == "[" and not has_commas
            item = self._parse_value(depth + 1, is_space_delimited)
            if tokenizer.kind == "arrow":
                tokenizer.consume_token()
                is_matrix = is_matrix_key(item, self._field)
                has_matrix |= is_matrix
                value = (
                    self._parse_value(depth + 1)
                    if is_matrix
                    else self._parse_non_matrix_value(depth + 1)
                )
                if isinstance(value, RecordTooLongError):
                    overflow_error = value
                    value = Expression("a long value")
                item = (item, value)
            if tokenizer.kind == "comma":
                tokenizer.consume_token()
                has_commas = True
            elif tokenizer.kind not in ("close", "end"):
                has_spaces = True
            if has_spaces and (has_commas or opening_bracket != "["):
                raise UserError(
                    f"{tokenizer.get_location()}: a comma is missing in the list that opens on "
                    f"{location}"
                )
            yield item
        if overflow_error and not has_matrix:  # the skipped value may have held the records
            raise overflow_error
        expected_bracket = _CLOSING_BRACKETS[opening_bracket[-1]]
        if tokenizer.token != expected_bracket:
            raise UserError(
                f"{tokenizer.get_location()}: {tokenizer.token} closes the {opening_bracket} of "
                f"{location}; expected {expected_bracket}"
            )
        tokenizer.consume_token()

    def _parse_non_matrix_value(self, depth: int) -> Any:
        """Return the value of a field other than the matrix, or the error if it is too long."""
        tokenizer = self._tokenizer
        bracket_depth = tokenizer.bracket_depth
        remaining_token_count = tokenizer.remaining_token_count
        try:
            return self._parse_value(depth)
        except RecordTooLongError as error:
            # The earlier fields, not this value, have used up the limit.
            if remaining_token_count < _MIN_SKIPPED_TOKENS:
                raise
            tokenizer.skip_value(bracket_depth)
            tokenizer.remaining_token_count = remaining_token_count
            return error

    def _parse_value(self, depth: int, is_space_delimited: bool = False) -> Any:
        """Return the next value if it is a single term, and otherwise an Expression."""
        tokenizer = self._tokenizer
        first_token = tokenizer.token
        value = self._parse_term(depth)
        if tokenizer.kind in _VALUE_TERMINATORS or (is_space_delimited and tokenizer.whitespace):
            return value
        next_token = tokenizer.token[: 1 if tokenizer.kind == "integer_list" else 20]
        prefix = first_token[:20] + tokenizer.whitespace[:1] + next_token
        while tokenizer.kind not in _VALUE_TERMINATORS:
            # A misplaced quote could turn entire records into one string.
            if tokenizer.kind == "string" or prefix[0] in "\"'":
                raise UserError(
                    f"{tokenizer.get_location()}: a quote or a comma is missing near {prefix!r}"
                )
            self._parse_term(depth)
        return Expression(prefix)

    def _parse_term(self, depth: int) -> Any:
        tokenizer = self._tokenizer
        if depth > MAX_NESTING:
            raise create_nesting_error(tokenizer.get_location())
        match tokenizer.kind:
            case "integer_list":
                return json.loads(tokenizer.consume_token().translate(_TO_SQUARE_BRACKETS))
            case "open":
                items = list(self._iter_items(depth))
                return Fields(items) if items and type(items[0]) is tuple else items
            case "wrapper" if tokenizer.token == "matrix":  # Macaulay2's matrix{{...}}
                tokenizer.consume_token()
                return self._parse_term(depth + 1)
            case "wrapper":
                location = tokenizer.get_location()
                call = tokenizer.token
                return _unwrap_call(location, call, list(self._iter_items(depth + 1)))
            case "atom" | "other" | "statement":
                return parse_number(tokenizer.consume_token())
            case "string":
                return _unquote_string(tokenizer.consume_token())
        raise self._create_unexpected_token_error()

    def _create_unexpected_token_error(self) -> UserError:
        location = self._tokenizer.get_location()
        if self._tokenizer.kind == "end":
            return UserError(f"{location}: a bracket is never closed; the input may be truncated")
        return UserError(f"{location}: unexpected {self._tokenizer.token!r:.40}; expected a value")


def _unwrap_call(location: str, call: str, arguments: list[Any]) -> Any:
    """Return the value that a wrapper such as `np.array(` holds, or else an Expression.

    Sage's `matrix` may take a ring and a shape before the entries.
    """
    match call.rpartition(".")[2].lower(), arguments:
        case "cicy(", [[*rows]] if all(isinstance(row, list) and row for row in rows):
            return [validate_row(location, row[0], row[1:]) for row in rows]
        case _, [value]:
            return value
        case "matrix(", ["ZZ" | "QQ", *remaining_arguments]:
            return _unwrap_call(location, call, remaining_arguments)
        case "matrix(", [int(row_count), *column_counts, [*entries]] if row_count > 0 and entries:
            rows = entries
            row_length = len(entries) // row_count
            if not isinstance(entries[0], list) and row_length:
                offsets = range(0, len(entries), row_length)
                rows = [entries[offset : offset + row_length] for offset in offsets]
            has_stated_rows = len(rows) == row_count and isinstance(rows[0], list)
            if has_stated_rows and column_counts in ([], [len(rows[0])]):
                return rows
            raise UserError(
                f"{location}: the entries of matrix() do not fill its stated shape "
                f"{[row_count, *column_counts]!r:.40}"
            )
    return Expression(f"{call}...)")


def _unquote_string(literal: str) -> str:
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), literal[1:-1])
