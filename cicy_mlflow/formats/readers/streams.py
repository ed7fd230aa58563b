"""Reading a file, a text or a byte stream of any supported format as chunks of valid matrices."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.errors import InvalidMatrixError, UserError
from cicy_mlflow.formats.readers.ambient import check_ambient_fields
from cicy_mlflow.formats.readers.binary import NPY_MAGIC, PARQUET_MAGIC, read_npy, read_parquet
from cicy_mlflow.formats.readers.detection import read_cell, read_text_records
from cicy_mlflow.formats.readers.records import Expression, Record, create_expression_error
from cicy_mlflow.formats.readers.unsupported import HEADER_SIZE, identify_unsupported_format
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.dimensions import Dimension
from cicy_mlflow.geometry.validation import get_common_dimension, validate_matrices

RECORD_CHUNK_SIZE = 8192
_MAX_CHUNK_ROW_COUNT = 2**17  # bounds the memory of a chunk of heavily padded matrices
_GZIP_MAGIC = b"\x1f\x8b"


class ReadOptions(NamedTuple):
    """The user's overrides of automatic detection.

    `field` names the field that holds the matrix, and `input_format` the format of a text.
    """

    field: str | None = None
    input_format: str | None = None


DEFAULT_READ_OPTIONS = ReadOptions()


class RecordChunk(NamedTuple):
    """Consecutive valid matrices of one input, in `batch`, and their `records`.

    `is_product` marks the product manifolds, so that they can be reported without an error.
    """

    records: list[Record]
    batch: MatrixBatch
    is_product: np.ndarray
    dimension: Dimension

    @property
    def is_quotient(self) -> np.ndarray:
        """Return whether each record states a quotient by a group, whose action is unknown."""
        flags = [bool(record.quotient) for record in self.records]
        return np.array(flags or [False] * len(self.batch), bool)


def read_text(text: str, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Iterator[RecordChunk]:
    """Return the chunks of matrices that are written in `text`, read with `options`."""
    file = io.BufferedReader(io.BytesIO(os.fsencode(text)))
    return read_stream(file, "the typed matrix", options)


def read_file(path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Iterator[RecordChunk]:
    """Return the chunks of matrices in the file at `path`, read with `options`."""
    return read_stream(*_open_file(path), options)


def read_file_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Yield the records in the file at `path`, without parsing the field that `options` selects."""
    with _open_stream(*_open_file(path)) as file:
        yield from _read_records(file, options)


def read_stream(file: Any, source_name: str, options: ReadOptions) -> Iterator[RecordChunk]:
    """Yield the chunks of matrices in the buffered binary `file`, read with `options`.

    The content may be gzipped. Errors start with `source_name`, and `file` is closed at the end.
    """
    with _open_stream(file, source_name) as content:
        yield from create_chunks(map(parse_entries, _read_records(content, options)))


def create_chunks(records: Iterable[Record]) -> Iterator[RecordChunk]:
    """Yield `records` in validated chunks. There must be at least one, all of one dimension."""
    dimension = None
    for group in _group_records(records):
        chunk = _validate_records(group, dimension)
        dimension = chunk.dimension
        yield chunk
    if dimension is None:
        raise UserError("the input holds no matrix; expected at least one")


def _open_file(path: Path) -> tuple[Any, str]:
    """Return the open binary file at `path`, and its absolute path."""
    path = path.expanduser().absolute()
    try:
        return path.open("rb"), str(path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def _open_stream(file: Any, source_name: str) -> Iterator[Any]:
    """Yield the uncompressed content of `file`, and start each error with `source_name`."""
    try:
        with ExitStack() as stack:
            stack.enter_context(file)
            if file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            yield file
    except UserError as error:
        raise UserError(f"{source_name}: {error}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{source_name}: the input is not UTF-8 text; save it as UTF-8") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(
            f"{source_name}: the gzip file is corrupt or truncated ({error})"
        ) from error


def parse_entries(record: Record) -> Record:
    """Return `record` with its entries parsed, if they are text."""
    if isinstance(record.entries, Expression):
        raise create_expression_error(record.description, record.entries.prefix)
    if not isinstance(record.entries, str):
        return record
    try:
        cell_record = read_cell(record.entries)
    except UserError as error:
        raise UserError(f"{record.description}: {error}") from error
    return record._replace(
        entries=cell_record.entries,
        labels={**cell_record.labels, **record.labels},
        quotient=cell_record.quotient or record.quotient,
    )


def _read_records(file: Any, options: ReadOptions) -> Iterator[Record]:
    header = file.peek(HEADER_SIZE)
    if header.startswith(NPY_MAGIC):
        return read_npy(file)
    if header.startswith(PARQUET_MAGIC):
        return read_parquet(file, options.field)
    if description := identify_unsupported_format(header):
        raise UserError(f"the file is {description}; expected CSV, JSON, Parquet, .npy or text")
    text_file = io.TextIOWrapper(file, encoding="utf-8-sig")
    return read_text_records(text_file, options.field, options.input_format)


def _group_records(records: Iterable[Record]) -> Iterator[list[Record]]:
    group = []
    row_count = 0
    for record in records:
        group.append(record)
        if isinstance(record.entries, list | np.ndarray):
            row_count += len(record.entries)
        if len(group) == RECORD_CHUNK_SIZE or row_count > _MAX_CHUNK_ROW_COUNT:
            yield group
            group = []
            row_count = 0
    if group:
        yield group


def _validate_records(records: list[Record], expected_dimension: Dimension | None) -> RecordChunk:
    try:
        batch, is_product = validate_matrices([record.entries for record in records])
        check_ambient_fields(records, batch)
        dimension = get_common_dimension(batch, expected_dimension)
    except InvalidMatrixError as error:
        raise UserError(f"{records[error.index].description}: {error}") from error
    return RecordChunk(records, batch, is_product, dimension)
