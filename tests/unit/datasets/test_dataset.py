"""The checks that `read_dataset` applies to a file."""

import pytest

from cicy_mlflow.datasets.dataset import read_dataset
from cicy_mlflow.errors import UserError
from tests.support.paths import READER_CASES

CONTRADICTORY_FAVOURABLE_PATH = str(READER_CASES / "own-favourable.csv")


def test_contradictory_favourable_column_is_refused_as_target():
    with pytest.raises(UserError, match=r"favourable labels contradict.*my_favourable"):
        read_dataset(CONTRADICTORY_FAVOURABLE_PATH, target="favourable")


def test_contradictory_favourable_column_is_replaced_for_other_target():
    dataset = read_dataset(CONTRADICTORY_FAVOURABLE_PATH, target="h11")
    expected = dataset.table["h11"] == dataset.batch.row_counts
    assert dataset.table["favourable"].tolist() == expected.tolist()


def test_file_of_quotients_is_refused():
    with pytest.raises(UserError, match="only product manifolds or quotients"):
        read_dataset(str(READER_CASES / "quotients.csv"))
