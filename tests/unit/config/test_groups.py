import pytest

from cicy_mlflow.config.groups import DataConfig, MemberConfig, SplitConfig


@pytest.mark.parametrize(("target", "expected"), [("H21", "h21"), ("Symmetry", "Symmetry")])
def test_only_built_in_target_is_lowercased(target, expected):
    assert DataConfig(target=target).target == expected


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, {"split": "manifold", "split_seed": 0, "outliers": "keep", "groups": "signature"}),
        ({"split": "random"}, {"split": "random", "split_seed": 0, "outliers": "keep"}),
        (
            {"split": "extrapolate"},
            {"split": "extrapolate", "split_seed": 0, "outliers": "keep", "threshold": 8},
        ),
    ],
)
def test_holdout_key_is_stable(params, expected):
    """The order matters too, since a version tag joins the values."""
    assert list(SplitConfig(**params).holdout_key.items()) == list(expected.items())


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"train_fraction": 0.3}, True),
        ({"threshold": 5}, True),
        ({"split_seed": 1}, False),
        ({"outliers": "drop"}, False),
        ({"split": "random"}, False),
    ],
)
def test_default_split_depends_only_on_held_out_samples(params, expected):
    assert SplitConfig(**params).is_default is expected


@pytest.mark.parametrize(
    ("members", "expected"),
    [("None", []), ("linear, models:/Mine/1,", ["linear", "models:/Mine/1"])],
)
def test_members_are_split_into_references(members, expected):
    assert MemberConfig(members=members).references == expected
