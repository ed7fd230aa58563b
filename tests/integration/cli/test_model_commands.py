"""The errors of the commands that read models, where there is no store."""

import pytest

from cicy_mlflow.errors import UserError
from tests.support.cli import invoke_cicy


def test_predict_without_model_creates_no_store(working_directory):
    with pytest.raises(UserError, match="train one with: cicy train inception"):
        invoke_cicy("predict", "[[5]]")
    assert list(working_directory.iterdir()) == []


def test_upload_refuses_path():
    with pytest.raises(UserError, match="not a run id"):
        invoke_cicy("upload", "../..")
