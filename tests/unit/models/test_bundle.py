import json

import pytest

from cicy_mlflow.errors import InvalidMatrixError, UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import predict_matrices
from tests.unit.models.factories import create_bundle, unpack_saved_model


def test_metadata_survives_saving(tmp_path):
    bundle = create_bundle()
    bundle.save(tmp_path / "bundle")
    assert ModelBundle.load(tmp_path / "bundle").metadata == bundle.metadata


def test_newer_format_is_refused(tmp_path):
    directory = unpack_saved_model("format-1/linear", tmp_path)
    path = directory / "card.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match=r"format version 99.*upgrade"):
        ModelBundle.load(directory)


def test_untrusted_code_is_refused(tmp_path):
    directory = unpack_saved_model("format-2/own_features", tmp_path)
    with pytest.raises(UserError, match="--trust-code"):
        ModelBundle.load(directory)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[6]], "the matrix is a four-fold, and this model takes threefolds"),
        ([[2], [2], [2], [2]], r"the reduced matrix is 4.*1, larger than the 2.*3"),
    ],
    ids=["dimension", "shape"],
)
def test_unsupported_matrix_is_refused(matrix, message):
    with pytest.raises(InvalidMatrixError, match=message):
        predict_matrices(create_bundle(), [matrix])
