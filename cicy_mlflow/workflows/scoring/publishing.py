"""Evaluating outputs, and logging the result to a run that saves no model."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from cicy_mlflow.evaluation.descriptions import describe_run
from cicy_mlflow.evaluation.evaluate import ModelOutputs
from cicy_mlflow.evaluation.results import evaluate_outputs, write_artifacts
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.runs import Run
from cicy_mlflow.tracking.store import get_store_name
from cicy_mlflow.training.split_dataset import SplitDataset


def publish_evaluation(
    run: Run,
    data: SplitDataset,
    outputs: ModelOutputs,
    introduction: str,
    draws_figures: bool,
    counts: Mapping[str, float] = {},
) -> dict[str, float]:
    """Score `outputs` on `data`, log the result to `run`, and return its metrics and `counts`.

    `introduction` starts the run's description. Figures are drawn if `draws_figures`.
    """
    evaluation = evaluate_outputs(data, outputs, counts)
    logger.info("\n".join(evaluation.lines))
    with TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        notes = write_artifacts(data.targets, evaluation.tables, directory, draws_figures)
        run.log_artifacts(directory)
    run.log_metrics(evaluation.metrics)
    run.set_description(describe_run(introduction, evaluation.lines, notes))
    logger.info(f"Run {run.id} finished, in {get_store_name()}")
    return evaluation.metrics
