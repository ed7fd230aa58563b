"""The loader that a saved model names, in its renamed copy of the package.

The copy has a unique name, so it never replaces the installed package or another model's copy.
This file is copied verbatim, and must import nothing of the package at module level.
"""

import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

_INSTALLED_PACKAGE = "cicy_mlflow"


def _load_pyfunc(path: str) -> Any:
    """Load the bundle at `path` with the installed release if it can, or else with the copy."""
    package = sys.modules[__name__.partition(".")[0]]
    with suppress(ImportError):
        installed_package = import_module(_INSTALLED_PACKAGE)
        if getattr(installed_package, "MODEL_FORMAT_VERSION", 0) >= package.MODEL_FORMAT_VERSION:
            package = installed_package
    return import_module(f"{package.__name__}.tracking.adapter")._load_pyfunc(path)
