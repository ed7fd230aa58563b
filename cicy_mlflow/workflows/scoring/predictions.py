"""Scoring outputs that were made anywhere, as a run beside those that we trained."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from cicy_mlflow.config.groups import FigureConfig, RunNameConfig
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.descriptions import describe_split
from cicy_mlflow.evaluation.evaluate import ModelOutputs, PartitionOutputs
from cicy_mlflow.models.calibration import NEAREST_OFFSET
from cicy_mlflow.tracking.model_uri import NO_MODEL_TAG
from cicy_mlflow.tracking.runs import start_run
from cicy_mlflow.training.custom_params import get_param_name
from cicy_mlflow.training.estimators.params import Rounding
from cicy_mlflow.training.split_dataset import SplitDataset, SplitSource
from cicy_mlflow.workflows.run_logging import (
    format_params,
    format_resolved_params,
    log_settings,
)
from cicy_mlflow.workflows.run_summaries import SEARCHED_TAG
from cicy_mlflow.workflows.scoring.alignment import align_outputs
from cicy_mlflow.workflows.scoring.publishing import publish_evaluation
from cicy_mlflow.workflows.train.custom_algorithm import validate_name
from cicy_mlflow.workflows.train.packaging import create_metadata
from cicy_mlflow.workflows.train.run import RunResult
from cicy_mlflow.workflows.train.run_metadata import log_data_metadata

_NO_MODEL_REASON = "its outputs were made elsewhere"


class PredictionConfig(FigureConfig, RunNameConfig):
    """The parameters of scoring outputs."""

    rounding: Rounding = Field(NEAREST_OFFSET, description="how outputs become integers")


def score_predictions(
    source: SplitSource,
    outputs: Mapping[str, Any],
    name: str,
    model_params: Mapping[str, Any],
    raw_params: Mapping[str, Any],
) -> RunResult:
    """Score the `outputs` for each partition of `source`, as a run of the model `name`.

    `model_params` describe that model, and `raw_params` are those of `PredictionConfig`.
    """
    data, data_config, split_config = source
    with start_run("predictions", {"algorithm": name, **format_params(raw_params)}) as run:
        name = validate_name(name)
        config = PredictionConfig.from_overrides(
            parse_params(PredictionConfig.model_fields, raw_params)
        )
        model_params = _rename_params(model_params)
        by_partition = {
            partition: _align_partition(data, partition, values)
            for partition, values in outputs.items()
        }
        settings = [f"{key}={text}" for key, text in format_params(model_params).items()]
        run.set_name(" ".join([name, data.targets.name, *settings]), config.run_name)
        run.log_params(
            {"algorithm": name}
            | format_resolved_params({"target": data.targets.name, **split_config.holdout_key})
        )
        log_settings(
            run,
            dict(data_config) | dict(split_config) | {"rounding": config.rounding} | model_params,
        )
        log_data_metadata(run, data)
        run.set_tags({NO_MODEL_TAG: _NO_MODEL_REASON, SEARCHED_TAG: "none"})
        val = by_partition.get("val")
        offsets = [config.rounding] * len(data.targets)
        train_indices = data.split.get_indices("train")
        metadata = create_metadata(
            data, split_config, train_indices, val.raw if val else None, offsets
        )
        introduction = (
            f"The outputs of `{name}` for `{data.dataset.name}` were made elsewhere. **We did not "
            "see the training**, and cannot tell whether it kept to the training rows. If so: "
            + describe_split(metadata.split, split_config.test_filter)
        )
        model_outputs = ModelOutputs(replace(metadata, algorithm=name), by_partition)
        metrics = publish_evaluation(run, data, model_outputs, introduction, config.figures)
        return RunResult(run.id, metrics)


def _align_partition(data: SplitDataset, partition: str, outputs: Any) -> PartitionOutputs:
    indices = data.split.get_indices(partition)
    samples = data.dataset.table[["id", "hash"]].take(indices)
    raw = align_outputs(outputs, partition, samples, data.targets)
    return PartitionOutputs(indices, data.get_matrices(indices), raw)


def _rename_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `params` under names that differ from ours. Their `seed` marks replicates."""
    if not isinstance(params, Mapping):
        raise UserError(f"params must be a dict of your model's settings, not {params!r:.60}")
    renamed = {}
    for key, value in params.items():
        if not re.fullmatch(r"\w[\w -]{0,99}", name := str(key).replace(".", "__")):
            raise UserError(f"params has the name {key!r}; expected letters, digits, _, - and dots")
        renamed[name if name == "seed" else get_param_name(name, PredictionConfig)] = value
    return renamed
