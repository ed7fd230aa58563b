import pytest

import cicy_mlflow
from cicy_mlflow.config.groups import DataConfig, SplitConfig
from cicy_mlflow.errors import UserError
from cicy_mlflow.training.split_dataset import SplitDataset


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("|h11|", "rename that column"),
        ("h11_exact", "rename that column"),
        ("symmetry", "target must be one of h11, h21, .* not 'symmetry'"),
        ("h31", "threefolds, which have no h31"),
    ],
    ids=["resembles_hodge_number", "output_column", "missing_column", "fourfold_only"],
)
def test_invalid_target_is_refused(target, message, tmp_path):
    dataset = tmp_path / "labels.csv"
    dataset.write_text("matrix,|h11|,h11_exact\n[[5]],1,1\n")
    config = DataConfig(target=target, dataset="original" if target == "symmetry" else str(dataset))
    with pytest.raises(UserError, match=message):
        SplitDataset.from_config(config, SplitConfig())


def test_load_split_refuses_features_that_differ_by_target(small_dataset_path):
    with pytest.raises(UserError, match="call load_split for each of h11, h21"):
        cicy_mlflow.load_split(small_dataset_path, target="both", features="engineered")
