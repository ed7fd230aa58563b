"""Checking a matrix against the ambient space that its record states.

The transpose of a configuration matrix is valid too, so only this check detects input that has a
row for each equation.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cicy_mlflow.errors import InvalidMatrixError
from cicy_mlflow.formats.readers.notation import TO_ASCII_DIGITS
from cicy_mlflow.formats.readers.records import Record, normalize_key
from cicy_mlflow.geometry.batch import MatrixBatch

_AMBIENT_KEY = re.compile(
    r"(ambient(spaces?)?|proj(ective)?(spaces?|(?=dim)))(dims?|dimensions?)?"
    r"|dims?(c?ps?|list|ambient)|c?ps?dims?"
)
# These keys may mean something else, such as the shape. They cause an error only if their value
# matches the transpose.
_AMBIGUOUS_KEYS = ("dims", "dimensions", "spaces", "ps", "n")
_SPACE_POWER = re.compile(r"P[\^_]?(\d{1,3})(?:\)?\^(\d{1,2}))?")
_TYPESETTING = re.compile(
    r"\\(?:math[a-z]+|left|right|times|[,;! ])|[\s{}$\\\u00d7x*,\[\]'\"]|[CI]"
)


@lru_cache(maxsize=256)
def find_ambient_fields(names: tuple[Any, ...]) -> list[int]:
    """Return the indices of those of `names` that may state the ambient space."""
    keys = [normalize_key(str(name)) for name in names]
    return [
        index
        for index, key in enumerate(keys)
        if _AMBIENT_KEY.fullmatch(key) or key in _AMBIGUOUS_KEYS
    ]


def check_ambient_fields(records: Sequence[Record], batch: MatrixBatch) -> None:
    """Raise InvalidMatrixError if one of `records` contradicts its matrix in `batch`."""
    ambient_spaces: list[str] = []
    for index, record in enumerate(records):
        names, values = record.fields
        for field_index in find_ambient_fields(tuple(map(str, names))):
            ambient_spaces = ambient_spaces or batch.format_ambient_spaces()
            value = values[field_index]
            if not isinstance(value, str) or value != ambient_spaces[index]:
                _check_value(str(names[field_index]), value, batch, index)


def check_ambient_column(name: str, values: Sequence[Any], batch: MatrixBatch) -> None:
    """Raise InvalidMatrixError if one of `values`, of the column `name`, contradicts `batch`."""
    ambient_spaces = batch.format_ambient_spaces()
    for index, (value, ambient_space) in enumerate(zip(values, ambient_spaces, strict=False)):
        if not isinstance(value, str) or value != ambient_space:
            _check_value(name, value, batch, index)


def _check_value(name: str, value: Any, batch: MatrixBatch, index: int) -> None:
    stated_dimensions = _parse_dimensions(
        str(value.tolist() if hasattr(value, "tolist") else value)
    )
    if not stated_dimensions:
        return
    matrix = batch.entries[index]
    row_dimensions = [total - 1 for total in matrix.sum(1).tolist() if total > 1]
    column_dimensions = [total - 1 for total in matrix.sum(0).tolist() if total > 1]
    is_ambiguous = normalize_key(name) in _AMBIGUOUS_KEYS
    is_total_dimension = stated_dimensions == [sum(row_dimensions)] and "P" not in str(value)
    is_unrelated = is_ambiguous and (
        len(stated_dimensions) == 1 or stated_dimensions == batch.shapes[index].tolist()
    )
    if sorted(stated_dimensions) == sorted(row_dimensions) or is_total_dimension or is_unrelated:
        return
    message = (
        f"{name} states {_format_spaces(stated_dimensions)}, "
        f"but the rows need {_format_spaces(row_dimensions)}"
    )
    if sorted(stated_dimensions) == sorted(column_dimensions):
        raise InvalidMatrixError(
            f"{message}. The matrix has a row for each equation; transpose every matrix, so that "
            "each row is a projective space",
            index,
        )
    if not is_ambiguous:
        raise InvalidMatrixError(f"{message}; correct the matrix, or rename that field", index)


@lru_cache(maxsize=4096)
def _parse_dimensions(text: str) -> list[int]:
    """Return the positive dimensions in `text`, or [] if it is not a product of spaces."""
    integer_text = re.sub(r"\.0*(?!\d)", "", text)
    if re.fullmatch(r"[\d\s,;x\[\]{}()]*", integer_text):
        return [number for number in map(int, re.findall(r"\d{1,9}", integer_text)) if number]
    text = re.sub(r"\)(?=[²-¹⁴-⁹])", ")^", text).translate(TO_ASCII_DIGITS).replace("ℙ", "P")
    text = re.sub(r"P+", "P", _TYPESETTING.sub("", text))
    if _SPACE_POWER.sub("", text).strip("()"):
        return []
    return [
        int(dimension)
        for dimension, power in _SPACE_POWER.findall(text)
        if int(dimension)
        for _ in range(int(power or 1))
    ]


def _format_spaces(dimensions: list[int]) -> str:
    return " x ".join(f"P{dimension}" for dimension in dimensions)
