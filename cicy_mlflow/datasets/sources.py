"""Input sources: files, standard input, catalog names, ids, inline matrices and Python values."""

import gzip
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cicy_mlflow.constants import BUILT_IN_CATALOGS, FOURFOLDS
from cicy_mlflow.datasets.catalogs.builtin import Catalog, read_threefold_catalog
from cicy_mlflow.datasets.catalogs.fourfolds import read_cached_fourfolds
from cicy_mlflow.datasets.catalogs.user_catalogs import (
    get_user_catalog_path,
    list_user_catalog_names,
)
from cicy_mlflow.datasets.manifold_ids import load_catalog
from cicy_mlflow.errors import InvalidMatrixError, ProductError, UserError
from cicy_mlflow.formats.readers.ambient import (
    check_ambient_column,
    check_ambient_fields,
    find_ambient_fields,
)
from cicy_mlflow.formats.readers.records import (
    Record,
    create_record,
    find_quotient_index,
    is_matrix_key,
)
from cicy_mlflow.formats.readers.streams import (
    DEFAULT_READ_OPTIONS,
    RECORD_CHUNK_SIZE,
    ReadOptions,
    RecordChunk,
    parse_entries,
    read_file,
    read_stream,
    read_text,
)
from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.validation import get_common_dimension, validate_matrices

if TYPE_CHECKING:
    import pandas as pd

_OXFORD_URL = "www-thphys.physics.ox.ac.uk/projects/CalabiYau/cicylist"
_INLINE_MATRIX_PATTERN = re.compile(r"[\[{(\n\\\u2119]|^[\d\s,;|.P^-]+$")


def resolve_catalog_name(source: str) -> str | None:
    """Return the built-in or user catalog that `source` names, or None.

    Case is ignored, unless a file with the exact name `source` exists.
    """
    name = source if os.path.lexists(source) else source.strip().lower()
    return name if name in BUILT_IN_CATALOGS or name in list_user_catalog_names() else None


def read_source(
    source: str, read_options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Iterator[RecordChunk]:
    """Return the record chunks of `source`, parsed with `read_options`.

    `source` is "-" for standard input, a catalog name, a path, a matrix id, CATALOG:ID or an
    inline matrix.
    """
    if source == "-":
        return read_stream(sys.stdin.buffer, "standard input", read_options)
    if name := resolve_catalog_name(source):
        if name in BUILT_IN_CATALOGS:
            return _iter_record_chunks(load_catalog(name))
        return read_file(get_user_catalog_path(name))
    has_extension = re.search(r"\.[a-z]\w*$", source) and "\n" not in source
    if os.path.lexists(source) or (has_extension and not re.search(r"[\])]\.\w+$", source)):
        return read_file(Path(source), read_options)
    return _read_inline_source(source, read_options) or read_file(Path(source), read_options)


def _read_inline_source(
    text: str, read_options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Iterator[RecordChunk] | None:
    """Return the chunks of `text` if it is a matrix id, CATALOG:ID or a matrix, or else None."""
    if re.fullmatch(r"x[0-9a-f]{12}", text.strip().lower()):
        return _read_builtin_matrix(text.strip().lower())
    if match := re.fullmatch(r"([A-Za-z]\w*):([^\s\[{].*)", text):
        return _read_user_record(match[1].lower(), match[2])
    if text.isdecimal() and len(text) < 8 and int(text) not in (0, 5, 6):
        raise _create_record_id_error(text)
    return read_text(text, read_options) if _INLINE_MATRIX_PATTERN.search(text) else None


def parse_python_input(values: Any) -> RecordChunk:
    """Return the matrices in `values` as one chunk.

    `values` is one matrix or many, as nested lists, arrays or text, or a table with a `matrix`
    column.
    """
    if hasattr(values, "columns") and find_quotient_index(values.columns) is not None:
        values = values.astype(object).where(values.notna(), None).to_dict("records")
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        matrix_keys = [name for name in values if is_matrix_key(name, None)]
        if len(matrix_keys) != 1 and any(isinstance(name, str) for name in values):
            raise InvalidMatrixError(f"expected one column named 'matrix', not {[*values]}")
        chunk = parse_python_input(values[matrix_keys[0]] if matrix_keys else np.asarray(values))
        _check_ambient_columns(values, chunk.batch)
        return chunk
    if isinstance(values, str):
        return _concatenate_chunks(_read_inline_source(values) or read_text(values))
    if not isinstance(values, list | tuple):
        if not hasattr(values, "__array__") and not isinstance(values, Iterator):
            raise InvalidMatrixError(f"expected a matrix or a list of matrices, not {values!r:.40}")
        values = np.asarray(values) if hasattr(values, "__array__") else list(values)
    if isinstance(values, np.ndarray) and values.ndim == 0:
        return parse_python_input(values.item())
    if len(values) and all(isinstance(value, Mapping) and value for value in values):
        locations = (f"matrix {number}" for number in range(1, len(values) + 1))
        return _create_chunk(list(map(_convert_to_record, locations, values, strict=True)))
    return _create_chunk([values] if _is_single_matrix(values) else values)


def parse_python_manifolds(values: Any) -> RecordChunk:
    """Parse `values` as `parse_python_input` does, but raise for a product or a quotient."""
    chunk = parse_python_input(values)
    if chunk.is_product.any():
        error = ProductError(
            "the matrix is block-diagonal, so it describes a product manifold; expected a matrix "
            "with one block",
            int(chunk.is_product.argmax()),
        )
        raise error.add_position() if len(chunk.batch) > 1 else error
    for record in chunk.records:
        if record.quotient:
            raise InvalidMatrixError(
                f"{record.description} is a quotient by {record.quotient}, whose Hodge numbers "
                "depend on the group action; expected the covering manifold without the group"
            )
    return chunk


def copy_index(values: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the index of `values`, if that is a pandas object of equal length."""
    has_index = hasattr(values, "iloc") and len(values) == len(table)
    return table.set_axis(values.index) if has_index else table


def _convert_to_record(location: str, fields: Mapping[str, Any]) -> Record:
    pairs = (
        (name, value.tolist() if hasattr(value, "tolist") else value)
        for name, value in fields.items()
    )
    return create_record(location, pairs, None)


def _check_ambient_columns(table: Any, batch: MatrixBatch) -> None:
    names = list(table)
    for index in find_ambient_fields(tuple(names)):
        column = table[names[index]]
        if isinstance(column, str | int) or (len(batch) == 1 and isinstance(table, Mapping)):
            column = [column] * len(batch)
        try:
            check_ambient_column(names[index], list(column), batch)
        except InvalidMatrixError as error:
            raise error.add_position() from None


def _is_single_matrix(values: Any) -> bool:
    first_item = values[0] if len(values) else ""
    if isinstance(first_item, list | tuple | np.ndarray):
        return len(first_item) > 0 and np.isscalar(first_item[0])
    return np.isscalar(first_item) and not isinstance(first_item, str)


def _create_chunk(matrices: Any) -> RecordChunk:
    """Validate `matrices`. The chunk has records only if text or a `Record` may carry labels."""
    records: list[Record] = []
    try:
        is_numeric_array = getattr(matrices, "ndim", 0) > 1
        if not is_numeric_array and any(isinstance(matrix, str | Record) for matrix in matrices):
            for index, matrix in enumerate(matrices):
                is_record = isinstance(matrix, Record)
                record = matrix if is_record else Record(f"matrix {index + 1}", matrix)
                records.append(parse_entries(record))
            matrices = [record.entries for record in records]
        batch, is_product = validate_matrices(matrices)
        check_ambient_fields(records, batch)
        return RecordChunk(records, batch, is_product, get_common_dimension(batch))
    except InvalidMatrixError as error:
        raise (error.add_position() if len(matrices) > 1 else error) from None


def _concatenate_chunks(chunks: Iterator[RecordChunk]) -> RecordChunk:
    record_lists, batches, product_masks, dimensions = zip(*chunks, strict=True)
    records = [record for record_list in record_lists for record in record_list]
    batch = MatrixBatch.from_batches(batches)
    return RecordChunk(records, batch, np.hstack(product_masks), dimensions[0])


def _iter_record_chunks(
    catalog: Catalog, indices: np.ndarray | None = None
) -> Iterator[RecordChunk]:
    """Yield the matrices of `catalog` at `indices`, or all of them by default."""
    if indices is None:
        indices = np.arange(len(catalog.matrix_ids))
    for start in range(0, len(indices), RECORD_CHUNK_SIZE):
        chunk_indices = indices[start : start + RECORD_CHUNK_SIZE]
        records = [Record(f"record {index + 1}", None) for index in chunk_indices.tolist()]
        is_product = np.zeros(len(chunk_indices), bool)
        yield RecordChunk(records, catalog.batch[chunk_indices], is_product, catalog.dimension)


def _read_builtin_matrix(matrix_id: str) -> Iterator[RecordChunk]:
    for name in BUILT_IN_CATALOGS:
        catalog = read_cached_fourfolds() if name == FOURFOLDS else read_threefold_catalog(name)
        if catalog and (indices := np.flatnonzero(catalog.matrix_ids == matrix_id)).size:
            return _iter_record_chunks(catalog, indices[:1])
    # The four-folds come last, so `catalog` is None only if they are not cached.
    hint = "" if catalog else "; for a four-fold, first run: cicy data derive fourfolds"
    raise UserError(f"no built-in list contains a matrix with the id {matrix_id}{hint}")


def _read_user_record(catalog_name: str, record_id: str) -> Iterator[RecordChunk]:
    if catalog_name not in list_user_catalog_names():
        raise _create_record_id_error(record_id, catalog_name)
    with gzip.open(get_user_catalog_path(catalog_name), "rt", encoding="utf-8") as file:
        lines = [line for line in file if json.loads(line)["id"] == record_id]
    if not lines:
        raise UserError(f"the list {catalog_name} has no record with the id {record_id}")
    return read_text("".join(lines))


def _create_record_id_error(record_id: str, catalog_name: str | None = None) -> UserError:
    """Return the error for a `record_id` whose `catalog_name` is omitted or was never added."""
    if catalog_name is None and (user_catalog_names := list_user_catalog_names()):
        return UserError(
            f"{record_id} is not a matrix; to select that record of a list, use "
            f"{user_catalog_names[0]}:{record_id}"
        )
    catalog_name = catalog_name or "oxford"
    return UserError(
        f"{record_id:.40} looks like a record id, but no list named {catalog_name} has been added. "
        f"Oxford's cicylist.txt is published at {_OXFORD_URL}. With your copy of a list, run "
        f"`cicy data add {catalog_name} FILE`, and then use {catalog_name}:{record_id:.40}"
    )
