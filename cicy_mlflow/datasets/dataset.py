"""Labelled datasets for training, read from a built-in catalog or from a user's file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, product
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from cicy_mlflow.constants import BUILT_IN_CATALOGS, BUILT_IN_TARGETS
from cicy_mlflow.datasets.catalogs.builtin import STUDY_RANGES, compute_checksum
from cicy_mlflow.datasets.catalogs.user_catalogs import (
    get_user_catalog_path,
    list_user_catalog_names,
)
from cicy_mlflow.datasets.columns import Column, ColumnReader, find_column, split_column_names
from cicy_mlflow.datasets.label_files import find_id_field, join_label_file
from cicy_mlflow.datasets.labels import LabelChecker, solve_chunks
from cicy_mlflow.datasets.manifold_ids import load_catalog
from cicy_mlflow.datasets.sources import resolve_catalog_name
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import Record
from cicy_mlflow.formats.readers.streams import (
    DEFAULT_READ_OPTIONS,
    ReadOptions,
    RecordChunk,
    read_file,
)
from cicy_mlflow.geometry.batch import COLUMN_AXIS, ROW_AXIS, MatrixBatch, Shape
from cicy_mlflow.geometry.dimensions import ALL_HODGE_NUMBERS, Dimension

_AXIS_BY_COLUMN = {"num_cp": ROW_AXIS, "num_eqs": COLUMN_AXIS}
_TABLE_COLUMNS = (*ALL_HODGE_NUMBERS, "euler", "proved", "favourable", "id", "hash", "manifold")


@dataclass(frozen=True, eq=False)
class Dataset:
    """The matrices in `batch`, and a `table` with one sample for each of them.

    The columns of `table` are `id` (the user's id if there is one, else the hash), `hash` (the id
    of the canonical matrix), `manifold`, the exact values, `favourable` and `is_reduced`.
    `file_columns` are those of a user's file that a target or a filter names, under that name.
    `name` appears in run and model names, and `source` is the catalog name or absolute path that
    the dataset was read from. `padded_shape` contains every matrix, and every matrix of a list that
    the file was joined to.
    """

    name: str
    source: str
    checksum: str
    dimension: Dimension
    batch: MatrixBatch
    table: pd.DataFrame
    padded_shape: Shape
    file_columns: Mapping[str, Column] = field(default_factory=dict)

    @property
    def path(self) -> Path | None:
        """The file that the dataset was read from, or None for a built-in catalog."""
        return None if self.source in BUILT_IN_CATALOGS else get_dataset_path(self.source)

    def get_column(self, name: str) -> Column:
        """Return the column `name`: a computed value, a count, an id or one of `file_columns`."""
        if name in self.file_columns:
            return self.file_columns[name]
        if name.lower() in _AXIS_BY_COLUMN:
            values = self.batch.shapes[:, _AXIS_BY_COLUMN[name.lower()]]
        elif name.lower() in _TABLE_COLUMNS and name.lower() in self.table:
            series = self.table[name.lower()]
            is_numeric_id = name.lower() == "id" and series.str.fullmatch(r"\d{1,18}").all()
            values = series.to_numpy(np.int64 if is_numeric_id else None)
        else:
            names = [*_AXIS_BY_COLUMN, *(name for name in _TABLE_COLUMNS if name in self.table)]
            raise UserError(f"{self.name} has no column {name!r}, only {', '.join(names)}")
        return Column(values, np.ones(len(values), bool))

    def is_outlier(self) -> np.ndarray:
        """Return a mask of the threefolds whose h11 or h21 is outside `STUDY_RANGES`."""
        in_range = [self.table[name].between(*bounds) for name, bounds in STUDY_RANGES.items()]
        return ~(in_range[0] & in_range[1]).to_numpy()

    def to_dataframe(self) -> pd.DataFrame:
        """Return the table with the documented columns, including the matrices."""
        table = self.table[["id", *self.dimension.value_names]].copy()
        table.insert(1, "ambient", self.batch.format_ambient_spaces())
        table["matrix"] = self.batch.tolist()
        return table.join(self.table.filter(["original_id", "manifold"]))


def read_dataset(
    source: str,
    order: str = "canonical",
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
    target: str = "",
    filter_columns: tuple[str, ...] = (),
) -> Dataset:
    """Return the dataset in `source`, which is a catalog name or a path.

    A file is parsed with `read_options`, and `order` is "canonical", or "given" to keep the row
    and column order of its matrices. Each name in `target` or `filter_columns` that is not built in
    selects a column of the file.
    """
    name = resolve_catalog_name(source)
    if name in BUILT_IN_CATALOGS:
        if order == "given":
            raise UserError(
                f"order=given is for files, but dataset={name} is a built-in list in canonical "
                "order; expected order=canonical"
            )
        return _load_builtin_dataset(name)
    path = get_dataset_path(source)
    if not path.exists():
        names = ", ".join([*BUILT_IN_CATALOGS, *list_user_catalog_names()])
        raise UserError(f"dataset must be {names} or a file, but {path} does not exist")
    if target in ALL_HODGE_NUMBERS:
        target = ""  # all Hodge targets use one cached dataset
    computed_names = (*_AXIS_BY_COLUMN, *_TABLE_COLUMNS)
    file_names = tuple(column for column in filter_columns if column.lower() not in computed_names)
    return _load_file_dataset(
        path, name or str(path), order, read_options, target, file_names, path.stat().st_mtime_ns
    )


def get_dataset_path(source: str) -> Path:
    """Return the file of `source`, which is the name of a user's catalog or a path."""
    name = resolve_catalog_name(source)
    return get_user_catalog_path(name) if name else Path(source).expanduser().absolute()


@lru_cache
def _load_builtin_dataset(name: str) -> Dataset:
    catalog = load_catalog(name)
    is_reduced = catalog.origin_ids is None or catalog.origin_ids == catalog.matrix_ids
    table = _create_table(
        catalog.matrix_ids,
        catalog.matrix_ids,
        catalog.manifold_ids,
        catalog.values,
        catalog.batch,
        is_reduced,
    )
    if catalog.origin_ids is not None:
        table["original_id"] = catalog.origin_ids
    batch = catalog.batch
    return Dataset(name, name, catalog.checksum, catalog.dimension, batch, table, batch.max_shape)


@lru_cache(maxsize=2)
def _load_file_dataset(
    path: Path,
    source: str,
    order: str,
    read_options: ReadOptions,
    target: str,
    filter_columns: tuple[str, ...],
    _mtime_ns: int,
) -> Dataset:
    """Return the dataset in `path`, without its product manifolds and quotients.

    Hodge numbers are always computed, never read from the file. `_mtime_ns` is only a cache key.
    """
    checker = LabelChecker()
    chunks, min_shape = _read_chunks(path, read_options)
    first_chunk = next(chunks)
    target_names = _list_target_columns(path, target, first_chunk.records[0])
    readers = {name: ColumnReader(name) for name in (*target_names, *filter_columns)}
    batches = []
    tables = []
    for solved in solve_chunks(chain([first_chunk], chunks), checker):
        canonical_batch, matrix_ids, manifold_ids, is_reduced = solved.identities
        dimension = solved.chunk.dimension
        if order == "given":
            batches.append(solved.chunk.batch[solved.is_solved])
        else:
            batches.append(canonical_batch)
        ids = np.array(solved.record_ids)[solved.is_solved]
        table = _create_table(
            ids, matrix_ids, manifold_ids, solved.values, canonical_batch, is_reduced
        )
        with _prefix_errors(path):
            for reader, record in product(readers.values(), solved.solved_records):
                reader.add_record(record)
        tables.append(table)
    batch = MatrixBatch.from_batches(batches)
    table = pd.concat(tables, ignore_index=True)
    if table.empty:
        raise UserError(
            f"{path} contains only product manifolds or quotients; expected at least one matrix "
            "whose Hodge numbers can be computed"
        )
    _check_mismatch_counts(path, checker, target)
    with _prefix_errors(path):
        columns = {name: reader.create_column() for name, reader in readers.items()}
    if any(readers[name].has_texts(table["id"]) for name in target_names):
        table["id"] = table["hash"]  # the reader took a column such as `label` for the id
    labels = [table[name].to_numpy() for name in dimension.hodge_names]
    labels += [array for name in target_names for array in _list_hashed_arrays(columns[name])]
    checksum = compute_checksum(batch, labels)
    stem = re.sub(r"[^\w-]+", "_", Path(path.name.removesuffix(".gz")).stem, flags=re.ASCII)[:60]
    name = f"{stem}-{checksum[:8]}" + ("-given" if order == "given" else "")
    row_count, column_count = np.maximum(batch.max_shape, min_shape).tolist()
    padded_shape = row_count, column_count
    return Dataset(name, source, checksum, dimension, batch, table, padded_shape, columns)


def _read_chunks(path: Path, read_options: ReadOptions) -> tuple[Iterator[RecordChunk], Shape]:
    """Return the records of `path`, and the largest shape of any list that it is joined to."""
    try:
        chunks = read_file(path, read_options)
        return chain([next(chunks)], chunks), (1, 1)
    except UserError:
        if id_field := find_id_field(path, read_options):
            return join_label_file(path, read_options._replace(field=id_field))
        raise


def _list_target_columns(path: Path, target: str, first_record: Record) -> list[str]:
    """Return the names in `target` that are not built in, and so must be columns of `path`."""
    field_names = tuple(map(str, first_record.fields[0]))
    with _prefix_errors(path):
        if target in ("both", "all") and find_column(field_names, target) is not None:
            raise UserError(
                f"target={target} is ambiguous between a column and several Hodge numbers; rename "
                "the column"
            )
    names = split_column_names(target, field_names)
    return [name for name in names if name and name.lower() not in BUILT_IN_TARGETS]


def _list_hashed_arrays(column: Column) -> list[np.ndarray]:
    """Return what the checksum covers of `column`. Without blanks or text, that is its values."""
    arrays = [column.values]
    if column.categories:
        arrays = [np.array([crc32(name.encode()) for name in column.categories])[column.values]]
    return arrays if column.is_present.all() else [*arrays, column.is_present]


@contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _create_table(
    ids: Any, matrix_ids: Any, manifold_ids: Any, values: Any, batch: MatrixBatch, is_reduced: Any
) -> pd.DataFrame:
    id_columns = {"id": ids, "hash": matrix_ids, "manifold": manifold_ids}
    flag_columns = {"favourable": values["h11"] == batch.row_counts, "is_reduced": is_reduced}
    return pd.DataFrame(id_columns | dict(values) | flag_columns)


def _check_mismatch_counts(path: Path, checker: LabelChecker, target: str) -> None:
    """Raise a UserError if a column of `path` contradicts the computed values too often."""
    for name, mismatch_count in checker.mismatch_counts.items():
        if name != "favourable":
            max_fraction = 0.5
        elif name in split_column_names(target.lower()):
            max_fraction = 0.1  # an unrelated binary column agrees by chance on half of the samples
        else:
            continue
        label_count = checker.label_counts[name]
        if mismatch_count > max(label_count * max_fraction, 2):
            raise UserError(
                f"{path}: {mismatch_count} of its {label_count} {name} labels contradict the "
                "computed values. If the column is a different quantity, rename the column, for "
                f"example to my_{name}, and train with target=my_{name}"
            )
