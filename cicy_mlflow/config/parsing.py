"""Converting parameters from the text that users type to typed values, and back."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from annotated_types import Ge, Le
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from cicy_mlflow.config.base import AUTO
from cicy_mlflow.config.param_specs import AllowedValues, PythonValue, find_annotation, get_choices
from cicy_mlflow.errors import UserError


def parse_params(fields: Mapping[str, FieldInfo], raw_params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `raw_params` typed according to `fields`, under the fields' own names.

    The case of a name does not matter. A value of None or `auto` is left out, so that the default
    applies.
    """
    overrides = {}
    for raw_name, value in raw_params.items():
        name = find_field_name(fields, raw_name)
        if python_value := find_annotation(fields[name], PythonValue):
            overrides[name] = python_value.parse_value(value)
            continue
        if value is None or format_value(value).strip().lower() == AUTO:
            continue
        try:
            overrides[name] = _parse_value(fields[name], value)
        except KeyError, ValidationError:
            expected = describe_allowed_values(fields[name])
            raise UserError(f"{name} must be {expected}, not {format_value(value)!r}") from None
    return overrides


def find_field_name(fields: Mapping[str, FieldInfo], raw_name: str) -> str:
    """Return the name in `fields` that `raw_name` spells, in any case."""
    names = [name for name in fields if name.lower() == raw_name.lower()]
    if not names:
        raise UserError(
            f"there is no parameter {raw_name!r}; the valid ones are {', '.join(fields)}"
        )
    return raw_name if raw_name in names else names[0]


def describe_allowed_values(field: FieldInfo) -> str:
    """Return the values that `field` accepts, in words."""
    if allowed := find_annotation(field, AllowedValues):
        return allowed.text
    if choices := get_choices(field):
        return "one of " + ", ".join(map(format_value, choices))
    lower_bound, upper_bound = find_annotation(field, Ge), find_annotation(field, Le)
    if not lower_bound or not upper_bound:
        return "text"
    noun = "a whole number" if field.annotation is int else "a number"
    return f"{noun} from {lower_bound.ge:.10g} to {upper_bound.le:.10g}"


def format_value(value: Any) -> str:
    """Return `value` as a user would type it."""
    if hasattr(value, "tolist"):  # a NumPy array or scalar
        value = value.tolist()
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    if isinstance(value, str | os.PathLike):
        return str(value)
    # The address in an object's default text would differ between equal runs.
    return str(value).lower() if isinstance(value, bool) else re.sub(r" at 0x\w+", "", str(value))


def _parse_value(field: FieldInfo, value: Any) -> Any:
    text = format_value(os.fspath(value) if isinstance(value, os.PathLike) else value).strip()
    if choices := get_choices(field):
        return {format_value(choice).lower(): choice for choice in choices}[text.lower()]
    if field.annotation is int:
        with suppress(ValueError):
            text = str(int(float(text))) if float(text).is_integer() else text  # such as 1e3
    return TypeAdapter(field.rebuild_annotation()).validate_python(text)
