"""The base class of every group of parameters."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo

AUTO = "auto"

type Overrides = Mapping[str, Any]
"""The parameters that a user has set, already parsed."""


class Config(BaseModel):
    """An immutable, validated group of parameters. Its field names are what users type."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def from_overrides(cls, overrides: Overrides) -> Self:
        """Return the group with its entries of `overrides`, and with defaults for the rest."""
        return cls(**{name: overrides[name] for name in cls.model_fields if name in overrides})

    def copy_with(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied."""
        return type(self)(**dict(self) | changes)


def get_fields(*config_classes: type[Config]) -> dict[str, FieldInfo]:
    """Return the fields of all `config_classes`, by name."""
    return {name: field for cls in config_classes for name, field in cls.model_fields.items()}
