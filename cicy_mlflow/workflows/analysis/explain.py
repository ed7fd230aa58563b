"""The `explain` job: what a stored model uses, measured on its validation samples."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from cicy_mlflow.config.groups import SeedConfig
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.datasets.sources import parse_python_manifolds, read_source
from cicy_mlflow.errors import UserError
from cicy_mlflow.evaluation.explanations import (
    Example,
    compute_attributions,
    compute_importances,
    compute_projection,
    compute_shuffling_effects,
)
from cicy_mlflow.evaluation.plots.explanations import (
    plot_attributions,
    plot_projection,
    plot_shuffling,
)
from cicy_mlflow.evaluation.plots.style import has_several_points, save_figure
from cicy_mlflow.evaluation.plots.training import plot_importances
from cicy_mlflow.evaluation.tables import write_table
from cicy_mlflow.formats.markdown import format_code, format_list
from cicy_mlflow.formats.tables import RowGroup, Score, format_groups
from cicy_mlflow.geometry.hodge import compute_hodge_numbers
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.runs import start_run
from cicy_mlflow.workflows.run_logging import format_params, log_settings
from cicy_mlflow.workflows.scoring.stored_model import StoredModel, StoredModelConfig
from cicy_mlflow.workflows.train.run import RunResult

_MAX_SAMPLE_COUNT = 1000
_MAX_EXAMPLE_COUNT = 6
_NAMED_MANIFOLDS = {
    3: {
        "quintic": [[5]],
        "bicubic": [[3], [3]],
        "tetraquadric": [[2], [2], [2], [2]],
        "Schoen": [[1, 1], [3, 0], [0, 3]],
        "Tian-Yau": [[3, 0, 1], [0, 3, 1]],
    },
    4: {"sextic": [[6]], "degree (2, 5)": [[2], [5]], "degree (3, 4)": [[3], [4]]},
}


class ExplainConfig(SeedConfig, StoredModelConfig):
    """The parameters of an explanation."""

    manifolds: str = Field("", description="matrices to explain, in place of the default ones")


def run_explanation(raw_params: Mapping[str, Any]) -> RunResult:
    """Explain the model that `raw_params` name, and log the tables and figures to a new run."""
    with start_run("explain", format_params(raw_params)) as run:
        overrides = parse_params(ExplainConfig.model_fields, raw_params)
        config = ExplainConfig.from_overrides(overrides)
        model = StoredModel.from_overrides(overrides)
        bundle, data = model.bundle, model.data
        run.set_name(f"explain {bundle.metadata.algorithm} {data.targets.name}", config.run_name)
        run.log_params({"algorithm": bundle.metadata.algorithm})
        log_settings(run, model.get_settings() | {"seed": config.seed})
        run.log_dataset(data.dataset.name, data.dataset.checksum, data.dataset.path, "validation")
        indices = _select_validation_samples(model)
        batch, labels = model.batch[indices], data.get_labels(indices)
        tables = {
            "shuffling": compute_shuffling_effects(bundle, batch, labels, config.seed),
            "importances": compute_importances(bundle, batch, labels, config.seed),
        }
        if bundle.regressor.kind == "network":
            tables["projection"] = compute_projection(bundle, batch, labels)
            tables["projection"].insert(0, "id", data.get_column("id", indices))
            tables["attributions_mistakes"] = compute_attributions(
                bundle, _find_largest_errors(model, indices)
            )
            examples = _list_named_manifolds(model, config.manifolds)
            tables["attributions_manifolds"] = compute_attributions(bundle, examples)
        elif config.manifolds:
            logger.warning(
                f"Skipping manifolds: attributions are for networks, and {model.uri} is none."
            )
        tables = {name: table for name, table in tables.items() if len(table)}
        with TemporaryDirectory() as temp_directory:
            _write_artifacts(tables, model, Path(temp_directory), config.figures)
            run.log_artifacts(Path(temp_directory))
        metrics = {"val_rows": float(len(indices))} | {
            f"val_score_{record['target']}_{record['shuffled']}_shuffled": record["score"]
            for record in tables["shuffling"].to_dict("records")
        }
        run.log_metrics(metrics)
        group = _create_shuffling_group(tables["shuffling"], len(indices))
        run.set_description(_describe_explanation(model.uri, group, tables))
        logger.info(
            f"{format_groups([group], 'table')}The results are in {run.get_artifact_address('')}"
        )
        return RunResult(run.id, metrics, model.uri)


def _select_validation_samples(model: StoredModel) -> np.ndarray:
    """A stack was fitted on its validation samples, so they are in its training partition."""
    data, bundle = model.data, model.bundle
    indices = data.split.get_indices("val")
    if not len(indices):
        fitted = data.split.get_indices("train")
        indices = fitted[bundle.contains_validation_groups(data.get_column("manifold", fitted))]
    if len(indices) < 2:
        raise UserError(f"{data.dataset.name} holds no validation rows of {model.uri}")
    return indices[:_MAX_SAMPLE_COUNT]


def _find_largest_errors(model: StoredModel, indices: np.ndarray) -> list[Example]:
    """Return the samples among `indices` with the largest errors, each for its worst target."""
    _, batch, raw = model.predict_samples(indices)
    labels = model.data.get_labels(indices)
    metadata = model.bundle.metadata
    columns = zip(metadata.targets, raw.T, labels.T, metadata.offsets, strict=True)
    is_wrong = np.column_stack([t.decode_outputs(r, offset) != y for t, r, y, offset in columns])
    errors = np.abs(raw - labels) * is_wrong
    ids = model.data.get_column("id", indices)
    examples = []
    for index in np.argsort(-errors.max(axis=1), kind="stable")[:_MAX_EXAMPLE_COUNT]:
        if errors[index, column := int(errors[index].argmax())]:
            examples.append(Example(ids[index], batch[[index]], column, labels[index, column]))
    return examples


def _list_named_manifolds(model: StoredModel, source: str) -> list[Example]:
    """Return the matrices in `source`, or else default ones, that the model can take."""
    bundle = model.bundle
    metadata = bundle.metadata
    if source:
        chunk = next(read_source(source))
        names = [record.id or f"matrix {number}" for number, record in enumerate(chunk.records, 1)]
        batch = parse_python_manifolds(chunk.batch[: 2 * _MAX_EXAMPLE_COUNT].tolist()).batch
    else:
        matrix_by_name = _NAMED_MANIFOLDS[metadata.dimension.value]
        names = list(matrix_by_name)
        batch = parse_python_manifolds(list(matrix_by_name.values())).batch
    batch = bundle.preprocess_batch(batch)
    labels = compute_hodge_numbers(batch, metadata.dimension).get(metadata.targets.columns[0])
    is_supported = bundle.is_supported_shape(batch)
    if skipped_count := len(names) - is_supported.sum():
        logger.warning(
            f"Skipping {skipped_count} of the manifolds, which are too large for the model or come "
            f"after the first {2 * _MAX_EXAMPLE_COUNT}."
        )
    return [
        Example(names[index], batch[[index]], 0, None if labels is None else labels[index])
        for index in np.flatnonzero(is_supported)
    ]


def _write_artifacts(
    tables: Mapping[str, pd.DataFrame], model: StoredModel, directory: Path, draws_figures: bool
) -> None:
    plot_by_name = {
        "shuffling": plot_shuffling,
        "importances": plot_importances,
        "projection": lambda table: plot_projection(table, model.data.targets.columns),
        "attributions_mistakes": lambda table: plot_attributions(
            table, "The worst validation mistakes"
        ),
        "attributions_manifolds": lambda table: plot_attributions(table, "Named manifolds"),
    }
    for name, table in tables.items():
        write_table(table, directory, name)
        if draws_figures and (has_several_points(table) or name.startswith("attributions")):
            save_figure(plot_by_name[name](table), directory / "plots" / name)


def _create_shuffling_group(table: pd.DataFrame, sample_count: int) -> RowGroup:
    rows = [
        {
            str(name): Score(value) if isinstance(value, float) else value
            for name, value in record.items()
        }
        for record in table.to_dict("records")
    ]
    return RowGroup(
        f"On {sample_count:,} validation rows, with each matrix's order shuffled:", rows
    )


def _describe_explanation(uri: str, group: RowGroup, tables: Mapping[str, pd.DataFrame]) -> str:
    texts = {
        "importances": "what the score loses when a part of the input comes from another matrix",
        "attributions_mistakes": "how far each entry moves the output, against a degree one lower",
        "attributions_manifolds": "the same for named manifolds",
        "projection": "the last hidden layer on its two principal components, coloured by label",
    }
    paragraphs = [
        f"What {format_code(uri)} uses.",
        format_groups([group], "ui").strip(),
        "The shuffled matrices went straight to the model. In normal use it is never affected, "
        "unless it has `order=given`, since each matrix is first put in canonical order.",
        "In Artifacts, as tables and under `plots/`:",
        format_list(f"`{name}`: {text}" for name, text in texts.items() if name in tables),
    ]
    return "\n\n".join(paragraphs)
