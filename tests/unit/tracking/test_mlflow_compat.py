"""Recognizing the run names that MLflow generates."""

import pytest
from mlflow.utils.name_utils import _generate_random_name

from cicy_mlflow.tracking.mlflow_compat import is_generated_run_name


def test_generated_name_is_recognized():
    names = [_generate_random_name() for _ in range(2000)]
    assert [name for name in names if not is_generated_run_name(name)] == []


@pytest.mark.parametrize("name", ["quintic-sweep-3", "nebulous-quintic-3", "nebulous-calf", ""])
def test_user_name_is_not_generated(name):
    assert not is_generated_run_name(name)
