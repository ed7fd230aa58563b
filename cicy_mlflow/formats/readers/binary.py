"""The binary formats, NumPy's .npy and Parquet, read in chunks."""

import gzip
import io
import math
from collections.abc import Iterator
from json import JSONDecodeError
from tokenize import TokenError
from typing import Any

import numpy as np

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import (
    MAX_DOCUMENT_CHARACTERS,
    Record,
    create_missing_field_error,
    create_record,
    is_matrix_key,
)
from cicy_mlflow.geometry.validation import MAX_PADDED_SIDE

NPY_MAGIC = b"\x93NUMPY"
PARQUET_MAGIC = b"PAR1"

_NPY_CHUNK_ENTRY_COUNT = 2**18
_PARQUET_CHUNK_SIZE = 1024


def read_npy(file: Any) -> Iterator[Record]:
    """Yield a record for each matrix in the .npy `file`, which may hold several arrays."""
    record_count = 0
    while file.peek(1):
        for matrix in _read_npy_array(file, record_count):
            record_count += 1
            yield Record(f"record {record_count}", matrix)


def _read_npy_array(file: Any, previous_record_count: int) -> Iterator[Any]:
    """Yield the matrices of the next array in `file`."""
    npy = np.lib.format
    try:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_column_major, dtype = read_header(file)
    except (ValueError, SyntaxError, TypeError, TokenError) as error:
        if previous_record_count:
            reason = f"the data after record {previous_record_count} are not a .npy array"
        else:
            reason = "the .npy header is corrupt"
        raise UserError(f"{reason} ({error})") from error
    if dtype.kind == "O":
        raise UserError(
            "the array holds Python objects, and pickles are never opened; pad the matrices with "
            "zeros to one shape"
        )
    if dtype.kind not in "iuf":
        raise UserError(f"the array has the dtype {dtype.name}; expected integers or floats")
    if len(shape) not in (2, 3) or min(shape) < 1 or max(shape[-2:]) > MAX_PADDED_SIDE:
        raise UserError(
            f"the array has shape {shape}; expected (rows, columns) or (matrices, rows, columns), "
            f"with sides up to the limit of {MAX_PADDED_SIDE}"
        )
    matrix_count, row_count, column_count = (1, *shape)[-3:]
    entry_count = row_count * column_count
    # In Fortran order, the entries of each matrix are interleaved across the entire array.
    chunk_size = matrix_count if is_column_major else max(1, _NPY_CHUNK_ENTRY_COUNT // entry_count)
    if chunk_size * entry_count * dtype.itemsize > MAX_DOCUMENT_CHARACTERS:
        raise UserError(
            f"the array of shape {shape} exceeds the size limit for Fortran order, "
            f"{MAX_DOCUMENT_CHARACTERS:,} bytes; save it in C order"
        )
    order: Any = "F" if is_column_major else "C"
    for start in range(0, matrix_count, chunk_size):
        chunk_shape = (min(chunk_size, matrix_count - start), row_count, column_count)
        byte_count = math.prod(chunk_shape) * dtype.itemsize
        data = file.read(byte_count)
        if len(data) < byte_count:
            raise UserError(
                f"the file is truncated after record {previous_record_count + start}; "
                f"expected an array of shape {shape}"
            )
        yield from np.frombuffer(data, dtype).reshape(chunk_shape, order=order)


def read_parquet(file: Any, field: str | None) -> Iterator[Record]:
    """Yield a record for each row of the Parquet `file`; `field` may name the matrix column."""
    from pyarrow import ArrowException, parquet

    record_count = 0
    is_seekable = file.seekable() and not isinstance(file, gzip.GzipFile)
    source = file if is_seekable else io.BytesIO(file.read())
    try:
        table = parquet.ParquetFile(source)
        names = table.schema_arrow.names
        if not any(is_matrix_key(name, field) for name in names):
            raise create_missing_field_error("the table", names, field)
        pandas_metadata = table.schema_arrow.pandas_metadata or {}
        index_descriptor = next(iter(pandas_metadata.get("index_columns", ())), None)
        for batch in table.iter_batches(batch_size=_PARQUET_CHUNK_SIZE):
            for row in zip(*map(_convert_arrow_column, batch.columns), strict=True):
                value_by_name = dict(zip(names, row, strict=True))
                default_id = _get_index_label(index_descriptor, value_by_name, record_count)
                record_count += 1
                pairs = zip(names, row, strict=True)
                yield create_record(f"record {record_count}", pairs, field, default_id)
    except (ArrowException, JSONDecodeError, OSError) as error:
        raise UserError(f"the Parquet file is corrupt or truncated ({error})") from error


def _convert_arrow_column(column: Any) -> list[Any]:
    """Return `column` as Python values, with each tensor as nested lists.

    Arrow stores a tensor flat, with its shape in the type of the column or in each cell.
    """
    extension_name = getattr(column.type, "extension_name", "")
    if extension_name == "arrow.fixed_shape_tensor":
        return column.to_numpy_ndarray().tolist()
    if extension_name == "arrow.variable_shape_tensor":
        axes = getattr(column.type, "permutation", None)
        tensors = (np.reshape(cell["data"], cell["shape"]) for cell in column.storage.to_pylist())
        return [(tensor.transpose(axes) if axes else tensor).tolist() for tensor in tensors]
    return column.to_pylist()


def _get_index_label(descriptor: Any, row: dict[str, Any], row_index: int) -> str | None:
    """Return the label of `row` in the pandas index, or None if the index is the default range.

    pandas saves the `descriptor` of its index as a column name, or as the bounds of a range.
    """
    if isinstance(descriptor, dict) and (descriptor["start"], descriptor["step"]) != (0, 1):
        return str(descriptor["start"] + row_index * descriptor["step"])
    return str(row[descriptor]) if isinstance(descriptor, str) else None
