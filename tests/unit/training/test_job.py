"""How a training job resolves its parameters, and what its fingerprint covers."""

import pickle
import shutil

import pytest

from cicy_mlflow.algorithms import load_algorithm
from cicy_mlflow.errors import UserError
from cicy_mlflow.training.base import DatasetProfile
from cicy_mlflow.workflows.train.fingerprint import compute_code_digest, compute_fingerprint
from tests.support.paths import PROJECT_ROOT
from tests.support.training import create_job


def resolve_large_dataset_params(algorithm_name, sample_count=700_000, **overrides):
    profile = DatasetProfile(sample_count=sample_count, is_large=True)
    return load_algorithm(algorithm_name).resolve_hyperparameters(profile, overrides).params[0]


@pytest.mark.parametrize(
    "params", [{"outliers": "Auto"}, {"target": "H21", "dataset": "Original", "split": "RANDOM"}]
)
def test_case_does_not_change_fingerprint(params):
    lowercase_params = {name: value.lower() for name, value in params.items()}
    expected = compute_fingerprint(create_job("svr", **lowercase_params))
    assert compute_fingerprint(create_job("SVR", **params)) == expected


@pytest.mark.parametrize(
    ("relative_path", "changes_digest"),
    [
        ("geometry/canonical.py", True),
        ("workflows/train/job.py", True),
        ("formats/readers/delimited.py", True),
        ("datasets/catalogs/files/groups3.csv.gz", True),
        ("evaluation/plots/style.py", False),
    ],
)
def test_fingerprint_covers_code_that_decides_results(tmp_path, relative_path, changes_digest):
    path = tmp_path / relative_path
    path.parent.mkdir(parents=True)
    shutil.copy(PROJECT_ROOT / "cicy_mlflow" / relative_path, path)
    original_digest = compute_code_digest(tmp_path)
    path.write_bytes(path.read_bytes() + b"#")
    assert (compute_code_digest(tmp_path) != original_digest) == changes_digest


def test_hyperparameters_are_immutable():
    with pytest.raises(ValueError, match="frozen"):
        create_job("stacking").hyperparameters.params[0].alpha = 1


def test_hyperparameters_survive_pickling():
    hyperparameters = create_job("stacking", protocol="paper").hyperparameters
    assert pickle.loads(pickle.dumps(hyperparameters)) == hyperparameters


def test_max_rows_selects_prefix_of_training_samples():
    expected = create_job("svr").fit_indices[:100].tolist()
    assert create_job("svr", max_rows=100).fit_indices.tolist() == expected


def test_large_dataset_disables_search():
    assert resolve_large_dataset_params("svr").n_iter == 0


@pytest.mark.parametrize(
    ("params", "expected"), [({}, 50_000), ({"epochs": 1}, 0), ({"sample_count": 1280}, 1000)]
)
def test_large_dataset_step_budget(params, expected):
    assert resolve_large_dataset_params("equivariant", **params).steps == expected


def test_epochs_with_steps_are_refused():
    with pytest.raises(UserError, match="epochs=2 and steps=100"):
        create_job("dense", epochs=2, steps=100)
