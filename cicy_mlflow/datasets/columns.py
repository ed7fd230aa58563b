"""The columns of a user's file: finding one by name, and parsing its values as labels."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import Record, is_missing, normalize_key

MAX_CATEGORY_COUNT = 200

# Signs distinguish quantities, as in h11+ and h11-. A hyphen between two words does not.
_NAME_BY_SIGN = {"+": "plus", "-": "minus", "\N{MINUS SIGN}": "minus", "'": "prime", "*": "star"}
_SIGN_PATTERN = re.compile(r"[+\N{MINUS SIGN}*]|(?<![^\W_])-(?!\s+\w)|[-'](?![^\W_]|\s+\w)")
_THOUSANDS_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_AMBIGUOUS_COMMA_PATTERN = re.compile(r"[+-]?[\d.]+,[\d.,]+")
_SEPARATING_COMMA = re.compile(r",(?![^{(\[]*[})\]])")  # not the one in h^{1,1}
_MAX_ABS_LABEL = 1e30  # models output float32
_MAX_ABS_INTEGER = 2**24
# Beside yes and no, a rarer word is taken for a typing error and not for a third category.
_MIN_CATEGORY_FRACTION = 0.1


class Column(NamedTuple):
    """A value for each sample: a boolean, an integer, a float, or an index into `categories`.

    A sample whose cell is blank has the value zero, and is false in `is_present`.
    """

    values: np.ndarray
    is_present: np.ndarray
    categories: tuple[str, ...] = ()


def format_column_name(name: str) -> str:
    """Return the form of the column `name` in the names of metrics, files and models."""
    expanded = _SIGN_PATTERN.sub(lambda sign: f" {_NAME_BY_SIGN[sign[0]]} ", name.lower())
    return re.sub(r"_? [ _]*", "_", re.sub(r"\W", " ", expanded)).strip("_")


def split_column_names(text: str, field_names: tuple[Any, ...] = ()) -> list[str]:
    """Return the names that `text` joins by commas, unless it is itself one of `field_names`."""
    if text.lower() in (str(name).strip().lower() for name in field_names):
        return [text]
    return [name.strip() for name in _SEPARATING_COMMA.split(text)]


@lru_cache(maxsize=256)
def find_column(field_names: tuple[str, ...], name: str) -> int | None:
    """Return the index in `field_names` of the closest match for `name`, or None if there is none.

    Raises a UserError if several match equally well.
    """
    for normalize in (str, str.lower, format_column_name, normalize_key):
        key = normalize(name)
        indices = [i for i, field in enumerate(field_names) if normalize(field.strip()) == key]
        if len(indices) > 1:
            matches = " and ".join(repr(field_names[index]) for index in indices)
            raise UserError(
                f"the name {name} is ambiguous between the columns {matches}; "
                "use the exact name of one, or rename one"
            )
        if indices:
            return indices[0]
    return None


class _Cell(NamedTuple):
    """A distinct `text` of a column, its parsed `value`, and the first record that has it."""

    text: str
    value: bool | int | float | str
    record_description: str


class ColumnReader:
    """Collects the column `name` from the records of one file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._texts: list[str] = []
        self._cell_by_text: dict[str, _Cell] = {}
        self._has_decimal_comma = False
        self._missing_column_error = ""
        self._is_found = False

    def add_record(self, record: Record) -> None:
        """Append the value in `record`, which is blank if the record lacks the field."""
        names, values = record.fields
        index = find_column(tuple(map(str, names)), self._name)
        if index is None and not self._missing_column_error:
            column_names = ", ".join(map(str, names)) or "a matrix"
            self._missing_column_error = (
                f"{record.description} has no column {self._name!r}, only {column_names:.200}"
            )
        self._is_found |= index is not None
        value = None if index is None else values[index]
        is_blank = value is None or (is_missing(value) and str(value).lower() not in ("none", "-"))
        text = "" if is_blank else str(value).strip()
        self._texts.append(text)
        if text and text not in self._cell_by_text:
            self._cell_by_text[text] = _Cell(text, record.parse_label(value), record.description)
            self._has_decimal_comma |= record.has_decimal_comma

    def has_texts(self, texts: Iterable[str]) -> bool:
        """Return whether each value that is not blank equals its entry of `texts`."""
        return all(own in ("", other) for own, other in zip(self._texts, texts, strict=True))

    def create_column(self) -> Column:
        """Return the collected values, as the narrowest type that holds them all."""
        if not self._is_found:
            raise UserError(self._missing_column_error)
        cells = [cell for cell in self._cell_by_text.values() if not is_missing(cell.text)]
        if not cells:
            raise UserError(f"the column {self._name} is blank in every record")
        if self._has_categories(cells):
            return self._create_categorical_column()
        self._check_numbers(cells)
        values, is_present = self._look_up_values({cell.text: cell.value for cell in cells})
        if np.isin(values, [0, 1]).all():
            return Column(values.astype(bool), is_present)
        is_integer = (values % 1 == 0).all() and np.abs(values).max() < _MAX_ABS_INTEGER
        return Column(values.astype(np.int64) if is_integer else values, is_present)

    def _has_categories(self, cells: list[_Cell]) -> bool:
        """Return whether the column holds names, and not numbers with a few mistyped ones."""
        words = [
            cell.text
            for cell in cells
            if isinstance(cell.value, str) and not _AMBIGUOUS_COMMA_PATTERN.fullmatch(cell.text)
        ]
        boolean_count = sum(isinstance(cell.value, bool) for cell in cells)
        number_count = len(cells) - len(words) - boolean_count
        counts = Counter(filter(None, self._texts))
        if sum(counts[word] for word in words) >= _MIN_CATEGORY_FRACTION * counts.total():
            return len(words) >= number_count
        return not boolean_count and len(words) > number_count

    def _create_categorical_column(self) -> Column:
        """Here `none` is a category, as for a symmetry group, and so is `-` beside `+`."""
        blank_texts = set() if "+" in self._cell_by_text else {"-"}
        categories = sorted(self._cell_by_text.keys() - blank_texts)
        if len(categories) > MAX_CATEGORY_COUNT:
            raise UserError(
                f"the column {self._name} holds {len(categories)} different texts, such as "
                f"{categories[0]!r:.40}; expected numbers, or at most {MAX_CATEGORY_COUNT} "
                "categories"
            )
        spelling_by_key: dict[str, str] = {}
        for category in categories:
            if (other := spelling_by_key.setdefault(category.lower(), category)) != category:
                raise UserError(
                    f"{self._describe_cell(self._cell_by_text[category])}, and elsewhere "
                    f"{other!r:.40}; use one spelling if they are one category, or else rename one"
                )
        codes, is_present = self._look_up_values({name: i for i, name in enumerate(categories)})
        return Column(codes.astype(np.int64), is_present, tuple(categories))

    def _look_up_values(self, value_by_text: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        values = np.array([value_by_text.get(text, np.nan) for text in self._texts], float)
        return np.nan_to_num(values), ~np.isnan(values)

    def _check_numbers(self, cells: list[_Cell]) -> None:
        for cell in cells:
            if isinstance(cell.value, str) or not abs(cell.value) < _MAX_ABS_LABEL:
                has_comma = _AMBIGUOUS_COMMA_PATTERN.fullmatch(cell.text)
                reason = ", whose comma may be a decimal mark or a thousands separator"
                raise UserError(
                    f"{self._describe_cell(cell)}{reason if has_comma else ''}; expected yes, "
                    "no, a blank, or a number such as 1234.5, as most of the column is not text"
                )
        # Between semicolons, 1.234 is accepted only if another value has a decimal point.
        with_point = [cell for cell in cells if "." in cell.text and "," not in cell.text]
        is_ambiguous = all(_THOUSANDS_PATTERN.fullmatch(cell.text) for cell in with_point)
        if self._has_decimal_comma and with_point and is_ambiguous:
            raise UserError(
                f"{self._describe_cell(with_point[0])}, whose point may be a decimal mark or a "
                "thousands separator; write 1234 or 1,234 in place of 1.234"
            )

    def _describe_cell(self, cell: _Cell) -> str:
        return f"{cell.record_description}: the label {self._name} is {cell.text!r:.40}"
