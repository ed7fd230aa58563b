"""Pickling a user's objects with their own code, so that they load in any directory."""

import io
import pickle
import sys
from functools import cache
from hashlib import sha256
from importlib.metadata import packages_distributions
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from cicy_mlflow.errors import UnsavableModelError, UserError
from cicy_mlflow.models.neural.environment import configure_environment
from cicy_mlflow.runtime.local_modules import (
    find_names,
    is_local_module,
    pickle_local_modules_by_value,
)

PICKLE_SUFFIX = ".pkl"

_DIGEST_ATTRIBUTE = "__cicy_source_digest__"
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


class Pickle(NamedTuple):
    """The `content` of a file, and the `libraries` that loading it needs."""

    content: bytes
    libraries: frozenset[str]


def create_pickle(value: Any, description: str) -> Pickle:
    """Return `value` pickled, or raise an UnsavableModelError that names it by `description`.

    The file holds three pickles: the Python version if there is bytecode, the local modules that
    the code imports when it is called, each with a digest of its source, and `value`.
    """
    try:
        with pickle_local_modules_by_value():
            content, references = _dump_value(value)
            modules: dict[str, tuple[ModuleType, str]] = {}
            modules_content = pickle.dumps(modules)
            while (imported := references.find_imported_local_modules()).keys() - modules.keys():
                modules |= {name: (m, _get_source_digest(m)) for name, m in imported.items()}
                modules_content, _ = _dump_value(modules, references)
    except Exception as error:
        raise UnsavableModelError(
            f"{description} cannot be pickled: {type(error).__name__}: {error}"
        ) from error
    version = pickle.dumps(_PYTHON_VERSION if references.has_bytecode else None)
    return Pickle(version + modules_content + content, references.find_libraries())


def load_pickle(content: bytes) -> Any:
    """Return the value in `content`, from `create_pickle`. This runs the code that it holds."""
    file = io.BytesIO(content)
    if (version := pickle.load(file)) not in (None, _PYTHON_VERSION):
        raise UserError(
            f"the stored code is bytecode of Python {version}, and this is {_PYTHON_VERSION}; load "
            f"it with Python {version}"
        )
    configure_environment()  # the code may import Keras
    try:
        for name, (module, digest) in pickle.load(file).items():
            setattr(module, _DIGEST_ATTRIBUTE, digest)
            if _get_source_digest(sys.modules.setdefault(name, module)) != digest:
                raise UserError(
                    f"the stored code imports {name} when it is called, and this process has "
                    "loaded another module of that name; load the model in a new process"
                )
        return pickle.load(file)
    except ModuleNotFoundError as error:
        raise UserError(
            f"the stored code needs the module {error.name}, which is not installed; the model's "
            "requirements.txt lists its libraries"
        ) from error


def _get_source_digest(module: ModuleType) -> str:
    """Return the digest of the file of `module`, or the one that it was stored with."""
    if _DIGEST_ATTRIBUTE in vars(module):
        return vars(module)[_DIGEST_ATTRIBUTE]
    path = Path(vars(module).get("__file__") or "")
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


class _References:
    """The modules that a pickle refers to, and those that its functions import."""

    def __init__(self) -> None:
        self.has_bytecode = False
        self._module_names: set[str] = set()
        self._imported_names: set[str] = set()

    def add_object(self, value: Any) -> None:
        if isinstance(value, CodeType):
            self.has_bytecode = True
            self._imported_names |= find_names(value, "IMPORT_NAME")
        elif isinstance(value, ModuleType):
            self._module_names.add(value.__name__)
        else:
            owner = value if isinstance(value, type | FunctionType) else type(value)
            bases = owner.__mro__ if isinstance(owner, type) else (owner,)
            self._module_names.update(str(base.__module__) for base in bases)

    def find_imported_local_modules(self) -> dict[str, ModuleType]:
        packages = {name.partition(".")[0] for name in self._imported_names}
        return {
            name: module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] in packages and is_local_module(module)
        }

    def find_libraries(self) -> frozenset[str]:
        packages = {
            name.partition(".")[0]
            for name in self._module_names | self._imported_names
            if not is_local_module(sys.modules.get(name))
        }
        libraries = {name for package in packages for name in _get_libraries().get(package, ())}
        return frozenset(libraries - {"cicy-mlflow"} | {"cloudpickle"})  # it is on no index


def _dump_value(value: Any, references: _References | None = None) -> tuple[bytes, _References]:
    import cloudpickle

    recorded = references or _References()

    class RecordingPickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            recorded.add_object(obj)
            return super().reducer_override(obj)

    file = io.BytesIO()
    RecordingPickler(file).dump(value)
    return file.getvalue(), recorded


_get_libraries = cache(packages_distributions)
