from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import predict_matrices
from tests.unit.models.factories import unpack_saved_model


def test_migrated_model_reduces_input(tmp_path):
    bundle = ModelBundle.load(unpack_saved_model("format-1/linear", tmp_path))
    reduced = [[1, 1], [4, 1]]
    with_linear_equations = [[1, 1] + [0] * 20, [4, 1] + [1] * 20]
    predictions = predict_matrices(bundle, [reduced, with_linear_equations])
    assert predictions.iloc[1].to_dict() == predictions.iloc[0].to_dict()
    assert predictions["h21_exact"].tolist() == [86, 86]
