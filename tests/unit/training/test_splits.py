from hashlib import sha256

import pandas as pd
import pytest

from cicy_mlflow import load_dataset
from cicy_mlflow.config.groups import DataConfig, SplitConfig
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.inference import predict_matrices
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.training.splits import PARTITIONS, assign_folds
from tests.support.matrices import compute_sorted_invariants, write_records
from tests.support.training import create_job
from tests.unit.training.helpers import train_bundle

# These have different manifold ids and equal invariants, so they are in one group.
SAME_GROUP_MATRICES = [[[4, 1], [0, 2]], [[4, 1, 1], [0, 1, 1]]]
PINNED_GROUP_IDS = ["xef2d127de37b", "x68a9f5d663c1", "x56e27d8d7619", "x22fa43fa198a"]
PINNED_SAMPLE_IDS = ["x0071b1399234", "x001f5fe16866", "x00053701505a", "x0031fd16763b"]


def split_dataset(**params):
    return SplitDataset.from_config(
        DataConfig.from_overrides(params), SplitConfig.from_overrides(params)
    )


def get_partition_values(partition, column="id", **params):
    data = split_dataset(**params)
    return data.get_column(column, data.split.get_indices(partition)).tolist()


def list_assignments(**params):
    """Return the id and the partition of each sample, in hash order."""
    data = split_dataset(**params)
    sample_ids = data.get_column("id", data.split.sample_indices)
    return list(zip(sample_ids, (PARTITIONS[code] for code in data.split.partitions), strict=True))


def find_leaked_keys(split, keys):
    """Return the `keys`, a Series by dataset index, that two of train, val and test share."""
    train, val, test = (
        set(keys.reindex(split.get_indices(name)).dropna()) for name in ("train", "val", "test")
    )
    return (train & val) | (train & test) | (val & test)


def count_folds_by_key(split, keys):
    """Return the number of folds of each of `keys`, a Series by dataset index."""
    indices = split.get_indices("train")
    folds = pd.Series(assign_folds(split.group_ids[indices], 9, seed=0))
    return folds.groupby(keys.reindex(indices).to_numpy()).nunique()


@pytest.fixture(scope="module")
def threefold_invariants(pytestconfig):
    """The invariants by dataset index. Those with h11 > 4 take a minute and need --whole-list."""
    table = load_dataset("favourable")
    if not pytestconfig.getoption("--whole-list"):
        table = table[table["h11"] <= 4]
    return table["matrix"].map(compute_sorted_invariants)


@pytest.fixture(scope="module", params=["original", "favourable"])
def threefolds(request):
    return split_dataset(dataset=request.param)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, "592bd9a1d1ff2e6d"),
        ({"dataset": "favourable"}, "044a4641d9d10738"),
        ({"split_seed": 3, "train_fraction": 0.3, "outliers": "keep"}, "c4b8ffcf27b6bbd4"),
        ({"split": "extrapolate"}, "3afe94864f736783"),
    ],
)
def test_partitions_equal_first_release(params, expected):
    assignments = list_assignments(**{"split": "random", "outliers": "drop"} | params)
    assert sha256(repr(assignments).encode()).hexdigest()[:16] == expected


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, ["test", "val", "train", "twin"]),
        ({"split": "random"}, ["test", "val", "train", "test"]),
    ],
)
def test_sample_partitions_are_stable(params, expected):
    partition_by_id = dict(list_assignments(**params))
    assert [partition_by_id[sample_id] for sample_id in PINNED_SAMPLE_IDS] == expected


@pytest.mark.parametrize(
    ("sample_id", "expected"),
    [
        ("x0029cdba1d47", "test"),
        ("x005c08c1baa6", "val"),
        ("x001f5fe16866", "train"),
        ("x00053701505a", "spare"),
    ],
)
def test_sample_partitions_are_stable_for_other_seed(sample_id, expected):
    assert dict(list_assignments(split_seed=3, train_fraction=0.3))[sample_id] == expected


@pytest.mark.parametrize(
    ("fold_count", "seed", "expected"), [(9, 0, [6, 3, 8, 1]), (5, 7, [2, 1, 2, 4])]
)
def test_group_folds_are_stable(fold_count, seed, expected):
    assert assign_folds(PINNED_GROUP_IDS, fold_count, seed).tolist() == expected


def test_test_partition_ignores_target_fraction_and_seed():
    job = create_job("linear", target="h21", train_fraction=0.3, seed=5)
    expected = split_dataset().split.get_indices("test").tolist()
    assert job.split_dataset.split.get_indices("test").tolist() == expected


def test_dropping_outliers_adds_no_validation_sample():
    assert set(get_partition_values("val", outliers="drop")) <= set(get_partition_values("val"))


def test_training_sets_are_nested():
    subset = get_partition_values("train", train_fraction=0.3)
    assert subset == get_partition_values("train")[: len(subset)]


def test_split_seeds_give_independent_test_partitions():
    first, second = (set(get_partition_values("test", split_seed=seed)) for seed in (0, 1))
    assert len(first & second) < 120


@pytest.mark.parametrize(("partition", "expected"), [("train", 0.8), ("val", 0.1), ("test", 0.1)])
def test_partition_fraction(partition, expected):
    assert len(get_partition_values(partition)) / 7868 == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("partition", "get_bound", "expected"), [("train", max, 7), ("val", max, 7), ("test", min, 8)]
)
def test_extrapolation_tests_only_above_threshold(partition, get_bound, expected):
    h11_values = get_partition_values(partition, "h11", split="extrapolate", threshold=7)
    assert get_bound(h11_values) == expected


def test_empty_partition_is_refused():
    with pytest.raises(UserError, match="split=extrapolate leaves 0 test"):
        split_dataset(split="extrapolate", threshold=19)


@pytest.mark.parametrize(
    ("partition", "expected"), [("train", False), ("val", True), ("test", True)]
)
def test_only_held_out_partitions_are_deduplicated(threefolds, partition, expected):
    manifold_ids = threefolds.get_column("manifold", threefolds.split.get_indices(partition))
    assert pd.Series(manifold_ids).is_unique is expected


def test_partitions_share_no_manifold(threefolds):
    assert find_leaked_keys(threefolds.split, threefolds.dataset.table["manifold"]) == set()


def test_folds_share_no_manifold(threefolds):
    assert count_folds_by_key(threefolds.split, threefolds.dataset.table["manifold"]).max() == 1


def test_equal_invariants_give_one_group(threefolds, threefold_invariants):
    assert not threefold_invariants.is_unique
    assert pd.Series(threefolds.split.group_ids).groupby(threefold_invariants).nunique().max() == 1


def test_partitions_share_no_invariants(threefolds, threefold_invariants):
    assert find_leaked_keys(threefolds.split, threefold_invariants) == set()


def test_folds_share_no_invariants(threefolds, threefold_invariants):
    assert count_folds_by_key(threefolds.split, threefold_invariants).max() == 1


def test_fourfold_file_partitions_share_no_invariants(fourfold_batch, tmp_path, pytestconfig):
    max_row_count = 3 if pytestconfig.getoption("--whole-list") else 2
    matrices = fourfold_batch[fourfold_batch.row_counts <= max_row_count].tolist()
    path = write_records(tmp_path / "four.jsonl", ({"matrix": matrix} for matrix in matrices))
    data = split_dataset(dataset=path)
    invariants = pd.Series(map(compute_sorted_invariants, matrices))
    assert invariants.nunique() < data.dataset.table["manifold"].nunique()
    assert pd.Series(data.split.group_ids).groupby(invariants).nunique().max() == 1
    assert find_leaked_keys(data.split, invariants) == set()


def test_seen_covers_group_of_training_matrix(threefold_matrices, tmp_path):
    group_path = write_records(tmp_path / "group.jsonl", SAME_GROUP_MATRICES)
    assert load_dataset(group_path)["manifold"].nunique() == 2
    matrices = [SAME_GROUP_MATRICES[0], *threefold_matrices[100:300]]
    path = write_records(tmp_path / "train.jsonl", ({"matrix": matrix} for matrix in matrices))
    jobs = (create_job("linear", dataset=path, n_iter=0, split_seed=seed) for seed in range(9))
    bundle = train_bundle(next(job for job in jobs if 0 in job.fit_indices))
    assert predict_matrices(bundle, SAME_GROUP_MATRICES)["seen"].tolist() == [True, True]
