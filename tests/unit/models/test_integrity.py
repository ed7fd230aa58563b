"""Only evidence of corruption raises CorruptModelError, which lets the registry move a champion."""

import errno
import sys
from pathlib import Path

import numpy as np
import pytest

from cicy_mlflow.errors import CorruptModelError, UnavailableModelError
from cicy_mlflow.models.bundle import ModelBundle
from tests.unit.models.factories import create_bundle, unpack_saved_model

CORRUPTIONS = {
    # An odd length never ends at a line boundary of fitted_ids.txt.
    "truncated": lambda content: content[: len(content) // 2 | 1],
    "zeroed": lambda content: content[:30] + bytes(len(content) - 30),
    "empty": lambda _content: b"",
}


@pytest.fixture
def stack_directory(tmp_path):
    create_bundle(members=[create_bundle()]).save(tmp_path / "bundle")
    return tmp_path / "bundle"


def list_files(directory):
    paths = sorted(directory.rglob("*.*"))
    assert paths
    return paths


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize(
    "name", ["format-1/stacking", "format-1/dense", "format-2/stacking", "format-2/knn"]
)
def test_altered_file_is_corrupt(name, corruption, tmp_path):
    directory = unpack_saved_model(name, tmp_path)
    for path in list_files(directory):
        content = path.read_bytes()
        path.write_bytes(CORRUPTIONS[corruption](content))
        with pytest.raises(CorruptModelError, match="corrupt"):
            ModelBundle.load(directory)
        path.write_bytes(content)


def test_missing_file_is_corrupt(stack_directory):
    for path in list_files(stack_directory):
        content = path.read_bytes()
        path.unlink()
        with pytest.raises(CorruptModelError, match=f"{path.name} is missing"):
            ModelBundle.load(stack_directory)
        path.write_bytes(content)


@pytest.mark.parametrize("error_number", [errno.EACCES, errno.EIO], ids=errno.errorcode.get)
@pytest.mark.parametrize("name", ["card.json", "checksums.json", "members/0/h11.estimator.npz"])
def test_read_error_in_verification_is_unavailable(
    stack_directory, monkeypatch, name, error_number
):
    read_bytes = Path.read_bytes

    def read_or_raise(path):
        if path == stack_directory / name:
            raise OSError(error_number, "simulated failure", str(path))
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_or_raise)
    with pytest.raises(UnavailableModelError, match="simulated failure") as raised:
        ModelBundle.load(stack_directory)
    assert not isinstance(raised.value, CorruptModelError)


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "simulated failure"), ValueError("simulated failure")], ids=repr
)
def test_error_after_verification_is_unavailable(stack_directory, monkeypatch, error):
    def raise_error(*_args, **_kwargs):
        raise error

    monkeypatch.setattr(np, "load", raise_error)
    with pytest.raises(UnavailableModelError, match="simulated failure"):
        ModelBundle.load(stack_directory)


def test_missing_library_is_unavailable(tmp_path, monkeypatch):
    directory = unpack_saved_model("format-2/knn", tmp_path)
    monkeypatch.setitem(sys.modules, "skops", None)
    with pytest.raises(UnavailableModelError, match="skops"):
        ModelBundle.load(directory)
