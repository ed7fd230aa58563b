"""The notation around a matrix: projective spaces, Hodge numbers and a quotient group."""

import re
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import Record, create_expression_error

PROJECTIVE_SPACE_PATTERN = (
    r"(?:[CI]\}?\\?(?:math[a-z]+\s*\{?)?)?[P\u2119]P?[\s}]*"
    r"(?:_(?:\w|\{\w+\})\s*(?=\^))?[\^_]?[\s{]*"
    r"(?P<dimension>[0-9]{1,3})\}?(?:_(?:\w|\{[^{}]*\}))?"
)
PROJECTIVE_SPACE = re.compile(r"(?:\\[a-z]+\s*|[\s{\\])*+" + PROJECTIVE_SPACE_PATTERN)
TO_ASCII_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", "0123456789" * 2)
BRACE_GROUP_PATTERN = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
SPACING_PATTERN = r"\s|~|\\[,;:! ]"

_SUBSCRIPT_OR_SUPERSCRIPT = re.compile(
    rf"(?:{SPACING_PATTERN}|\}})*+([\^_])\s*({BRACE_GROUP_PATTERN}|\\[a-zA-Z]+|-?\w+)"
)
_FACTOR = rf"(?:\\(?:math[a-z]+|rm|I?Z+)\s*)?(?:{BRACE_GROUP_PATTERN}|\([^()]*\)|\\[a-zA-Z]+|\w)"
_QUOTIENT = re.compile(
    rf"(?:{SPACING_PATTERN}|\}}|\\[bB]igg?)*+/\s*"
    rf"({_FACTOR}(?:\s*(?:[\^_]|\\r?times|\u00d7|x)\s*{_FACTOR}|\w)*)"
)
_HODGE_NAMES_BY_COUNT = {2: ("h11", "h21"), 4: ("h11", "h21", "h31", "h22")}


def validate_row(location: str, dimension: Any, degrees: list[Any]) -> list[Any]:
    """Return `degrees`, or raise UserError at `location` if their sum is not `dimension` + 1."""
    if all(isinstance(value, int | float) for value in degrees) and sum(degrees) - 1 != dimension:
        raise UserError(
            f"{location}: the stated dimension, P{dimension}, contradicts its row, whose degrees "
            f"sum to {sum(degrees)} and so need P{sum(degrees) - 1}"
        )
    return degrees


def parse_suffixes(record: Record, text: str, offset: int) -> tuple[Record, int]:
    """Parse the suffixes ^{h11,h21}, _{euler} and /G that start at `offset` in `text`.

    Return `record` with those labels and that quotient, and the offset after the last suffix.
    """
    labels: dict[str, int] = {}
    quotient = ""
    while True:
        if match := _SUBSCRIPT_OR_SUPERSCRIPT.match(text, offset):
            operator, argument = match.groups()
            content = re.sub(rf"{SPACING_PATTERN}|[{{}}()]", " ", argument)
            values = re.sub(r"^.*=", "", content).replace("\N{MINUS SIGN}", "-").split(",")
            is_numeric = all(re.fullmatch(r"\s*-?\d{1,9}\s*", value) for value in values)
            if operator == "^" and not (is_numeric and len(values) in _HODGE_NAMES_BY_COUNT):
                raise create_expression_error(record.location, "^" + argument)
            if is_numeric:
                names = _HODGE_NAMES_BY_COUNT.get(len(values), ("euler",))
                labels |= dict(zip(names, map(int, values), strict=False))
        elif match := _QUOTIENT.match(text, offset):
            quotient = match[1]
        else:
            return record._replace(labels=labels, quotient=quotient), offset
        offset = match.end()
