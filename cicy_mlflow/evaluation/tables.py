"""The tables that a training run logs about its model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cicy_mlflow.datasets.id_index import find_user_catalog_ids
from cicy_mlflow.evaluation.evaluate import predict_partition, score_partition
from cicy_mlflow.formats.writers import escape_csv_formula
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.calibration import NEAREST_OFFSET, compute_rounding_distance
from cicy_mlflow.models.targets import Target, Targets
from cicy_mlflow.training.metrics import MetricKey, compute_confusion_matrix, get_primary_metrics
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.training.splits import PARTITIONS

_MAX_CSV_RECORDS = 10_000  # the MLflow UI loads an entire file to show it


def add_sample_columns(split_dataset: SplitDataset, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the test `predictions` with the ids, matrices and labels from `split_dataset`."""
    indices = split_dataset.split.get_indices("test")
    targets = split_dataset.targets
    matrices = split_dataset.get_matrices(indices)
    matrix_ids = split_dataset.get_column("hash", indices)
    manifold_ids = split_dataset.get_column("manifold", indices)
    leading_columns = {
        "id": split_dataset.get_column("id", indices),
        "ambient": matrices.format_ambient_spaces(),
    }
    trailing_columns = {"matrix": matrices.to_json(), "manifold": manifold_ids, "hash": matrix_ids}
    table = pd.concat([pd.DataFrame(leading_columns), predictions], axis=1)
    if "agrees" not in table:  # a target is a custom label, which inference cannot compute
        for name, labels in split_dataset.get_label_table(indices).items():
            table[f"{name}_exact"] = labels
        if names := [target.name for target in targets if target.is_discrete]:
            table["agrees"] = np.all([table[n] == table[f"{n}_exact"] for n in names], axis=0)
    reserved_names = [*table, *(f"{name}_learned" for name in targets.columns)]
    catalog_ids = find_user_catalog_ids(
        matrix_ids, manifold_ids, split_dataset.dataset.dimension, reserved_names
    )
    return table.assign(**trailing_columns, **catalog_ids)


def create_test_tables(
    split_dataset: SplitDataset, predictions: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Return the tables that report the data split of `split_dataset` and the test `predictions`.

    `predictions` comes from `add_sample_columns`. The keys are the names of the artifacts.
    """
    targets = split_dataset.targets
    data_split = split_dataset.split
    samples = split_dataset.dataset.table[["id", "manifold"]].take(data_split.sample_indices)
    split_columns = {
        "id": samples["id"].array,
        "block": pd.Series(PARTITIONS).take(data_split.partitions).array,
        "manifold": samples["manifold"].array,
        "group": data_split.group_ids[data_split.sample_indices],
    }
    tables = {
        "test_predictions": predictions,
        "split": pd.DataFrame(split_columns),
        "mistakes": _create_error_table(targets, predictions),
    }
    for target in (target for target in targets if target.is_nominal):
        name = "confusion" if len(targets) == 1 else f"confusion_{target.name}"
        tables[name] = _create_confusion_table(target, predictions)
    if any(target.is_discrete for target in targets):
        row_counts = split_dataset.get_matrices(data_split.get_indices("test")).row_counts
        tables["breakdown"] = _create_breakdown_table(targets, predictions, row_counts)
    return tables


def create_member_table(
    split_dataset: SplitDataset,
    uris: Sequence[str],
    bundle: ModelBundle,
    weights: list[list[float]] | None,
) -> pd.DataFrame:
    """Return a record for each output of each member of `bundle`, scored on `split_dataset`.

    `uris` identify the members. `weights` are those of a linear stack, with a list for each member
    output and an entry in it for each target.
    """
    data_split = split_dataset.split
    records = []
    for number, (uri, member) in enumerate(zip(uris, bundle.members, strict=True), 1):
        scores: dict[MetricKey, float] = {}
        for partition in ("val", "test"):
            indices, _, raw = predict_partition(
                split_dataset, member, data_split.get_indices(partition)
            )
            scores |= score_partition(split_dataset, member.metadata, partition, indices, raw)
        val_keys = get_primary_metrics("val", member.metadata.targets)
        test_keys = get_primary_metrics("test", member.metadata.targets)
        records += [
            {
                "member": number,
                "uri": uri,
                "algorithm": member.metadata.algorithm,
                "output": val_key.target,
                "val_accuracy": scores[val_key],
                "test_accuracy": scores[test_key],
            }
            for val_key, test_key in zip(val_keys, test_keys, strict=True)
        ]
    table = pd.DataFrame(records)
    if weights is not None:
        table[[f"weight_in_{name}" for name in split_dataset.targets.columns]] = weights
    return table


def get_member_metrics(table: pd.DataFrame) -> dict[str, float]:
    """Return the scores and weights in `table`, from `create_member_table`, as named metrics."""
    return {
        f"member_{record['member']}_{record['algorithm']}_{name}_{record['output']}": record[name]
        for record in table.to_dict("records")
        for name in table.columns[4:]
    }


def write_table(table: pd.DataFrame, output_directory: Path, stem: str) -> str:
    """Write `table` to `stem`.csv in `output_directory`, and return a note if it is truncated.

    A long table is written in full to `stem`.parquet, which a last column of the CSV file says.
    """
    note = ""
    head = table.head(_MAX_CSV_RECORDS)
    if len(head) < len(table):
        table.to_parquet(output_directory / f"{stem}.parquet", index=False, compression="zstd")
        note = (
            f"{stem}.csv has only the first {len(head):,} of {len(table):,} rows; "
            f"{stem}.parquet has them all."
        )
        head = head.assign(truncated=[note] + [""] * (len(head) - 1))
    text_columns = head.select_dtypes(include=["object", "string"])
    escaped = head.assign(**text_columns.map(escape_csv_formula))
    escaped.to_csv(output_directory / f"{stem}.csv", index=False)
    return note


def _create_confusion_table(target: Target, predictions: pd.DataFrame) -> pd.DataFrame:
    names = target.categories or ("no", "yes")
    counts = compute_confusion_matrix(
        predictions[target.name].to_numpy(),
        predictions[f"{target.name}_exact"].to_numpy(),
        target.categories or (False, True),
    )
    table = pd.DataFrame(counts, columns=[f"answered_{name}" for name in names])
    table.insert(0, "truth", names)
    return table


def _create_error_table(targets: Targets, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the incorrect predictions, largest error first, starting with each target's values."""
    column_pairs = [(name, f"{name}_exact") for name in targets.columns]
    distances = np.sum([_compute_distances(target, predictions) for target in targets], axis=0)
    is_wrong = ~predictions["agrees"].to_numpy() if "agrees" in predictions else distances > 0
    order = np.argsort(-distances, kind="stable")
    columns = [
        *(column for pair in column_pairs for column in pair),
        *(f"{name}_raw" for name in targets.columns),
        "confidence",
        "id",
        *predictions.columns[predictions.columns.get_loc("hash") + 1 :],  # ids in user catalogs
        "ambient",
        "matrix",
        "manifold",
    ]
    table = predictions.take(order[is_wrong[order]]).filter(columns)
    return table.rename(columns={name: f"{name}_learned" for name in targets.columns})


def _compute_distances(target: Target, predictions: pd.DataFrame) -> np.ndarray:
    """Return the size of each error. That of a wrong category is its confidence."""
    raw, labels = predictions[f"{target.name}_raw"], predictions[f"{target.name}_exact"]
    if target.kind == "category":
        confidence = 1 - compute_rounding_distance(raw.to_numpy(), NEAREST_OFFSET)
        return confidence * (predictions[target.name] != labels).to_numpy()
    return (raw - labels.astype(float)).abs().to_numpy()


def _create_breakdown_table(
    targets: Targets, predictions: pd.DataFrame, row_counts: np.ndarray
) -> pd.DataFrame:
    """Return the accuracy by label, by the matrix's row count m, and by h11 - m."""
    tables = []
    for name in (target.name for target in targets if target.is_discrete):
        labels = predictions[f"{name}_exact"]
        is_correct = predictions[name] == labels
        keys_by_grouping = {
            "label": labels.astype(np.int64) if labels.dtype == bool else labels,
            "rows": row_counts,
            "h11 - m": predictions["h11_exact"] - row_counts,
        }
        for grouping, keys in keys_by_grouping.items():
            groups = is_correct.groupby(np.asarray(keys)).agg(["size", "mean"])
            columns = {"value": groups.index, "rows": groups["size"], "accuracy": groups["mean"]}
            tables.append(pd.DataFrame({"target": name, "by": grouping} | columns))
    table = pd.concat(tables, ignore_index=True)
    return table.astype({"value": str}) if any(t.categories for t in targets) else table
