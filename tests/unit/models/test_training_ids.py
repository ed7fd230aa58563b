from cicy_mlflow.models.training_ids import TrainingIds


def test_merged_ids_contain_matrices_of_both():
    first = TrainingIds.from_ids(["xffffffffffff"], ["m000000000001"])
    second = TrainingIds.from_ids(["x00000000000a"], ["m000000000002"])
    matrix_ids = ["x00000000000a", "x000000000001", "xffffffffffff"]
    assert first.merge_ids(second).contains_matrices(matrix_ids).tolist() == [True, False, True]
