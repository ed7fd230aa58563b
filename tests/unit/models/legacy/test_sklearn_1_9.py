import pandas as pd
import pytest

from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import predict_matrices
from tests.unit.models.factories import unpack_saved_model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_migrated_estimator_can_be_saved_again(tmp_path):
    """A stack saves its members again."""
    bundle = ModelBundle.load(unpack_saved_model("format-2/scikit_learn_1_9", tmp_path))
    bundle.save(tmp_path / "copy")
    expected = pd.read_json(tmp_path / "expected.json")
    actual = predict_matrices(ModelBundle.load(tmp_path / "copy"), expected)
    pd.testing.assert_series_equal(actual["h11_raw"], expected["h11_raw"], check_dtype=False)
