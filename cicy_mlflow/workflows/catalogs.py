"""The `cicy data` workflows: exporting and verifying built-in catalogs, and adding a user's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cicy_mlflow.constants import FOURFOLDS, THREEFOLD_CATALOGS
from cicy_mlflow.datasets.catalogs.builtin import (
    Catalog,
    read_manifold_aliases,
    read_threefold_catalog,
    write_manifold_aliases,
    write_threefold_catalog,
)
from cicy_mlflow.datasets.catalogs.derivation import derive_catalog, derive_favourable_catalog
from cicy_mlflow.datasets.catalogs.fourfolds import (
    FOURFOLD_COUNT,
    get_fourfold_cache_path,
    has_pinned_checksum,
    write_cached_fourfolds,
)
from cicy_mlflow.datasets.catalogs.user_catalogs import get_user_catalog_path, validate_catalog_name
from cicy_mlflow.datasets.groups import derive_group_table, read_group_table, write_group_table
from cicy_mlflow.datasets.labels import SolvedChunk, solve_chunks
from cicy_mlflow.datasets.manifold_ids import load_catalog
from cicy_mlflow.datasets.sources import read_source
from cicy_mlflow.formats.output import open_output
from cicy_mlflow.formats.readers.ambient import find_ambient_fields
from cicy_mlflow.formats.readers.records import Record, is_matrix_key, normalize_key
from cicy_mlflow.formats.readers.streams import RECORD_CHUNK_SIZE, ReadOptions
from cicy_mlflow.formats.writers import ColumnChunk, convert_rows_to_columns, write_chunks
from cicy_mlflow.geometry.dimensions import FOURFOLD, THREEFOLD
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.runtime.paths import create_writable_directory
from cicy_mlflow.workflows.hodge import create_dimension_column


def iter_catalog_chunks(name: str) -> Iterator[ColumnChunk]:
    """Yield the matrices, ids and exact values of the built-in catalog `name` as output columns."""
    catalog = load_catalog(name)
    for start in range(0, len(catalog.matrix_ids), RECORD_CHUNK_SIZE):
        indices = slice(start, start + RECORD_CHUNK_SIZE)
        batch = catalog.batch[indices]
        columns = {
            "id": catalog.matrix_ids[indices].tolist(),
            "ambient": batch.format_ambient_spaces(),
            **create_dimension_column(catalog.dimension, len(batch)),
            **{key: catalog.values[key][indices].tolist() for key in catalog.dimension.value_names},
            "matrix": batch,
        }
        if catalog.origin_ids is not None:
            columns["original_id"] = catalog.origin_ids[indices].tolist()
        columns["manifold"] = catalog.manifold_ids[indices].tolist()
        yield columns


def verify_catalogs(name: str | None, output_directory: Path | None) -> bool:
    """Derive catalogs, and return whether they match the packaged files or the pinned checksum.

    The `name` "fourfolds" selects the four-folds, which are cached if they match. Any other value
    selects both threefold catalogs. The package's files are written to `output_directory`, if set.
    """
    is_fourfolds = name == FOURFOLDS
    dimension = FOURFOLD if is_fourfolds else THREEFOLD
    catalog, aliases = derive_catalog(dimension, FOURFOLD_COUNT if is_fourfolds else None)
    manifold_count = len(set(catalog.manifold_ids.tolist()))
    checks = {f"{manifold_count} manifolds": aliases == read_manifold_aliases(dimension)}
    written_paths = []
    if output_directory:
        written_paths.append(write_manifold_aliases(dimension, aliases, output_directory))
    if output_directory or not is_fourfolds:  # four-fold groups take much longer than the catalog
        group_table = derive_group_table(catalog)
        group_count = manifold_count - len(group_table)
        checks[f"{group_count} groups"] = group_table == read_group_table(dimension)
        if output_directory:
            written_paths.append(write_group_table(dimension, group_table, output_directory))
    if is_fourfolds:
        checks[f"{len(catalog.matrix_ids)} four-folds"] = has_pinned_checksum(catalog)
        if all(checks.values()):
            write_cached_fourfolds(catalog)
            written_paths.append(get_fourfold_cache_path())
    else:
        derived_catalogs = catalog, derive_favourable_catalog(catalog)
        for catalog_name, derived in zip(THREEFOLD_CATALOGS, derived_catalogs, strict=True):
            is_match = _is_equal_catalog(derived, read_threefold_catalog(catalog_name))
            checks[f"{len(derived.matrix_ids)} {catalog_name} matrices"] = is_match
            if output_directory:
                path = write_threefold_catalog(catalog_name, derived, output_directory)
                written_paths.append(path)
    for description, is_match in checks.items():
        if is_match:
            logger.info(f"Derived {description}, the same as the built-in ones.")
        else:
            logger.warning(f"Derived {description}, NOT the same as the built-in ones.")
    for path in written_paths:
        logger.info(f"Wrote {path}")
    return all(checks.values())


def add_user_catalog(name: str, source: str, read_options: ReadOptions) -> None:
    """Store `source`, parsed with `read_options`, as the catalog `name`, keeping ids and labels."""
    name = validate_catalog_name(name)
    path = get_user_catalog_path(name)
    create_writable_directory(path.parent)
    action = "Replaced" if path.exists() else "Added"
    record_count = 0
    with open_output(path) as file:
        for solved in solve_chunks(read_source(source, read_options)):
            columns = _create_stored_columns(solved, record_count + 1, read_options.field)
            write_chunks([columns], "jsonl", file)  # each chunk may have different columns
            record_count += len(solved.chunk.records)
    logger.info(f"{action} {name}, with {record_count} matrices, in {path}.")


def _create_stored_columns(
    solved: SolvedChunk, first_position: int, field: str | None
) -> ColumnChunk:
    """Return the columns to store. Missing ids are positions, counted from `first_position`."""
    records, batch, is_product, dimension = solved.chunk
    ids = [record.id or str(position) for position, record in enumerate(records, first_position)]
    columns: dict[str, Any] = {
        "id": ids,
        "matrix": batch,
        "hash": solved.matrix_ids,
        "dimension": [dimension.value] * len(ids),
        "manifold": solved.expand_to_records(solved.identities.manifold_ids),
    }
    if solved.chunk.is_quotient.any():  # the reader recognizes quotients by these last two columns
        columns["product"] = is_product.tolist()
        columns["quotient_group"] = [record.quotient or None for record in records]
    labels = [_extract_labels(record, field) for record in records]
    return {**convert_rows_to_columns(labels), **columns}


def _extract_labels(record: Record, field: str | None) -> dict[str, Any]:
    """Return the scalar fields of `record`, which can be targets. `field` names its matrix."""
    labels = {}
    for name, value in zip(*record.fields, strict=True):
        is_matrix = is_matrix_key(name, field) or is_matrix_key(name, None)
        is_reserved = normalize_key(str(name)) in ("id", "hash", "product")
        if isinstance(value, bool | int | float | str) and not is_matrix and not is_reserved:
            label = record.parse_label(value)
            is_ambient = find_ambient_fields((str(name),))  # there, "1,4" is not a decimal number
            labels[str(name)] = value if isinstance(label, str) or is_ambient else label
    return labels


def _is_equal_catalog(actual: Catalog, expected: Catalog) -> bool:
    pairs: list[tuple[Any, Any]] = [
        (actual.matrix_ids, expected.matrix_ids),
        (actual.manifold_ids, expected.manifold_ids),
        (actual.origin_ids, expected.origin_ids),
        *((actual.values[name], expected.values[name]) for name in expected.values),
    ]
    return all(np.array_equal(*pair) for pair in pairs)
