"""The built-in algorithms. Each module defines `ALGORITHM`, and its name is the algorithm's."""

import pkgutil
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from cicy_mlflow.errors import UserError

if TYPE_CHECKING:
    from cicy_mlflow.training.base import Algorithm


def list_algorithm_names() -> list[str]:
    """Return the names of the built-in algorithms, without importing any."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load_algorithm(name: str) -> Algorithm:
    """Import and return the built-in algorithm `name`, in any case."""
    name = name.lower()
    if name not in (names := list_algorithm_names()):
        raise UserError(f"there is no algorithm {name!r}; the valid ones are {', '.join(names)}")
    return replace(import_module(f"{__name__}.{name}").ALGORITHM, name=name)
