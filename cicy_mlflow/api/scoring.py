"""Scoring from Python: outputs that were made anywhere, and stored models."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from cicy_mlflow.api.datasets import LoadedSplit
from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.analysis.explain import run_explanation
from cicy_mlflow.workflows.scoring.evaluate_model import run_evaluation
from cicy_mlflow.workflows.scoring.predictions import score_predictions
from cicy_mlflow.workflows.train.run import RunResult


def log_predictions(
    data: LoadedSplit,
    *,
    test: Any,
    val: Any = None,
    train: Any = None,
    name: str = "external",
    params: Mapping[str, Any] | None = None,
    **settings: Any,
) -> RunResult:
    """Score a model's outputs for `data`, from `load_split`, as a run of the model `name`.

    `test`, `val` and `train` are arrays in the order of those partitions, mappings from ids, or
    tables with an `id` column or index. `params` are the model's own settings. The other `settings`
    are `rounding`, `figures` and `run_name`.

    >>> from cicy_mlflow import load_split
    >>> data = load_split("original", target="h11")
    >>> row_counts = [len(matrix) for matrix in data.test.matrices]
    >>> run = log_predictions(data, test=row_counts, name="row_count", figures=False)
    >>> run.metrics["test_accuracy_h11"] == run.metrics["test_baseline_h11_equals_m"]
    True
    """
    if not isinstance(data, LoadedSplit):
        raise UserError(f"data must be the result of load_split, not {type(data).__name__}")
    optional = {"train": train, "val": val}
    outputs = {k: v for k, v in optional.items() if v is not None} | {"test": test}
    return score_predictions(data.source, outputs, name, params or {}, settings)


def evaluate_model(model: str | PathLike[str], **settings: Any) -> RunResult:
    """Score the stored `model` on the rows of a dataset that it has not seen.

    The `settings` are those of `cicy evaluate`, such as `dataset`, `test_filter` and `trust_code`.
    """
    return run_evaluation({"model": model, **settings})


def explain_model(model: str | PathLike[str], **settings: Any) -> RunResult:
    """Log what the stored `model` uses, as tables and figures of its validation rows.

    The `settings` are those of `cicy explain`, such as `manifolds` and `trust_code`.
    """
    return run_explanation({"model": model, **settings})
