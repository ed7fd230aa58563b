"""Derivation of the threefold catalogs, which compiles most of the geometry."""

import pandas as pd

from cicy_mlflow.datasets.catalogs.builtin import FILES_DIRECTORY
from cicy_mlflow.workflows.catalogs import verify_catalogs


def test_derivation_reproduces_packaged_files(tmp_path):
    assert verify_catalogs(None, tmp_path)
    for name in ("original", "favourable", "joins3", "groups3"):
        actual = pd.read_csv(tmp_path / f"{name}.csv.gz")
        expected = pd.read_csv(FILES_DIRECTORY / f"{name}.csv.gz")
        pd.testing.assert_frame_equal(actual, expected, obj=name)
