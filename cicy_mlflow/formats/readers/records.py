"""The record type that every reader yields, the recognized field names, and the size limits."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from cicy_mlflow.errors import BlankFieldError, UserError

MAX_DOCUMENT_CHARACTERS = 256 * 2**20
MAX_VALUE_CHARACTERS = 32 * 2**20
MAX_RECORD_CHARACTERS = 2**18
MAX_NESTING = 16

_MATRIX_KEYS = ("matrix", "conf", "configuration", "config", "configurationmatrix")
_ID_KEYS = ("id", "num", "number", "name")
# Fallbacks for the id, in order: a name such as cicy_id, then the names of a pandas index.
_FALLBACK_ID_PATTERNS = (
    re.compile(r"(?i:cicy|oxford|label|no|.*[\W_](id|num|number|no|name))|.*[a-z](ID|Id|Num)"),
    re.compile(r"(?i)|#|index|Unnamed: 0|__index_level_0__"),
)
_LABEL_NAME_BY_KEY = {name: name for name in ("h11", "h21", "h31", "h22", "euler")} | {
    "h12": "h21",
    "h13": "h31",
    "eta": "euler",
    "chi": "euler",
    "favourable": "favourable",
    "favorable": "favourable",
}
# What `normalize_key` removes: typesetting, whitespace, and hyphens between words. Signs, primes
# and stars are kept.
_DECORATION = re.compile(r"""[\s_^{}()\[\],.:$\\"`#]|(?<=[^\W_])\s*-\s*(?=[^\W_])""")
_DECIMAL_COMMA_NUMBER = re.compile(r"([+-]?(?:\d+|\d{1,3}(?:[.\s]\d{3})+)),(\d+(?:[eE][+-]?\d+)?)")
BOOLEAN_BY_TEXT = {"true": True, "yes": True, "false": False, "no": False}
_MISSING_VALUES = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "missing"}


class Record(NamedTuple):
    """One matrix as it was read, before validation.

    `location` is its position in the input, for messages. `labels` holds the stated Hodge numbers
    and similar values, and `quotient` the group that the manifold is divided by, if any. `fields`
    holds the names and the values of all its fields. `has_decimal_comma` is set if the input
    separates cells with semicolons, so that the comma in 1,234 is a decimal mark.
    """

    location: str
    entries: Any
    id: str | None = None
    labels: Mapping[str, Any] = {}
    quotient: str = ""
    fields: tuple[tuple[Any, ...], tuple[Any, ...]] = ((), ())
    has_decimal_comma: bool = False

    @property
    def description(self) -> str:
        """Return the location and any id, to identify the record in a message."""
        return self.location if self.id is None else f"{self.location} (id {self.id:.40})"

    def parse_label(self, value: Any) -> bool | int | float | str:
        """Return the field `value` as a boolean or a number, or else as text."""
        text = str(value).strip()
        if isinstance(value, str) and (match := _DECIMAL_COMMA_NUMBER.fullmatch(text)):
            may_be_thousands_separator = re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text)
            if self.has_decimal_comma or not may_be_thousands_separator:
                text = re.sub(r"[.\s]", "", match[1]) + "." + match[2]
        return BOOLEAN_BY_TEXT.get(text.lower(), parse_number(text))


class Fields(list[tuple[Any, Any]]):
    """The (key, value) pairs of an object, a row or a list of rules, including duplicate keys."""


class Expression(NamedTuple):
    """An unevaluated expression, which is allowed only in an unused field.

    `prefix` is the beginning of its source text, for messages.
    """

    prefix: str

    def __repr__(self) -> str:
        return f"the expression {self.prefix}..."


def create_expression_error(location: str, expression: str) -> UserError:
    """Return the error for an `expression` at `location` that may change a matrix."""
    return UserError(
        f"{location}: {expression!r:.40} may change the matrix, and expressions are not evaluated; "
        "write the resulting matrix instead"
    )


@lru_cache(maxsize=1024)
def normalize_key(key: Any) -> str:
    """Return `key` in lower case, without typesetting.

    'H11', 'h_{1,1}', '**h11**' and ' h11 ' all become 'h11', but 'h11+' stays distinct.
    """
    unwrapped = re.sub(r"^(\*+|')(.+)\1$", r"\2", str(key).strip())
    return _DECORATION.sub("", unwrapped).replace("\N{MINUS SIGN}", "-").lower()


def is_matrix_key(key: Any, field: str | None) -> bool:
    """Return whether `key` matches `field`, or a standard matrix name if `field` is None."""
    name = normalize_key(str(key))
    return name == normalize_key(field) if field else name in _MATRIX_KEYS


def create_missing_field_error(location: str, names: Iterable[Any], field: str | None) -> UserError:
    """Return the error for a record at `location` whose `names` lack the matrix `field`."""
    available = ", ".join(f"{str(name).strip():.30}" for name in list(names)[:20])
    return UserError(
        f"{location}: no field is named {field or 'matrix'!r}, only {available}; "
        "select the matrix field with --field NAME"
    )


def find_quotient_index(names: Iterable[Any]) -> int | None:
    """Return the index among `names` of the quotient group in this package's output, or None.

    Only that output also has `product`. In other files, `quotient` may describe a symmetry.
    """
    keys = list(map(normalize_key, names))
    quotient_keys = map(normalize_key, ("quotient_group", "quotient") if "product" in keys else ())
    return next((keys.index(key) for key in quotient_keys if key in keys), None)


class _FieldIndices(NamedTuple):
    """The indices of the recognized fields of a record. `ids` is in order of precedence."""

    matrices: list[int]
    ids: list[int]
    labels: list[tuple[str, int]]
    quotient: int | None


@lru_cache(maxsize=256)
def _find_field_indices(names: tuple[str, ...], field: str | None) -> _FieldIndices:
    keys = list(map(normalize_key, names))
    id_indices = [keys.index(key) for key in _ID_KEYS if key in keys]
    for pattern in _FALLBACK_ID_PATTERNS:
        id_indices += [index for index, name in enumerate(names) if pattern.fullmatch(name.strip())]
    return _FieldIndices(
        matrices=[index for index, name in enumerate(names) if is_matrix_key(name, field)],
        ids=id_indices,
        labels=[
            (_LABEL_NAME_BY_KEY.get(key, key), index)
            for index, key in enumerate(keys)
            if key in (*_LABEL_NAME_BY_KEY, "hodgenos")
        ],
        quotient=find_quotient_index(names),
    )


def create_record(
    location: str,
    pairs: Iterable[tuple[Any, Any]],
    field: str | None,
    default_id: str | None = None,
) -> Record:
    """Return the record at `location` whose fields are the (name, value) `pairs`.

    `field` overrides the name of the matrix field. `default_id` applies if no field holds an id.
    """
    names, values = zip(*pairs, strict=True)
    indices = _find_field_indices(tuple(map(str, names)), field)
    if not indices.matrices:
        raise create_missing_field_error(location, names, field)
    if len(indices.matrices) > 1:
        matrix_names = " and ".join(str(names[index]) for index in indices.matrices)
        raise UserError(
            f"{location}: the record has several matrix fields, {matrix_names}; "
            "select one with --field NAME"
        )
    matrix_index = indices.matrices[0]
    if values[matrix_index] in (None, ""):
        message = f"{location}: the field {names[matrix_index]} is blank; every record needs it"
        raise BlankFieldError(message, names)
    labels = {
        name: values[index] for name, index in indices.labels if not is_missing(values[index])
    }
    if isinstance(hodge_numbers := labels.pop("hodgenos", None), list):
        labels |= dict(zip(("h11", "h21"), hodge_numbers, strict=False))
    record_id = default_id
    for index in indices.ids:
        if values[index] not in (None, "", "-", "Null"):
            record_id = str(values[index])
            break
    group = None if indices.quotient is None else values[indices.quotient]
    quotient = "" if is_missing(group) else str(group)
    return Record(location, values[matrix_index], record_id, labels, quotient, (names, values))


def is_missing(value: Any) -> bool:
    """Return whether `value` denotes a missing value, such as a blank, NA, Null or Missing[]."""
    if isinstance(value, Expression):
        value = value.prefix.rstrip("[")
    return type(value) is not int and str(value).lower() in _MISSING_VALUES


def parse_number(token: str) -> int | float | str:
    """Return `token` as a number, or as text if it is not one, so that validation can report it."""
    if token.isdecimal() and len(token) < 30:
        return int(token)
    token = token.replace("\N{MINUS SIGN}", "-")
    if match := re.fullmatch(r"([+-]?[0-9.]+)(?:`[0-9.]*)?(?:\*\^([+-]?[0-9]+))?", token):
        token = "e".join(filter(None, match.groups()))  # Mathematica's form, such as 1.5`16.*^-9
    if re.fullmatch(r"[+-]?[0-9]{1,30}", token):
        return int(token)
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", token):
        return float(token)
    return token


def create_size_error(subject: str, limit: int, hint: str = "") -> UserError:
    """Return the error for a `subject` of more than `limit` characters, with an optional `hint`."""
    message = f"{subject} is longer than the limit of {limit:,} characters"
    return UserError(f"{message}; {hint}" if hint else message)


def create_nesting_error(location: str) -> UserError:
    """Return the error for a value at `location` that has more than MAX_NESTING levels."""
    return UserError(
        f"{location}: the value is nested deeper than the limit of {MAX_NESTING} levels"
    )
