"""Running a user's model file, which may import the modules beside it."""

import ast
import sys
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from cicy_mlflow.errors import UserError, wrap_user_code_errors
from cicy_mlflow.models.neural.environment import configure_environment
from cicy_mlflow.runtime.local_modules import is_local_module

_MODULE_NAME = "cicy_own_model"
# The last file's directory stays on sys.path, since its functions may import when they are called.
_added_directories: list[str] = []


class ModelFile(NamedTuple):
    """The `namespace` of a file that was run, and `source_files` of it and its local modules."""

    namespace: dict[str, Any]
    source_files: dict[str, str]


def run_model_file(path: Path) -> ModelFile:
    """Run the file at the absolute `path`, and return what it defines."""
    try:
        code = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    configure_environment()  # the file may import Keras
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)  # a dataclass looks it up
    module.__file__ = str(path)
    try:
        with wrap_user_code_errors(str(path)):
            source_files = {path.name: code}
            _read_imported_files(path.parent, path.name, source_files)
            _prepare_imports(path.parent, [name for name in source_files if name != path.name])
            exec(compile(code, path, "exec"), vars(module))
    finally:
        del sys.modules[_MODULE_NAME]
    return ModelFile(vars(module), source_files)


def _prepare_imports(directory: Path, file_names: list[str]) -> None:
    """Make `directory` importable, and evict any module that was loaded as one of `file_names`.

    Such a module may have been edited since, or be that of another model file.
    """
    sys.path[:] = [entry for entry in sys.path if entry not in _added_directories]
    _added_directories[:] = [] if str(directory) in sys.path else [str(directory)]
    sys.path += _added_directories
    packages = {Path(name).parts[0].removesuffix(".py") for name in file_names}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and is_local_module(module):
            del sys.modules[name]
    invalidate_caches()


def _read_imported_files(directory: Path, file_name: str, source_files: dict[str, str]) -> None:
    """Add to `source_files` each file in `directory` that `file_name` imports, directly or not."""
    for node in ast.walk(ast.parse(source_files[file_name], directory / file_name)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        prefix: list[str] = []
        if isinstance(node, ast.ImportFrom):
            parents = Path(file_name).parts[: -node.level] if node.level else ()
            prefix = [*parents, *filter(None, (node.module or "").split("."))]
        for alias in node.names:
            parts = [*prefix, *alias.name.split(".")]
            stems = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]
            for name in (stem + suffix for stem in stems for suffix in (".py", "/__init__.py")):
                if name not in source_files and (directory / name).is_file():
                    source_files[name] = (directory / name).read_text(encoding="utf-8-sig")
                    _read_imported_files(directory, name, source_files)
