"""A digest of a user's functions, classes and objects that is equal in every process.

A pickle cannot serve, since it holds file names, line numbers and random class ids.
"""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.runtime.local_modules import find_names, is_local_module

_MAX_OBJECT_COUNT = 10**6
_IGNORED_CLASS_ATTRIBUTES = {
    "__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl",
}  # fmt: skip


class CodeSummary(NamedTuple):
    """The `digest` of some values, and the `source_files` of their local code, by file name."""

    digest: str
    source_files: dict[str, str]


def summarize_code(*values: Any) -> CodeSummary:
    """Return the summary of `values`, and of all the local code and state that they refer to."""
    digest = sha256()
    visited: list[Any] = []  # it keeps each object alive, so that no id is used again
    index_by_id: dict[int, int] = {}
    pending = list(values)
    while pending and len(visited) < _MAX_OBJECT_COUNT:
        value = pending.pop()
        if isinstance(value, str | bytes | int | float | complex | None):
            digest.update(f"{value!r},".encode())
        elif isinstance(value, tuple):
            pending += [len(value), *value]
        elif id(value) in index_by_id:
            pending.append(f"object {index_by_id[id(value)]}")
        else:
            index_by_id[id(value)] = len(visited)
            visited.append(value)
            pending += _list_parts(value)
    return CodeSummary(digest.hexdigest()[:12], _collect_sources(visited))


def _list_parts(value: Any) -> list[Any]:
    """Return the values that determine the behaviour of `value`."""
    match value:
        case np.ndarray() if value.dtype.kind != "O":
            return [value.shape, sha256(value.tobytes()).digest()]
        case Mapping():
            return [part for item in value.items() for part in item]
        case list():
            return [len(value), *value]
        case set() | frozenset():
            return sorted(value, key=repr)
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case ModuleType() if is_local_module(value):
            return [item for item in vars(value).items() if not item[0].startswith("__")]
        case ModuleType():
            return [value.__name__, str(vars(value).get("__version__"))]
        case FunctionType() if _is_local(value):
            return _list_function_parts(value)
        case type() if _is_local(value):
            items = vars(value).items()
            return [value.__bases__, *(i for i in items if i[0] not in _IGNORED_CLASS_ATTRIBUTES)]
        case FunctionType() | type():
            return [value.__qualname__, sys.modules.get(value.__module__.partition(".")[0])]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
    with suppress(Exception):  # an object that cannot be pickled is known only by its attributes
        reduction = value.__reduce_ex__(4)
        if isinstance(reduction, str):  # a global name, as for a cached function
            return [reduction, getattr(value, "__wrapped__", None)]
        return [reduction[:3]]
    return [type(value), getattr(value, "__dict__", None)]


def _list_function_parts(function: FunctionType) -> list[Any]:
    names = sorted(find_names(function.__code__, "LOAD_GLOBAL") & function.__globals__.keys())
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the cell is empty
            parts.append(cell.cell_contents)
    return parts + [function.__globals__[name] for name in names]


def _is_local(definition: Any) -> bool:
    """Return whether the class or function `definition` cannot be imported from a library."""
    module = sys.modules.get(definition.__module__)
    is_interactive = definition.__module__ == "__main__" or module is None
    return is_interactive or is_local_module(module) or "<locals>" in definition.__qualname__


def _collect_sources(values: list[Any]) -> dict[str, str]:
    """Return each local module whole, and only the definitions from a script or a notebook."""
    files: dict[str, str] = {}
    definitions = []
    for value in values:
        if not isinstance(value, ModuleType | FunctionType | type):
            continue
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        with suppress(OSError, TypeError, UnicodeDecodeError):  # it may have no source
            if module and module.__name__ == "__main__":
                definitions.append(inspect.getsource(value))
            elif module and is_local_module(module):
                path = Path(str(module.__file__))
                stem = module.__name__.replace(".", "/")
                name = f"{stem}/{path.name}" if path.stem == "__init__" else f"{stem}.py"
                files[name] = files.get(name) or path.read_text("utf-8")
    outermost = [text for text in definitions if sum(text in other for other in definitions) == 1]
    return files | ({"definitions.txt": "\n\n".join(outermost)} if outermost else {})
