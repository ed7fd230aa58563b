"""The output of `cicy predict`: a model's predictions next to the exact values."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import Field

from cicy_mlflow.config.groups import ReadConfig
from cicy_mlflow.config.parsing import parse_params
from cicy_mlflow.constants import EXTENSION_BY_OUTPUT_FORMAT
from cicy_mlflow.datasets.labels import SolvedChunk, solve_chunks
from cicy_mlflow.datasets.sources import read_source
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.output import open_output
from cicy_mlflow.formats.readers.streams import DEFAULT_READ_OPTIONS, ReadOptions, RecordChunk
from cicy_mlflow.formats.writers import ColumnChunk, write_chunks
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import create_prediction_table, create_shape_error
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking import runs
from cicy_mlflow.tracking.model_uri import load_default_model, load_model
from cicy_mlflow.tracking.registry import LoadedModel
from cicy_mlflow.workflows.hodge import add_matrix_columns
from cicy_mlflow.workflows.run_logging import log_settings

_PREVIEW_RECORD_COUNT = 20
_MAX_LOGGED_RECORDS = 10


class PredictConfig(ReadConfig):
    """The parameters of the `predict` entry point."""

    input: str = Field("", description="a file, a list's name, or an inline matrix")
    model: str = Field("", description="an algorithm, a registered name, a URI, a run id or a file")
    format: Literal[*EXTENSION_BY_OUTPUT_FORMAT] = Field(  # type: ignore[valid-type]
        "csv", description="the format of the logged predictions"
    )
    trust_code: bool = Field(False, description="let the model run its author's code")


@dataclass
class _PredictionCounts:
    """Totals over all chunks. `by_outcome` is keyed by the `seen` and `agrees` columns."""

    oversized: int = 0
    by_outcome: Counter[tuple[bool, bool]] = field(default_factory=Counter)


def iter_prediction_chunks(
    source: str,
    model: str | None,
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
    trust_code: bool = False,
) -> Iterator[ColumnChunk]:
    """Yield the output columns of `model` for the matrices in `source`, parsed with `read_options`.

    If `model` is None or "auto", the best champion for the input's dimension is used.
    `trust_code` lets the model run the code that it was saved with.
    """
    loaded_model, chunks = _load_model_and_input(source, model, read_options, trust_code)
    yield from _predict_chunks(loaded_model.bundle, chunks)


def run_prediction(raw_params: Mapping[str, Any]) -> None:
    """Log the predictions that `raw_params` request as a run's artifact, and print the first."""
    with runs.start_run("predict", raw_params) as run, TemporaryDirectory() as temp_directory:
        config = PredictConfig.from_overrides(parse_params(PredictConfig.model_fields, raw_params))
        if not config.input:
            raise UserError("input is empty; expected the matrices to predict, as -P input=FILE")
        loaded_model, chunks = _load_model_and_input(
            config.input, config.model, config.read_options, config.trust_code
        )
        uri = loaded_model.uri
        run.set_name(f"predict with {uri}")
        log_settings(run, dict(config) | {"model": uri})
        path = Path(temp_directory, f"predictions{EXTENSION_BY_OUTPUT_FORMAT[config.format]}")
        run.set_description(
            f"The predictions of `{uri}`, next to the exact values, are in `{path.name}`."
        )
        predictions = _predict_chunks(loaded_model.bundle, chunks)
        first_chunk = next(predictions)
        with open_output(path) as file:
            write_chunks(chain([first_chunk], predictions), config.format, file)
        run.log_artifacts(Path(temp_directory))
        preview = {name: column[:_PREVIEW_RECORD_COUNT] for name, column in first_chunk.items()}
        write_chunks([preview], "table", sys.stdout)
        logger.info(f"All the predictions are in {run.get_artifact_address(path.name)}")


def _load_model_and_input(
    source: str, model: str | None, read_options: ReadOptions, trust_code: bool
) -> tuple[LoadedModel, Iterator[RecordChunk]]:
    """Read the first chunk before loading, since the input's dimension selects the model."""
    chunks = read_source(source, read_options)
    first_chunk = next(chunks)
    input_dimension = first_chunk.dimension
    if model and model.lower() != "auto":
        loaded_model = load_model(model, trust_code, input_dimension)
    else:
        loaded_model = load_default_model(input_dimension, trust_code)
    model_dimension = loaded_model.bundle.metadata.dimension
    if model_dimension is not input_dimension:
        raise UserError(
            f"the input holds {input_dimension.noun}s, and {loaded_model.uri} takes "
            f"{model_dimension.noun}s"
        )
    return loaded_model, chain([first_chunk], chunks)


def _predict_chunks(bundle: ModelBundle, chunks: Iterator[RecordChunk]) -> Iterator[ColumnChunk]:
    counts = _PredictionCounts()
    for solved in solve_chunks(chunks):
        yield add_matrix_columns(solved, _create_prediction_columns(bundle, solved, counts), {})
    _log_summary(counts)


def _log_summary(counts: _PredictionCounts) -> None:
    for is_seen, relation in ((False, "not in"), (True, "in")):
        error_count = counts.by_outcome[is_seen, False]
        if total_count := error_count + counts.by_outcome[is_seen, True]:
            logger.info(
                f"Manifolds {relation} the model's training rows: the learned values disagree "
                f"with the exact ones for {error_count} of {total_count}."
            )
    if counts.oversized:
        logger.warning(
            f"Matrices too large for the model, which get no prediction: {counts.oversized}."
        )


def _create_prediction_columns(
    bundle: ModelBundle, solved: SolvedChunk, counts: _PredictionCounts
) -> ColumnChunk:
    """Return the predictions and exact values for the records of `solved`, and update `counts`."""
    solved_indices = np.flatnonzero(solved.is_solved)
    batch = bundle.preprocess_batch(solved.chunk.batch[solved_indices])
    is_supported = bundle.is_supported_shape(batch)
    for index in np.flatnonzero(~is_supported).tolist():
        counts.oversized += 1
        if counts.oversized <= _MAX_LOGGED_RECORDS:
            record = solved.chunk.records[solved_indices[index]]
            error = create_shape_error(bundle.metadata, batch, index)
            logger.warning(f"{record.description}: {error}")
    exact_values = {name: values[is_supported] for name, values in solved.values.items()}
    table = create_prediction_table(
        bundle, batch[is_supported], exact_values, solved.identities.manifold_ids[is_supported]
    )
    if "agrees" in table:
        counts.by_outcome.update(zip(table["seen"].tolist(), table["agrees"].tolist(), strict=True))
    columns = {str(name): np.full(len(solved_indices), None) for name in table}
    for name, column in columns.items():
        values = table[name].to_numpy()
        if values.dtype == np.float32:
            # Keep the shortest decimal that identifies the float32, not the digits of its float64.
            values = values.astype(str).astype(float)
        column[is_supported] = values.tolist()
    # A matrix that is too large still has its exact values.
    columns |= {f"{name}_exact": solved.values[name] for name in solved.chunk.dimension.hodge_names}
    columns["euler"] = solved.values["euler"]
    return {name: solved.expand_to_records(column) for name, column in columns.items()}
