"""The parameters of every shallow algorithm, from the command line or from a model file."""

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from tests.support.training import create_job


def write_model_file(directory, statement):
    path = directory / "idea.py"
    path.write_text(f'model = "svr"\n{statement}\n')
    return path


@pytest.mark.parametrize(("rounding", "expected"), [("Rint", 0.5), ("floor", 0.0), ("0.3", 0.3)])
def test_rounding_is_parsed_to_offset(rounding, expected):
    assert create_job("linear", rounding=rounding).hyperparameters.params[0].rounding == expected


@pytest.mark.parametrize("rounding", ["ceil", "0.6"])
def test_invalid_rounding_is_refused(rounding):
    with pytest.raises(UserError, match=f"rounding must be rint, floor, .* not '{rounding}'"):
        create_job("linear", rounding=rounding)


def test_model_file_selects_feature_set(tmp_path):
    algorithm = resolve_algorithm(write_model_file(tmp_path, 'features = "engineered"'))
    assert create_job(algorithm).hyperparameters.params[0].features == "engineered"


@pytest.mark.parametrize(
    ("name", "value"), [("features", "other"), ("features", [1]), ("space", [1])], ids=str
)
def test_invalid_model_file_value_is_refused(tmp_path, name, value):
    with pytest.raises(UserError, match=f"{name} must be"):
        resolve_algorithm(write_model_file(tmp_path, f"{name} = {value!r}"))
