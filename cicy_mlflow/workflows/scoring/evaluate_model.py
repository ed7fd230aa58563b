"""Evaluating a stored model on any dataset, without the samples that it has seen."""

from collections.abc import Mapping
from typing import Any

from cicy_mlflow.config.groups import ScoringConfig
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.evaluate import ModelOutputs
from cicy_mlflow.formats.markdown import format_code
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.runs import start_run
from cicy_mlflow.training.splits import TEST
from cicy_mlflow.workflows.run_arguments import RunArguments, log_arguments
from cicy_mlflow.workflows.run_logging import format_params, log_settings
from cicy_mlflow.workflows.scoring.publishing import publish_evaluation
from cicy_mlflow.workflows.scoring.stored_model import StoredModel, StoredModelConfig
from cicy_mlflow.workflows.train.run import RunResult
from cicy_mlflow.workflows.train.run_metadata import log_data_metadata


class EvaluateConfig(ScoringConfig, StoredModelConfig):
    """The parameters of an evaluation."""


def run_evaluation(raw_params: Mapping[str, Any]) -> RunResult:
    """Score the model that `raw_params` name on their dataset, and log the result as a run."""
    with start_run("evaluate", format_params(raw_params)) as run:
        overrides = parse_params(EvaluateConfig.model_fields, raw_params)
        test_filter = EvaluateConfig.from_overrides(overrides).test_filter
        model = StoredModel.from_overrides(overrides)
        data, metadata = model.data, model.bundle.metadata
        data.split.apply_filter(data.dataset, test_filter, (TEST,))
        counts, summary = _count_excluded_samples(model)
        logger.info(summary)
        indices = {name: data.split.get_indices(name) for name in ("val", "test")}
        if not len(indices["test"]):
            raise UserError(f"no row of {data.dataset.name} is left to test {model.uri}. {summary}")
        name = (
            f"evaluate {metadata.algorithm} {data.targets.name} {data.dataset.name} {test_filter}"
        )
        run.set_name(name.strip(), model.config.run_name)
        run.log_params({"algorithm": metadata.algorithm})
        log_settings(run, model.get_settings() | {"test_filter": test_filter, "split": "unseen"})
        log_data_metadata(run, data, "evaluation")
        log_arguments(run, RunArguments(overrides | {"model": model.uri}))
        run.set_tags({"cicy.model": model.uri})
        by_partition = {k: model.predict_samples(v) for k, v in indices.items() if len(v)}
        condition = f" with {format_code(test_filter)}" if test_filter else ""
        introduction = (
            f"{format_code(model.uri)}, which learned from `{metadata.dataset}`, is tested on the "
            f"rows of `{data.dataset.name}`{condition}. {summary}"
        )
        outputs = ModelOutputs(metadata, by_partition, model.bundle)
        metrics = publish_evaluation(run, data, outputs, introduction, model.config.figures, counts)
        return RunResult(run.id, metrics, model.uri)


def _count_excluded_samples(model: StoredModel) -> tuple[dict[str, float], str]:
    """Return metrics that count the samples which are not tested, and a summary of them."""

    def count_samples(partition: str) -> int:
        return len(model.data.split.get_indices(partition))

    counts = {
        "that the model trained on": count_samples("train"),
        "that it was validated on": count_samples("val"),
        "that repeat another row's group": count_samples("twin"),
        "that are too large for it": model.oversized_count,
        "that fail the filter": count_samples("filtered") - model.oversized_count,
    }
    parts = [
        f"{count:,} {text}" for i, (text, count) in enumerate(counts.items()) if count or not i
    ]
    summary = f"Of {len(model.data.split.sample_indices):,} rows, left out: {', '.join(parts)}."
    return {"seen_rows": count_samples("train"), "oversized_rows": model.oversized_count}, summary
