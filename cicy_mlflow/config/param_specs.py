"""Annotations for parameters: how they are searched, and how their allowed values read."""

import ast
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BeforeValidator, Field
from pydantic.fields import FieldInfo

from cicy_mlflow.config.base import Config


@dataclass(frozen=True)
class SearchRange:
    """Marks a number as searched from `low` to `high`, on a logarithmic scale if `log`."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class SearchChoices:
    """Marks a boolean or a Literal as searched over all its values."""


@dataclass(frozen=True)
class AllowedValues:
    """Describes, in `text`, the values of a parameter that is neither a range nor a choice."""

    text: str


@dataclass(frozen=True)
class PythonValue:
    """Marks a parameter of a user's model, which takes any value, even None and `auto`.

    If it `is_sequence`, a single typed number is a sequence of one.
    """

    is_sequence: bool = False

    def parse_value(self, value: Any) -> Any:
        """Return the Python literal that the text `value` spells, or else `value` itself."""
        if not isinstance(value, str):
            return value
        text = value.strip()
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            is_keyword = text.lower() in ("true", "false", "none")
            value = ast.literal_eval(text.capitalize() if is_keyword else text)
        return (value,) if self.is_sequence and isinstance(value, int | float) else value


def parse_list(value: Any) -> Any:
    """Return `value` as a list, splitting text at its commas."""
    if isinstance(value, list | tuple):
        return value
    return [item.strip() for item in str(value).strip("()[], ").split(",")]


LayerSizes = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2048)], ...],
    Field(min_length=1, max_length=8),
    BeforeValidator(parse_list),
    AllowedValues("1 to 8 whole numbers from 1 to 2048, joined by commas"),
]


def find_annotation[Marker](field: FieldInfo, marker_class: type[Marker]) -> Marker | None:
    """Return the instance of `marker_class` among the annotations of `field`, if there is one."""
    return next((item for item in field.metadata if isinstance(item, marker_class)), None)


def get_choices(field: FieldInfo) -> tuple[Any, ...]:
    """Return the values of `field` if it is a boolean or a Literal, and otherwise none."""
    if field.annotation is bool:
        return (True, False)
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else ()


def list_searchable_names(config_class: type[Config]) -> list[str]:
    """Return the names of the fields of `config_class` that a search may change."""
    return [
        name
        for name, field in config_class.model_fields.items()
        if find_annotation(field, SearchRange) or find_annotation(field, SearchChoices)
    ]
