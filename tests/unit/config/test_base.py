import pytest
from pydantic import ValidationError

from cicy_mlflow.config.groups import FitConfig


def test_overrides_of_other_groups_are_ignored():
    config = FitConfig.from_overrides({"seed": 3, "target": "h21"})
    assert dict(config) == {"seed": 3, "max_rows": 0}


def test_copy_keeps_unchanged_fields():
    assert dict(FitConfig(seed=3).copy_with(max_rows=5)) == {"seed": 3, "max_rows": 5}


@pytest.mark.parametrize("changes", [{"seed": -1}, {"unknown": 1}])
def test_copy_is_validated(changes):
    with pytest.raises(ValidationError):
        FitConfig().copy_with(**changes)
