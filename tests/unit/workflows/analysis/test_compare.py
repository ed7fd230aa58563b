import pandas as pd
import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.tracking import queries, store
from cicy_mlflow.workflows.analysis import compare
from tests.support.summaries import create_summary


def create_tables(predictions, target="h11"):
    """Return the tables of a run whose test labels are all 0."""
    ids = [f"m{index:02}" for index in range(len(predictions))]
    columns = {"id": ids, target: predictions, f"{target}_raw": predictions, f"{target}_exact": 0}
    return {"test_predictions": pd.DataFrame(columns)}


@pytest.fixture
def compare_tables(monkeypatch):
    """A function that compares mock runs, given the logged tables of each."""

    def compare_mock_runs(*run_tables):
        tables_by_id = {f"{index:032}": tables for index, tables in enumerate(run_tables)}

        def load_summary(run_id):
            table = tables_by_id[run_id].get(
                "test_predictions", pd.DataFrame({"id": [], "h11": []})
            )
            kind = "real" if table.iloc[:, 1].dtype.kind == "f" else "whole"
            return create_summary(
                run_id, tags={"cicy.outputs": table.columns[1], "cicy.kind": kind}
            )

        monkeypatch.setattr(compare, "load_summary", load_summary)
        monkeypatch.setattr(
            queries, "read_run_table", lambda run_id, stem, _: tables_by_id[run_id].get(stem)
        )
        monkeypatch.setattr(store, "is_read_only", lambda: True)
        return compare.compare_runs(list(tables_by_id)).records

    return compare_mock_runs


def test_integer_target_record(compare_tables):
    first_tables = create_tables([0] + [1] * 9 + [0, 2])
    second_tables = create_tables([1] + [0] * 9 + [0, 3])
    (record,) = compare_tables(first_tables, second_tables)
    assert list(record.items()) == [
        ("target", "h11"),
        ("first", "A: run"),
        ("second", "B: run"),
        ("rows", 12),
        ("first_accuracy", 0.1667),
        ("second_accuracy", 0.8333),
        ("only_first_right", 1),
        ("only_second_right", 9),
        ("mcnemar_p", pytest.approx(22 / 1024)),
    ]


@pytest.mark.parametrize(
    ("column", "expected"),
    [("first_rmse", 2), ("second_rmse", 3), ("only_first_right", 2), ("only_second_right", 1)],
)
def test_real_target_uses_sign_test(compare_tables, column, expected):
    (record,) = compare_tables(
        create_tables([0.0, 0.0, -4.0, 0.0]), create_tables([4.0, -4.0, 2.0, 0.0])
    )
    assert record[column] == expected


def test_reordered_equal_predictions_have_p_value_one(compare_tables):
    tables = create_tables([0, 1, 1])
    (record,) = compare_tables(tables, {"test_predictions": tables["test_predictions"][::-1]})
    assert (record["only_first_right"], record["mcnemar_p"]) == (0, 1)


def test_every_pair_is_compared(compare_tables):
    records = compare_tables(*[create_tables([0])] * 3)
    assert [record["first"][0] + record["second"][0] for record in records] == ["AB", "AC", "BC"]


@pytest.mark.parametrize(
    ("run_tables", "message"),
    [
        ([create_tables([0])], "from 2 to 26 runs or models, not 1"),
        ([create_tables([0]), {}], "has no test predictions"),
        (
            [create_tables([0]), create_tables([0], "h21")],
            "different targets.*'B: run' learned h21",
        ),
        ([create_tables([0]), {"learning_curve": pd.DataFrame()}], "only 'B: run' has a learning"),
    ],
)
def test_incomparable_runs_are_refused(compare_tables, run_tables, message):
    with pytest.raises(UserError, match=message):
        compare_tables(*run_tables)


def test_only_shared_samples_are_compared(compare_tables, capsys):
    first_tables = {"test_predictions": create_tables([1, 1, 0, 0])["test_predictions"][1:]}
    (record,) = compare_tables(first_tables, create_tables([1, 0, 0]))
    assert (record["rows"], record["only_second_right"]) == (2, 1)
    assert "the 2 test rows that the runs share; A has 3, B has 3" in capsys.readouterr().err


def test_disjoint_samples_are_refused(compare_tables):
    first_tables = {"test_predictions": create_tables([1, 1])["test_predictions"][1:]}
    with pytest.raises(UserError, match="share no test row"):
        compare_tables(first_tables, create_tables([1]))
