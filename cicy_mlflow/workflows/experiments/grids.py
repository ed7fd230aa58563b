"""The grid of a sweep, as a user writes it."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from cicy_mlflow.errors import UserError

MAX_RUN_COUNT = 500

# A semicolon, or a space before NAME=, unless that continues a filter.
_AXIS_SEPARATOR = re.compile(r";|(?<!\band)\s+(?=[\w-]+=(?!=))", re.IGNORECASE)
_VALUE_SEPARATOR = re.compile(r",(?![^\[({]*[\])}])")  # not a comma inside brackets


def parse_grid(grid: Any) -> dict[str, list[Any]]:
    """Return the values of each parameter in `grid`.

    It is a mapping, or text such as 'n_estimators=50,200; filters=[32,64],[16,16]'.
    """
    if isinstance(grid, str):
        axes = [_parse_axis(text) for text in _AXIS_SEPARATOR.split(grid.strip()) if text.strip()]
    elif isinstance(grid, Mapping):
        axes = [(str(name), _list_values(values)) for name, values in grid.items()]
    else:
        raise UserError(f"grid must be a dict from parameters to lists of values, not {grid!r:.60}")
    names = [name.lower() for name, _ in axes]
    for name, values in axes:
        if not values or names.count(name.lower()) > 1:
            raise UserError(f"grid must name {name} once, with at least one value")
    return dict(axes)


def _parse_axis(text: str) -> tuple[str, list[str]]:
    name, equals_sign, values = text.strip().partition("=")
    if not equals_sign or not re.fullmatch(r"[\w-]+\s*", name):
        raise UserError(f"grid must be like n_estimators=50,200, not {text.strip()!r:.60}")
    items = [value.strip() for value in _VALUE_SEPARATOR.split(values)]
    if not all(items):
        raise UserError(
            f"grid must have no empty value, as {text.strip()!r:.60} has; auto is the default"
        )
    return name.strip().replace("-", "_"), items


def _list_values(values: Any) -> list[Any]:
    is_collection = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    return list(islice(values, MAX_RUN_COUNT + 1)) if is_collection else [values]
