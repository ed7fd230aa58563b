"""The reader of matrices for the commands, `dataset=PATH`, and text passed to Python or a model."""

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

__all__ = [
    "DEFAULT_READ_OPTIONS",
    "RECORD_CHUNK_SIZE",
    "ReadOptions",
    "RecordChunk",
    "parse_entries",
    "read_file",
    "read_stream",
    "read_text",
]
