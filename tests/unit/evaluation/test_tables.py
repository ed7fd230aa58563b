"""Writing a run's tables."""

import pandas as pd

from cicy_mlflow.evaluation.tables import write_table


def test_truncated_table_names_whole_file(tmp_path):
    note = write_table(pd.DataFrame({"x": range(10_001)}), tmp_path, "long")
    assert note == "long.csv has only the first 10,000 of 10,001 rows; long.parquet has them all."
    assert pd.read_csv(tmp_path / "long.csv")["truncated"].dropna().tolist() == [note]
    assert len(pd.read_parquet(tmp_path / "long.parquet")) == 10_001


def test_short_table_has_no_note(tmp_path):
    assert write_table(pd.DataFrame({"x": [1]}), tmp_path, "short") == ""
    assert (tmp_path / "short.csv").read_text() == "x\n1\n"
