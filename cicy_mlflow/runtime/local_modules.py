"""Local modules: a user's own Python files, which another process cannot import by name."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType, ModuleType

_PACKAGE_PREFIXES = ("cicy_mlflow", "cicy_model_")


def is_local_module(module: ModuleType | None) -> bool:
    """Return whether `module` is a source file outside Python, its libraries and this package."""
    attributes = getattr(module, "__dict__", {})  # a lazy module would load on attribute access
    path = attributes.get("__file__")
    if not isinstance(path, str) or attributes.get("__name__", "").startswith(_PACKAGE_PREFIXES):
        return False
    is_installed = path.startswith(_get_library_directories()) or "-packages" in path
    return path.endswith(".py") and not is_installed


@contextmanager
def pickle_local_modules_by_value() -> Iterator[None]:
    """Make cloudpickle write the code of local modules inside the block, and not their names."""
    import cloudpickle

    registered_names = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if is_local_module(module) and module.__name__ == name and name not in registered_names
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def find_names(code: CodeType, operation: str) -> set[str]:
    """Return the names that the bytecode `operation` takes in `code`, or in code nested in it."""
    instructions = dis.get_instructions(code)
    names = {instruction.argval for instruction in instructions if instruction.opname == operation}
    nested_code = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names.union(*(find_names(nested, operation) for nested in nested_code))


@cache
def _get_library_directories() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages())
