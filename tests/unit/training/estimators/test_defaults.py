import pytest

from cicy_mlflow.training.estimators.defaults import create_defaults_getter


@pytest.mark.parametrize(
    ("is_favourable", "target", "features", "expected"),
    [
        (False, "h11", "matrix", 0),
        (True, "h11", "num_cp", 3),
        (False, "h21", "engineered", 14),
        (True, "h21", "pca", 17),
    ],
)
def test_table_lookup(is_favourable, target, features, expected):
    get_defaults = create_defaults_getter(alpha=(tuple(range(8)), tuple(range(10, 18))))
    assert get_defaults(is_favourable, target, features) == {"alpha": expected}
