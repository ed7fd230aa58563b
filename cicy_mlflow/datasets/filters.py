"""Filters: comparisons of columns with constants. They are parsed, and never run as code."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.datasets.columns import Column
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import BOOLEAN_BY_TEXT, parse_number

FILTER_SYNTAX = "comparisons of a column with a constant, such as 'num_cp <= 6 and h11 > 2'"

_FUNCTION_BY_OPERATOR = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_OPERATOR_BY_ALIAS = {"=": "==", "≤": "<=", "≥": ">=", "≠": "!="}
_MIRRORED_OPERATORS = str.maketrans("<>", "><")
_OPERAND = r"[\w.+*/-][\w.+*/'-]*"
_TOKEN = re.compile(rf"""\s*(?:([<>=!]=|[<>=≤≥≠])|({_OPERAND}|"[^"]*"|'[^']*'|`[^`]*`))""")
_MAX_LENGTH = 1000


class Comparison(NamedTuple):
    """The condition `column` `operator` `constant`, whose constant is still text."""

    column: str
    operator: str
    constant: str

    def __str__(self) -> str:
        return f"{_quote_operand(self.column)} {self.operator} {_quote_operand(self.constant)}"


def parse_filter(text: str) -> list[Comparison]:
    """Return the comparisons that `text` joins by `and`. It may chain them, as in 2 < h11 < 9."""
    error = UserError(f"a filter must be {FILTER_SYNTAX}, not {text!r:.80}")
    if len(text) > _MAX_LENGTH or _TOKEN.sub("", text).strip():
        raise error
    clauses: list[list[tuple[str, str]]] = [[]]
    for token in _TOKEN.findall(text):
        if token[1].lower() == "and":
            clauses.append([])
        else:
            clauses[-1].append(token)
    comparisons = []
    for clause in clauses if text.strip() else ():
        operands = [operand for _, operand in clause[::2]]
        operators = [_OPERATOR_BY_ALIAS.get(symbol, symbol) for symbol, _ in clause[1::2]]
        if len(clause) not in (3, 5) or not all(operands + operators):
            raise error
        for left, symbol, right in zip(operands, operators, operands[1:], strict=False):
            if not isinstance(parse_number(left), str):
                left, symbol, right = right, symbol.translate(_MIRRORED_OPERATORS), left
            if not isinstance(parse_number(left), str):
                raise error
            comparisons.append(Comparison(_unquote_operand(left), symbol, _unquote_operand(right)))
    return comparisons


def normalize_filter(text: str) -> str:
    """Return the filter `text` in its standard spelling."""
    return " and ".join(map(str, parse_filter(text)))


def compute_filter_mask(text: str, get_column: Callable[[str], Column]) -> np.ndarray:
    """Return which samples pass the filter `text`, whose columns come from `get_column`.

    A blank value passes no comparison.
    """
    masks = []
    for comparison in parse_filter(text):
        column = get_column(comparison.column)
        compare = _FUNCTION_BY_OPERATOR[comparison.operator]
        masks.append(
            column.is_present & compare(column.values, _parse_constant(comparison, column))
        )
    return np.all(masks, axis=0)


def _parse_constant(comparison: Comparison, column: Column) -> Any:
    name, symbol, text = comparison
    if not column.categories and column.values.dtype.kind in "biuf":
        if isinstance(constant := BOOLEAN_BY_TEXT.get(text.lower(), parse_number(text)), str):
            raise UserError(
                f"in the filter {comparison}, expected a number, yes or no after {symbol}"
            )
        return constant
    if symbol not in ("==", "!="):
        raise UserError(f"in the filter {comparison}, {name} holds text; expected == or !=")
    if not column.categories:
        return text
    lowercase_categories = [category.lower() for category in column.categories]
    if text.lower() not in lowercase_categories:
        raise UserError(
            f"in the filter {comparison}, expected one of {', '.join(column.categories):.200}"
        )
    return lowercase_categories.index(text.lower())


def _unquote_operand(operand: str) -> str:
    return operand[1:-1] if operand[0] in "\"'`" else operand


def _quote_operand(operand: str) -> str:
    if re.fullmatch(_OPERAND, operand) and operand.lower() != "and":
        return operand
    quote = next((quote for quote in "\"'" if quote not in operand), "`")
    return f"{quote}{operand}{quote}"
