"""The forms of a model reference."""

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking.model_uri import is_algorithm_reference, resolve_model_uri


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("inception", True),
        ("inception:h21", True),
        ("cicy-linear-original-h11", False),
        ("models:/name/1", False),
        ("model.zip", False),
        ("0123456789abcdef" * 2, False),
    ],
)
def test_algorithm_reference_is_recognized(reference, expected):
    assert is_algorithm_reference(reference) is expected


def test_relative_path_resolves_to_absolute_path(working_directory):
    (working_directory / "model.zip").touch()
    assert resolve_model_uri(" model.zip ") == str(working_directory / "model.zip")


@pytest.mark.parametrize("reference", ["missing.zip", "./missing"])
def test_missing_path_is_refused(reference):
    with pytest.raises(UserError, match=r"no saved model at /.*missing"):
        resolve_model_uri(reference)
