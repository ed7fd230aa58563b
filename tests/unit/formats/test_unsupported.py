"""The error for an unsupported binary file names its format."""

import pickle
import shutil
import zipfile
from pathlib import Path

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers import read_file


@pytest.mark.parametrize(
    ("archive_format", "expected_name"), [("tar", "tar"), ("gztar", "tar"), ("zip", "zip")]
)
def test_archive_is_named(tmp_path, archive_format, expected_name):
    (tmp_path / "input.txt").write_text("[[5]]")
    path = shutil.make_archive(tmp_path / "archive", archive_format, tmp_path, "input.txt")
    with pytest.raises(UserError, match=f"the file is a {expected_name} archive"):
        list(read_file(Path(path)))


def test_spreadsheet_is_named(tmp_path):
    path = tmp_path / "input"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    with pytest.raises(UserError, match=r"the file is an Excel spreadsheet \(xlsx\)"):
        list(read_file(path))


def test_pickle_is_named(tmp_path):
    path = tmp_path / "input"
    path.write_bytes(pickle.dumps([[5]]))
    with pytest.raises(UserError, match="the file is a pickle"):
        list(read_file(path))
