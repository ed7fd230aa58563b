"""Fitting users' estimators and feature functions, without a store."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeClassifier

from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.custom_features import CustomFeatures
from cicy_mlflow.workflows.train.custom_algorithm import resolve_algorithm
from cicy_mlflow.workflows.train.model_file import run_model_file
from tests.support.training import create_job
from tests.unit.training.helpers import fit_job, train_bundle


class ContiguousClassifier(DecisionTreeClassifier):
    """Takes only the labels 0, 1, 2 and so on, as XGBoost does."""

    def fit(self, x, y):
        if set(y) != set(range(len(set(y)))):
            raise ValueError("invalid classes")
        return super().fit(x, y)


def features(matrix):
    return [1]


def extend_features(matrix):
    return [*features(matrix), 2]


def test_classifier_of_contiguous_labels_predicts_labels(small_dataset_path, tmp_path):
    params = {"dataset": small_dataset_path, "features": "num_cp"}
    jobs = [
        create_job(resolve_algorithm(cls()), **params)
        for cls in (ContiguousClassifier, DecisionTreeClassifier)
    ]
    encoded, plain = map(train_bundle, jobs)
    encoded.save(tmp_path / "bundle")
    batch = jobs[0].split_dataset.dataset.batch
    actual = ModelBundle.load(tmp_path / "bundle", trust_code=True).predict_raw(batch)
    assert actual == pytest.approx(plain.predict_raw(batch))


def test_space_takes_tuples_and_arrays(small_dataset_path):
    space = {"hidden_layer_sizes": [(2,), (2, 3)], "alpha": np.logspace(-2, 0, 3)}
    algorithm = resolve_algorithm(MLPRegressor(max_iter=1), space=space)
    trials = fit_job(create_job(algorithm, dataset=small_dataset_path, n_iter=5, folds=2)).tables[
        "trials"
    ]
    assert set(trials["hidden_layer_sizes"]) == {(2,), (2, 3)}


def test_features_of_small_matrices_have_room_for_large_ones(small_dataset_path):
    algorithm = resolve_algorithm(Ridge(), features=np.ravel)
    job = create_job(algorithm, dataset=small_dataset_path, train_filter="num_cp <= 4")
    batch = job.split_dataset.dataset.batch
    assert len(train_bundle(job).predict_raw(batch)) == len(batch)


def test_augmentation_doubles_fitted_samples(small_dataset_path):
    algorithm = resolve_algorithm(DecisionTreeClassifier())
    job = create_job(algorithm, dataset=small_dataset_path, augment="permute")
    (estimator,) = fit_job(job).regressor.list_custom_estimators()
    assert estimator.model.tree_.n_node_samples[0] == 2 * len(job.fit_indices)


def test_helper_named_features_is_not_replaced():
    assert CustomFeatures.from_function(extend_features).function(None) == [1, 2]


def test_model_file_runs_edited_module_without_package_file(tmp_path):
    (tmp_path / "library").mkdir()
    path = tmp_path / "idea.py"
    path.write_text(
        "from __future__ import annotations\nfrom dataclasses import dataclass\n"
        "from library.constants import SIZE\n@dataclass\nclass Settings:\n    size: int = SIZE\n"
    )
    for size in (1, 222):
        (tmp_path / "library" / "constants.py").write_text(f"SIZE = {size}")
        namespace, source_files = run_model_file(path)
        assert namespace["Settings"]().size == size
        assert source_files["library/constants.py"] == f"SIZE = {size}"
