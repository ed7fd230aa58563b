"""Integrity checks, which distinguish a corrupt bundle from a temporarily unreadable one."""

import json
import zlib
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile

from cicy_mlflow import MODEL_FORMAT_VERSION
from cicy_mlflow.errors import CorruptModelError
from cicy_mlflow.models.legacy.format_1 import verify_format_1

METADATA_FILE = "card.json"
_CHECKSUMS_FILE = "checksums.json"


def write_checksums(directory: Path) -> None:
    """Record the checksum of each file in `directory`."""
    checksums = {path.name: _compute_checksum(path) for path in sorted(directory.iterdir())}
    (directory / _CHECKSUMS_FILE).write_text(json.dumps(checksums, indent=1))


def verify_bundle(directory: Path) -> None:
    """Raise CorruptModelError if a file of the bundle in `directory` is missing or altered.

    Any other OSError, such as a denied permission, proves nothing and propagates.
    """
    try:
        _verify_files(directory)
    except FileNotFoundError as error:
        name = Path(error.filename).name
        raise CorruptModelError(f"the saved model is corrupt: {name} is missing") from error
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise CorruptModelError(f"the saved model is corrupt: {error}") from error


def _verify_files(directory: Path) -> None:
    fields = json.loads((directory / METADATA_FILE).read_bytes())
    if fields["format_version"] > MODEL_FORMAT_VERSION:
        return
    if fields["format_version"] == 1:
        verify_format_1(directory, fields)
    else:
        checksums = dict(json.loads((directory / _CHECKSUMS_FILE).read_bytes()))
        for name, checksum in checksums.items():
            if _compute_checksum(directory / name) != checksum:
                raise ValueError(f"{name} does not have its recorded checksum")
    for index in range(fields["members"]):
        _verify_files(directory / "members" / str(index))


def _compute_checksum(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
