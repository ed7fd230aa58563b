"""The leaderboard and the report of 200 runs and of 2000. Target: at most ten times as long."""

import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from benchmarks.measure import measure_command

_TABLES = ("runs", "params", "tags", "latest_metrics")


def _copy_run(connection: sqlite3.Connection, run_id: str, number: int) -> None:
    """Copy the run's rows. Every five copies are one setting, and each hundredth a new test set."""
    copy_id = uuid4().hex
    for table in _TABLES:
        cursor = connection.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", [run_id])
        rows = [[copy_id if value == run_id else value for value in row] for row in cursor]
        connection.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
    for table, key, value in (
        ("params", "resolved.n_estimators", number // 5),
        ("tags", "cicy.fingerprint", copy_id),
        ("tags", "cicy.test_digest", number // 100),
    ):
        query = f"UPDATE {table} SET value = ? WHERE run_uuid = ? AND key = ?"
        connection.execute(query, [value, copy_id, key])


def run_benchmark() -> None:
    directory = Path("many_runs").absolute()
    directory.mkdir()
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{directory}/mlflow.db"}
    measure_command("cicy", "train", "random_forest", "--n-iter", 0, "--n-estimators", 5, **store)
    seconds = {}
    with closing(sqlite3.connect(directory / "mlflow.db")) as connection:
        ((run_id,),) = connection.execute("SELECT run_uuid FROM runs")
        for start, count in ((1, 200), (200, 2000)):
            for number in range(start, count):
                _copy_run(connection, run_id, number)
            connection.commit()
            for command in ("leaderboard", "report"):
                seconds[command, count] = measure_command("cicy", command, **store).seconds
    for command in ("leaderboard", "report"):
        small, large = seconds[command, 200], seconds[command, 2000]
        print(f"cicy {command}: {small:.1f} s and {large:.1f} s; ratio {large / small:.1f}")
