import re
import stat

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.runtime.paths import create_writable_directory, write_atomically


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "output.csv"
    path.write_text("old")
    return path


def write_text_atomically(path, text):
    with write_atomically(path) as temp_path:
        temp_path.write_text(text)


def interrupt_write(path):
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temp_path:
        temp_path.write_text("incomplete")
        raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["output.csv", "x" * 255], ids=["short", "max-length"])
def test_write_creates_only_target_file(tmp_path, name):
    write_text_atomically(tmp_path / name, "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "new"}


def test_write_replaces_existing_file(existing_path):
    write_text_atomically(existing_path, "new")
    assert existing_path.read_text() == "new"


def test_file_is_unchanged_during_write(existing_path):
    with write_atomically(existing_path) as temp_path:
        temp_path.write_text("new")
        assert existing_path.read_text() == "old"


def test_temp_path_has_target_name(existing_path):
    with write_atomically(existing_path) as temp_path:
        temp_path.touch()
    assert temp_path.name == existing_path.name


def test_write_preserves_permissions(existing_path):
    existing_path.chmod(0o640)
    write_text_atomically(existing_path, "new")
    assert stat.S_IMODE(existing_path.stat().st_mode) == 0o640


def test_interrupted_write_preserves_existing_file(existing_path):
    interrupt_write(existing_path)
    assert existing_path.read_text() == "old"


def test_interrupted_write_leaves_no_file(tmp_path):
    interrupt_write(tmp_path / "output.csv")
    assert list(tmp_path.iterdir()) == []


def test_directory_is_created_with_parents(tmp_path):
    directory = tmp_path / "parent" / "child"
    create_writable_directory(directory)
    assert directory.is_dir()


def test_existing_directory_is_unchanged(existing_path):
    create_writable_directory(existing_path.parent)
    assert list(existing_path.parent.iterdir()) == [existing_path]


@pytest.mark.parametrize(
    ("options", "expected_variable"),
    [({}, "CICY_HOME"), ({"variable": "CICY_OUTBOX"}, "CICY_OUTBOX")],
)
def test_directory_error_names_path_and_variable(existing_path, options, expected_variable):
    directory = existing_path / "child"  # the parent is a file
    expected_message = f"cannot write to {re.escape(str(directory))}: .+; set {expected_variable} "
    with pytest.raises(UserError, match=expected_message):
        create_writable_directory(directory, **options)
