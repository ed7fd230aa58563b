"""Models saved by released versions. Add to these files, but never regenerate them."""

from zipfile import ZipFile

import pandas as pd
import pytest

from cicy_mlflow.tracking.adapter import _load_pyfunc
from tests.support.paths import SAVED_MODELS
from tests.unit.models.factories import unpack_saved_model

MODEL_NAMES = [f"{path.parent.name}/{path.stem}" for path in sorted(SAVED_MODELS.glob("*/*.zip"))]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_predictions_are_unchanged(name, tmp_path):
    model = _load_pyfunc(unpack_saved_model(name, tmp_path))
    records = pd.read_json(tmp_path / "expected.json")
    expected = records.drop(columns="matrix")
    actual = model.predict(records)[expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-3)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_bundle_contains_no_pickle_file(name):
    with ZipFile(SAVED_MODELS / f"{name}.zip") as archive:
        extensions = {entry.rpartition(".")[2] for entry in archive.namelist() if "." in entry}
    assert extensions <= {"json", "txt", "npz", "keras", "skops", "py"}
