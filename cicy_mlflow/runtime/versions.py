"""The versions of Python and of the libraries that can change a result."""

import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version

_LIBRARIES = (
    "keras", "mlflow", "numba", "numpy", "pandas", "scikit-learn", "scikit-optimize", "scipy",
    "tensorflow",
)  # fmt: skip


def format_versions(extra_libraries: Iterable[str] = ()) -> str:
    """Return NAME==VERSION for Python, our libraries and `extra_libraries`, joined by spaces."""
    names = sorted({*_LIBRARIES, *extra_libraries})
    pins = (f"{name}=={_get_version(name)}" for name in names)
    return " ".join([f"python=={platform.python_version()}", *pins])


_get_version = cache(version)
