"""Files of ids and labels, without matrices, which are joined to a built-in or an added list."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.constants import BUILT_IN_CATALOGS, THREEFOLD_CATALOGS
from cicy_mlflow.datasets.catalogs.user_catalogs import (
    get_user_catalog_path,
    list_user_catalog_names,
)
from cicy_mlflow.datasets.manifold_ids import load_catalog
from cicy_mlflow.errors import BlankFieldError, UserError
from cicy_mlflow.formats.readers.records import Record, is_matrix_key
from cicy_mlflow.formats.readers.streams import (
    ReadOptions,
    RecordChunk,
    create_chunks,
    read_file_records,
)
from cicy_mlflow.geometry.batch import Shape
from cicy_mlflow.runtime.console import logger

_ID_FIELDS = ("id", "hash", "num", "number", "cicy", "cicy_id")
_MATRIX_ID = re.compile(r"x[0-9a-f]{12}")


class _CatalogMatch(NamedTuple):
    """The matrices, and any quotient groups, that the catalog `name` has for some ids."""

    name: str
    entry_by_id: dict[str, tuple[Any, str]]
    max_shape: Shape


def find_id_field(path: Path, options: ReadOptions) -> str | None:
    """Return the field of `path` that holds ids, or None if it has none or also has matrices."""
    for field in [options.field] if options.field else [*list_user_catalog_names(), *_ID_FIELDS]:
        try:
            record = next(read_file_records(path, options._replace(field=field)))
        except (UserError, StopIteration) as error:
            cause = error.__cause__
            if isinstance(cause, BlankFieldError) and not _has_matrix_field(cause.field_names):
                raise
            continue
        is_id = re.fullmatch(r"[^\[{(\n]+", str(record.entries))
        return field if is_id and not _has_matrix_field(record.fields[0]) else None
    return None


def _has_matrix_field(field_names: Iterable[str]) -> bool:
    return any(is_matrix_key(name, None) for name in field_names)


def join_label_file(path: Path, options: ReadOptions) -> tuple[Iterator[RecordChunk], Shape]:
    """Return the records of `path` with their matrices, and the largest shape of the whole list.

    The ids are in the field of `options`. That field's name, or a prefix LIST: on each id, selects
    the list. Otherwise it is the list that has all the ids.
    """
    records = list(read_file_records(path, options))
    ids = [_normalize_id(record.entries) for record in records]
    user_names = list_user_catalog_names()
    prefix = ids[0].partition(":")[0].lower()
    if prefix in user_names and ":" in ids[0]:
        names, ids = [prefix], [re.sub(f"(?i)^{prefix}:", "", record_id) for record_id in ids]
    elif options.field in user_names:
        names = [options.field]
    else:
        names = user_names
        if _MATRIX_ID.fullmatch(ids[0]):
            large_names = [name for name in BUILT_IN_CATALOGS if name not in THREEFOLD_CATALOGS]
            names = [*THREEFOLD_CATALOGS, *user_names, *large_names]
    match = _select_complete_match(path, records, ids, _search_catalogs(set(ids), names))
    logger.info(f"Joined the {len(ids):,} ids of {path.name} to the list {match.name}.")
    joined_records = []
    for record, record_id in zip(records, ids, strict=True):
        matrix, quotient = match.entry_by_id[record_id]
        joined_records.append(record._replace(entries=matrix, id=record_id, quotient=quotient))
    return create_chunks(joined_records), match.max_shape


def _normalize_id(value: Any) -> str:
    """A table with a blank id stores the others as floats, such as 7890.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", str(value).strip())


def _search_catalogs(ids: set[str], names: list[str]) -> list[_CatalogMatch]:
    """Return what each catalog in `names` has of `ids`, stopping early for matrix ids."""
    matches: list[_CatalogMatch] = []
    for name in names:
        if name not in BUILT_IN_CATALOGS:
            match = _find_user_ids(name, ids)
        elif name in THREEFOLD_CATALOGS or not any(match.entry_by_id for match in matches):
            match = _find_builtin_ids(name, ids)  # this may derive a large list
        else:
            continue
        if len(match.entry_by_id) == len(ids) and all(map(_MATRIX_ID.fullmatch, ids)):
            return [match]  # a matrix id means the same matrix in every list
        matches.append(match)
    return matches


def _select_complete_match(
    path: Path, records: list[Record], ids: list[str], matches: list[_CatalogMatch]
) -> _CatalogMatch:
    if not matches:
        raise UserError(
            f"{path} has ids such as {ids[0]!r:.40} and no matrices, and no list with such ids has "
            "been added; run `cicy data add NAME FILE` with your copy of that list"
        )
    complete = [match for match in matches if len(match.entry_by_id) == len(set(ids))]
    if len(complete) > 1:
        raise UserError(
            f"{path}: its ids are in each of the lists {', '.join(m.name for m in complete)}; name "
            f"the column of ids after one of them, such as {complete[0].name}"
        )
    if complete:
        return complete[0]
    closest = max(matches, key=lambda match: len(match.entry_by_id))
    indices = [index for index, key in enumerate(ids) if key not in closest.entry_by_id]
    raise UserError(
        f"{path}: {records[indices[0]].location}: the list {closest.name} has no id "
        f"{ids[indices[0]]!r:.40}; {len(indices)} of the {len(ids)} ids are not in it"
    )


def _find_builtin_ids(name: str, ids: set[str]) -> _CatalogMatch:
    catalog = load_catalog(name)
    indices = catalog.find_indices(np.array([key for key in ids if _MATRIX_ID.fullmatch(key)]))
    indices = indices[indices >= 0]
    pairs = zip(catalog.matrix_ids[indices].tolist(), catalog.batch[indices].tolist(), strict=True)
    return _CatalogMatch(
        name, {key: (matrix, "") for key, matrix in pairs}, catalog.batch.max_shape
    )


def _find_user_ids(name: str, ids: set[str]) -> _CatalogMatch:
    entry_by_id: dict[str, tuple[Any, str]] = {}
    row_count = column_count = 1
    with gzip.open(get_user_catalog_path(name), "rt", encoding="utf-8") as file:
        for record in map(json.loads, file):
            entry = record["matrix"], record.get("quotient_group") or ""
            row_count = max(row_count, len(entry[0]))
            column_count = max(column_count, len(entry[0][0]))
            if record["hash"] in ids:
                entry_by_id.setdefault(record["hash"], entry)
            if record["id"] in ids and entry_by_id.setdefault(record["id"], entry) != entry:
                raise UserError(f"the list {name} has several matrices with the id {record['id']}")
    return _CatalogMatch(name, entry_by_id, (row_count, column_count))
