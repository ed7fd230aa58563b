from collections import Counter

import pandas as pd
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.experiments import reproduce
from cicy_mlflow.workflows.experiments.cells import JobOutcome
from tests.support.summaries import create_summary


def get_overrides(tables, **params):
    """Return the overrides of the job for the first cell of `tables`."""
    cell = reproduce._select_cells(tables, "")[0]
    return reproduce._create_overrides(cell, reproduce.ReproduceConfig(**params))


@pytest.fixture
def report_table():
    """The records of the networks on the original list, the first of which failed."""
    cells = reproduce._select_cells("networks", "original")
    result = create_summary("id", metrics={"test_accuracy_h11": 0.5, "test_accuracy_h21": 0.25})
    outcomes = [JobOutcome(error="no memory"), *[JobOutcome(result)] * 4]
    return pd.DataFrame(map(reproduce._create_report_record, cells, outcomes, strict=True))


def test_all_selects_every_threefold_cell():
    shallow_tables = ("linear", "linear_svr", "svr", "random_forest", "gradient_boosting")
    expected = dict.fromkeys(shallow_tables, 16) | {"networks": 10, "dense_curve": 5, "stacking": 4}
    expected["dense_classification"] = 5
    assert Counter(cell.table for cell in reproduce._select_cells("all", "")) == expected


def test_only_intersects_fields():
    cells = reproduce._select_cells("svr", "h11,pca matrix,favourable")
    assert [(cell.column, cell.accuracy) for cell in cells] == [("matrix", 99), ("pca", 100)]


@pytest.mark.parametrize(
    ("tables", "only", "message"),
    [
        ("lasso", "", "tables must be among all, shallow, .* not 'lasso'"),
        ("svr", "h31", "only must be among .* not 'h31'"),
        ("networks", "dense,h21", "no cell for tables=networks and only=dense,h21"),
    ],
)
def test_invalid_selection_is_refused(tables, only, message):
    with pytest.raises(UserError, match=message):
        reproduce._select_cells(tables, only)


@pytest.mark.parametrize(
    ("params", "name", "expected"),
    [
        ({}, "split", "random"),
        ({}, "outliers", "drop"),
        ({"original": "mine.csv"}, "dataset", "mine.csv"),
        ({"original": "mine.csv"}, "outliers", "keep"),
        ({"original": "mine.csv", "outliers": "drop"}, "outliers", "drop"),
        ({"seed": 3}, "seed", 3),
        ({"figures": False}, "figures", False),
        ({}, "n_iter", 0),
        ({"search": True}, "n_iter", None),
        ({"steps": 5}, "steps", None),
    ],
)
def test_threefold_job_overrides(params, name, expected):
    assert get_overrides("linear", **params).get(name) == expected


def test_report_column_names(report_table):
    expected = "table,dataset,target,column,study,algorithm,ours,run_id,reused,error"
    assert ",".join(report_table) == expected


def test_report_ends_with_table_and_failures(report_table):
    assert reproduce._format_report(report_table, {}).endswith(
        "\n\n## networks\n\n"
        "| list | target | dense | convnet | inception |\n"
        "| --- | --- | --- | --- | --- |\n"
        "| original | h11 | failed (77) | 50.0 (94) | 50.0 (99) |\n"
        "| original | h21 |  | 25.0 (36) | 25.0 (50) |\n"
        "\nFailed: networks original h11 dense: no memory\n"
    )


def test_report_command_omits_scheduler(report_table):
    report = reproduce._format_report(report_table, {"tables": "networks", "scheduler": "address"})
    assert "`mlflow run . -e reproduce -P tables=networks`" in report
