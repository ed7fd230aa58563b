"""The settings of a user's model, as parameters that a run can log, set and search."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, create_model

from cicy_mlflow.config.base import Config, get_fields
from cicy_mlflow.config.groups import COMMON_CONFIGS, InitConfig, MemberConfig
from cicy_mlflow.config.param_specs import PythonValue, SearchChoices, SearchRange
from cicy_mlflow.errors import UserError

PREFIX = "model__"
"""Distinguishes a model's setting from a parameter of ours with the same name."""

_DESCRIPTION = "a parameter of your model"
_RESERVED_NAMES = {
    *get_fields(*COMMON_CONFIGS, InitConfig, MemberConfig),
    *("algorithm", "name", "space", "model", "code", "file", "groups"),
    *("grid", "fractions", "format", "output"),
}


@dataclass(frozen=True)
class CustomParams:
    """A parameter class with a field for each setting of a model, and the fields' `defaults`.

    `setting_by_field` has the model's own name for each of those fields.
    """

    params_class: type[Any]
    defaults: dict[str, Any]
    setting_by_field: dict[str, str]

    @classmethod
    def from_settings(
        cls, base_class: type[Config], settings: Mapping[str, Any], space: Mapping[str, Any]
    ) -> CustomParams:
        """Add `settings`, with their current values, to `base_class`. `space` has their ranges."""
        if unknown_names := [name for name in space if name not in settings]:
            raise UserError(
                f"space names {unknown_names[0]!r}; the model has {', '.join(settings) or 'none'}"
            )
        annotations = {}
        defaults = {}
        setting_by_field = {}
        for name, value in settings.items():
            field = get_param_name(name, base_class)
            setting_by_field[field] = name
            if name in space:
                annotations[field], defaults[field] = _create_search_field(name, space[name], value)
            else:
                marker = PythonValue(is_sequence=isinstance(value, tuple | list))
                annotations[field] = Annotated[Any, Field(description=_DESCRIPTION), marker]
                defaults[field] = value
        params_class = create_model("CustomParams", __base__=base_class, **annotations)
        return cls(params_class, defaults, setting_by_field)

    def get_settings(self, params: Config) -> dict[str, Any]:
        """Return the values in `params` under the model's own names."""
        return {name: getattr(params, field) for field, name in self.setting_by_field.items()}

    def rename_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return an entry of `settings` for each field, or a sentinel if it has none."""
        return {field: settings.get(name, ...) for field, name in self.setting_by_field.items()}


def get_param_name(setting: str, base_class: type[Config] = Config) -> str:
    """Return the parameter's name for `setting`, which must differ from those of `base_class`."""
    is_reserved = setting.lower() in _RESERVED_NAMES | base_class.model_fields.keys()
    is_invalid_field = setting.startswith("_") or hasattr(base_class, setting)
    return f"{PREFIX}{setting}" if is_reserved or is_invalid_field else setting


def get_keyword_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the parameters of `function` that have a default, with that default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a compiled function may have no signature
        return {}
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def get_captured_settings(value: Any) -> dict[str, Any]:
    """Return the plain values in the closure or the attributes of `value`."""
    while isinstance(value, partial):
        value = value.func
    if inspect.isfunction(value):
        variables = inspect.getclosurevars(value).nonlocals
    else:
        variables = getattr(value, "__dict__", {})
    return {
        name: variable
        for name, variable in variables.items()
        if variable is not None and _is_plain_value(variable) and name == name.strip("_")
    }


def _is_plain_value(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return 0 < len(value) <= 16 and all(isinstance(item, str | int | float) for item in value)
    return isinstance(value, str | int | float)


def _create_search_field(name: str, values: Any, current_value: Any) -> tuple[Any, Any]:
    """Return the annotation for the search space `values`, and the value to start from.

    A list gives choices, and a tuple (low, high) or (low, high, "log-uniform") gives a range. The
    search starts from `current_value` if the space contains it.
    """
    if hasattr(values, "categories"):  # a dimension of scikit-optimize
        values = list(values.categories)
    elif hasattr(values, "prior"):
        values = (values.low, values.high, values.prior)
    if isinstance(values, np.ndarray | list):
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
    match values:
        case tuple((int() | float() as low, int() | float() as high, *prior)) if (
            low < high and prior in ([], ["uniform"], ["log-uniform"])
        ):
            number_type = int if isinstance(low, int) and isinstance(high, int) else float
            bounds = Field(ge=low, le=high, description=_DESCRIPTION)
            search_range = SearchRange(low, high, log=prior == ["log-uniform"])
            is_number = isinstance(current_value, int | float)
            initial_value = min(max(current_value, low), high) if is_number else low
            return Annotated[number_type, bounds, search_range], number_type(initial_value)
        case list() | tuple() | range() if values and all(
            isinstance(value, str | int | float | tuple | None) for value in values
        ):
            choices: Any = Annotated[Literal[tuple(values)], Field(description=_DESCRIPTION)]
            initial_value = current_value if current_value in values else values[0]
            if len(values) > 1:
                choices = Annotated[choices, SearchChoices()]
            return choices, initial_value
    raise UserError(
        f"the space for {name} must be a list of strings, numbers or tuples, (low, high) or "
        f"(low, high, 'log-uniform'), not {values!r:.60}"
    )
