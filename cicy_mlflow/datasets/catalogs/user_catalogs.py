"""Names and paths of the catalogs that a user has added, such as a copy of the Oxford list."""

import re
from pathlib import Path

from cicy_mlflow.constants import BUILT_IN_CATALOGS, EXACT_COLUMNS, MODEL_COLUMNS
from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.paths import get_data_directory

_EXTENSION = ".jsonl.gz"


def list_user_catalog_names() -> list[str]:
    """Return the sorted names of the user catalogs."""
    paths = (get_data_directory() / "lists").glob(f"[a-z]*{_EXTENSION}")
    return sorted(path.name.removesuffix(_EXTENSION) for path in paths)


def get_user_catalog_path(name: str) -> Path:
    """Return the path of the user catalog `name`, which may not exist."""
    return get_data_directory() / "lists" / f"{name}{_EXTENSION}"


def validate_catalog_name(name: str) -> str:
    """Return `name` in lower case, or raise a UserError if it is malformed or reserved.

    A catalog adds an output column under its name, so the other column names are reserved.
    """
    name = name.lower()
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise UserError(
            f"the list name {name!r} is invalid; expected a letter followed by at most 39 letters, "
            "digits or underscores"
        )
    reserved_names = (*BUILT_IN_CATALOGS, *MODEL_COLUMNS, *EXACT_COLUMNS, "auto")
    if name in reserved_names or re.fullmatch(r"h\d\d(_.*)?", name):
        raise UserError(
            f"the list name {name!r} is reserved for a built-in list or an output column; "
            "choose another"
        )
    return name
