"""The query layer: scored runs of any release, with their settings, scores and test digests."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from cicy_mlflow.errors import UserError
from cicy_mlflow.geometry.dimensions import THREEFOLD
from cicy_mlflow.models.targets import Target, Targets
from cicy_mlflow.tracking import queries
from cicy_mlflow.tracking.runs import format_run_link
from cicy_mlflow.tracking.ui import TRAINING_VIEW_QUERY
from cicy_mlflow.training.metrics import MetricKey, get_primary_metrics
from cicy_mlflow.training.split_dataset import compute_test_digest

DIGEST_TAG = "cicy.test_digest"
SEARCHED_TAG = "cicy.searched"
SCORED_JOBS = ("train", "repeats", "predictions", "evaluate")

_RESOLVED_PREFIX = "resolved."
# These decide the test samples, or change no score. Runs that differ in `seed` are replicates.
_NON_SETTINGS = {
    "dataset", "dataset_checksum", "field", "input_format", "target", "split", "split_seed",
    "groups", "threshold", "outliers", "test_filter", "repeats", "seed", "run_name", "resume",
    "scheduler", "figures", "curve", "trust_code", "fitted_fraction",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class RunSummary:
    """What the store holds about one run, apart from its artifacts."""

    run_id: str
    experiment_id: str
    name: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    start_time: int = 0

    @classmethod
    def from_run(cls, run: Any) -> RunSummary:
        """Return the summary of MLflow's `run`."""
        info, data = run.info, run.data
        return cls(
            info.run_id,
            info.experiment_id,
            info.run_name,
            data.params,
            data.metrics,
            data.tags,
            info.start_time,
        )

    def get_param(self, name: str, default: Any = None) -> Any:
        """Return the resolved parameter `name` as text, or else `default`."""
        return self.params.get(f"{_RESOLVED_PREFIX}{name}", default)

    def get_metric(self, key: MetricKey | str, statistic: str = "mean") -> float | None:
        """Return the metric `key`, or its `statistic` if the run has repeats, or None."""
        return self.metrics.get(f"{key}_{statistic}" if self.job == "repeats" else str(key))

    def get_score(self, partition: str) -> float | None:
        """Return the mean of the ranking metrics on `partition`, or None if it was not scored."""
        scores = [self.get_metric(key) for key in get_primary_metrics(partition, self.targets)]
        return None if None in scores else fmean(score or 0 for score in scores)

    def read_table(self, stem: str) -> pd.DataFrame | None:
        """Return the run's table with the file name `stem`, or None."""
        names = [target.name for target in self.targets if target.kind == "category"]
        text_columns = [name + suffix for name in names for suffix in ("", "_exact", "_learned")]
        return queries.read_run_table(self.run_id, stem, text_columns)

    def read_predictions(self) -> pd.DataFrame | None:
        """Return the run's table of test predictions, or None."""
        table = self.read_table("test_predictions")
        # Release 0.1 logged the hashes as `id`.
        return None if table is None else table.assign(hash=table.get("hash", table["id"]))

    @property
    def job(self) -> str:
        """The kind of run, such as train or sweep."""
        return self.tags.get("cicy.job", "")

    @property
    def link(self) -> str:
        """The link to the run's page, from any other page of the UI."""
        return f"{format_run_link(self.experiment_id, self.run_id)}?{TRAINING_VIEW_QUERY}"

    @property
    def algorithm(self) -> str:
        """The name of the model."""
        return self.params.get("algorithm", "")

    @property
    def dataset(self) -> str:
        """The name of the dataset."""
        return self.tags.get("cicy.dataset") or self.get_param("dataset", "")

    @property
    def repeat_count(self) -> int:
        """The number of data splits."""
        return int(self.get_param("repeats", 1))

    @property
    def row_limit(self) -> int | None:
        """`max_rows` if it excluded any sample, as is assumed of 0.2's parents of repeats."""
        max_rows = int(self.get_param("max_rows", 0))
        return max_rows if 0 < max_rows <= (self.get_metric("train_rows") or max_rows) else None

    @cached_property
    def targets(self) -> Targets:
        """The targets, without their categories."""
        name = self.get_param("target", self.params.get("target", "h11"))
        if "cicy.outputs" not in self.tags:  # release 0.1 learned only a threefold's Hodge numbers
            return Targets.from_hodge_name(name, THREEFOLD)
        columns = self.tags["cicy.outputs"].split(",")
        kinds: list[Any] = self.tags["cicy.kind"].split(",") * len(columns)
        return Targets(name, tuple(map(Target, columns, kinds, strict=False)))

    @cached_property
    def settings(self) -> dict[str, str]:
        """The parameters that determine the model, apart from its seed. A searched one is auto."""
        rounding = [] if "rounding" in self.params else ["rounding"]  # for runs without the tag
        searched_names = self.tags.get(SEARCHED_TAG, ",".join(rounding)).split(",")
        settings = {}
        for key, value in self.params.items():
            name = key.removeprefix(_RESOLVED_PREFIX)
            if name != key and (base_name := name.rpartition(".")[2]) not in _NON_SETTINGS:
                settings[name] = "auto" if base_name in searched_names else value
        return settings

    @property
    def test_digest(self) -> str:
        """The logged digest of the test samples and their labels, or empty for an old run."""
        return self.tags.get(DIGEST_TAG, "")


class RunGroup(NamedTuple):
    """The `runs` whose test samples and labels have one `digest`, oldest first."""

    digest: str
    runs: list[RunSummary]


def load_summary(run_id: str) -> RunSummary:
    """Return the summary of the run `run_id`."""
    return RunSummary.from_run(queries.get_run(run_id))


def search_summaries(tags: Mapping[str, str], experiment_id: str | None = None) -> list[RunSummary]:
    """Return the finished runs with `tags`, oldest first, in `experiment_id` or else in all."""
    return list(map(RunSummary.from_run, queries.search_finished_runs(tags, experiment_id)))


def search_comparable_groups() -> list[RunGroup]:
    """Return the scored runs in groups, with each parent of repeats in place of its children."""
    runs = [run for job in SCORED_JOBS for run in search_summaries({"cicy.job": job})]
    parent_ids = {run.run_id for run in runs if run.job == "repeats"}
    digest_by_key: dict[tuple, str] = {}
    groups: dict[str, list[RunSummary]] = {}
    for run in runs:
        if run.tags.get("mlflow.parentRunId") not in parent_ids:
            digest = run.test_digest or _infer_digest(run, digest_by_key)
            groups.setdefault(digest, []).append(run)
    return list(map(RunGroup._make, groups.items()))


def combine_digests(digests: Iterable[str]) -> str:
    """Return one digest for the test samples of several splits, which have `digests`."""
    first, *others = distinct = sorted(set(digests))
    return sha256(" ".join(distinct).encode()).hexdigest()[: len(first)] if others else first


def _infer_digest(run: RunSummary, digest_by_key: dict[tuple, str]) -> str:
    """Compute the digest that an old run lacks, once for all runs with the same split."""
    names = (
        "dataset_checksum",
        "split",
        "split_seed",
        "groups",
        "threshold",
        "outliers",
        "repeats",
    )
    key = (run.dataset, run.targets.name, *map(run.get_param, names))
    if key not in digest_by_key:
        digest_by_key[key] = repr(key)
        with suppress(UserError, OSError):  # its artifacts may be unavailable
            if (table := run.read_predictions()) is not None:
                labels = {name: table[f"{name}_exact"] for name in run.targets.columns}
                digest_by_key[key] = compute_test_digest(table["hash"], labels)
    return digest_by_key[key]
