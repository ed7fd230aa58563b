"""Reading and writing matrices in the formats under test."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from cicy_mlflow.formats.readers import ReadOptions, read_stream
from cicy_mlflow.formats.writers import write_chunks
from cicy_mlflow.workflows.hodge import iter_hodge_chunks
from tests.support.matrices import convert_chunks_to_rows, create_batch

OUTPUT_FORMATS = ("table", "csv", "jsonl", "json", "markdown", "latex", "mathematica")
TO_BRACES = str.maketrans("[]", "{}")


def collect_matrices(chunks):
    return [matrix for chunk in chunks for matrix in chunk.batch.tolist()]


def collect_records(chunks):
    return [record for chunk in chunks for record in chunk.records]


def read_content(content):
    """Return the chunks of a file whose content is the text or bytes `content`."""
    data = content if isinstance(content, bytes) else content.encode()
    return read_stream(io.BufferedReader(io.BytesIO(data)), "input", ReadOptions())


def read_matrices(content):
    return collect_matrices(read_content(content))


def compute_hodge_rows(source):
    """Return the rows that `cicy hodge` writes for `source`."""
    return convert_chunks_to_rows(iter_hodge_chunks(str(source)))


def format_chunks(chunks, output_format):
    file = io.StringIO()
    write_chunks(chunks, output_format, file)
    return file.getvalue()


def encode_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _encode_parquet_tensors(array):
    file = io.BytesIO()
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(array)
    parquet.write_table(pa.table({"matrix": tensors}), file)
    return file.getvalue()


def _format_rows(matrix):
    return "\n".join(" ".join(map(str, row)) for row in matrix)


def _format_block(matrix):
    return "Num : 1\n" + "\n".join(map(str, matrix))


def _pad_matrices(matrices):
    return create_batch(matrices).pad_entries((12, 15)).astype(int)


def _create_frame(matrices):
    return pd.DataFrame({"matrix": matrices})


_ENCODERS = {
    "json_list": json.dumps,
    "json_keyed_by_id": lambda matrices: json.dumps(
        {index: {"matrix": matrix} for index, matrix in enumerate(matrices)}, indent=1
    ),
    "jsonl_lists": lambda matrices: "\n".join(map(json.dumps, matrices)),
    "jsonl_objects": lambda matrices: "\n".join(
        json.dumps({"matrix": matrix}) for matrix in matrices
    ),
    "mathematica_list": lambda matrices: str(matrices).translate(TO_BRACES),
    "numpy_repr": lambda matrices: str([np.array(matrix) for matrix in matrices]),
    "plain_rows": lambda matrices: "\n\n".join(map(_format_rows, matrices)),
    "key_value_blocks": lambda matrices: "\n\n".join(map(_format_block, matrices)),
    "pandas_csv": lambda matrices: _create_frame(matrices).to_csv(),
    "pandas_parquet": lambda matrices: _create_frame(matrices).to_parquet(),
    "pandas_json": lambda matrices: _create_frame(matrices).to_json(),
    "pandas_json_table": lambda matrices: _create_frame(matrices).to_json(orient="table"),
    "parquet_tensors": lambda matrices: _encode_parquet_tensors(_pad_matrices(matrices)),
    "npy": lambda matrices: encode_npy(_pad_matrices(matrices)),
    "npy_fortran_order": lambda matrices: encode_npy(
        np.asfortranarray(_pad_matrices(matrices), np.float32)
    ),
}
ENCODINGS = tuple(_ENCODERS)


def encode_matrices(matrices, encoding):
    """Return the bytes of a file that holds `matrices` in `encoding`, one of ENCODINGS."""
    content = _ENCODERS[encoding](matrices)
    return content if isinstance(content, bytes) else content.encode()
