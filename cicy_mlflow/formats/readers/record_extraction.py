"""Extracting the records from a parsed nested value, independently of its source syntax."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import (
    MAX_NESTING,
    Expression,
    Fields,
    Record,
    create_expression_error,
    create_missing_field_error,
    create_nesting_error,
    create_record,
    is_matrix_key,
)
from cicy_mlflow.geometry.validation import MAX_PADDED_SIDE

_FOURFOLD_FIELDS = (
    "id", "rows", "columns", "matrix", "euler", "product", "h11", "h21", "h31", "h22", "favourable",
)  # fmt: skip


def extract_records(
    items: Iterable[Any], location: str, field: str | None, depth: int = 0
) -> Iterator[Record]:
    """Yield the records in `items`: the rows of a matrix, the pairs of an object, or records.

    The items are consumed lazily, so a long list of records is never in memory at once. `location`
    and `depth` say where the list is, and `field` overrides the name of the matrix field.
    """
    if depth > MAX_NESTING:
        raise create_nesting_error(location)
    items = iter(items)
    for first_item in items:  # runs at most once; the first item determines the structure
        all_items = chain([first_item], items)
        if type(first_item) is tuple:
            yield from _extract_keyed_records(first_item, all_items, location, field, depth)
        elif not isinstance(first_item, list):
            yield _create_positional_record(_collect_items(all_items, location), location)
        elif not any(isinstance(entry, list) or type(entry) is tuple for entry in first_item):
            yield Record(location, _collect_items(all_items, location))
        else:
            for number, item in enumerate(all_items, 1):
                item_location = f"record {number}" if depth == 0 else f"{location}, item {number}"
                yield from extract_records(
                    _require_list(item, item_location), item_location, field, depth + 1
                )
        return
    raise UserError(f"{location}: expected a matrix, but found an empty list")


def _require_list(value: Any, location: str) -> list[Any]:
    if isinstance(value, Expression):
        raise create_expression_error(location, value.prefix)
    if not isinstance(value, list):
        raise UserError(f"{location}: expected a matrix, but found {value!r:.40}")
    return value


def _collect_items(items: Iterator[Any], location: str) -> list[Any]:
    """Return `items` as a list, refusing an expression and more items than a matrix has rows."""
    collected_items = list(islice(items, MAX_PADDED_SIDE + 1))
    if len(collected_items) > MAX_PADDED_SIDE:
        raise UserError(
            f"{location}: the matrix is longer than the limit of {MAX_PADDED_SIDE} rows"
        )
    for item in chain(collected_items, *(row for row in collected_items if isinstance(row, list))):
        if isinstance(item, Expression):
            raise create_expression_error(location, item.prefix)
    return collected_items


def _extract_keyed_records(
    first_item: tuple[Any, Any], items: Iterator[Any], location: str, field: str | None, depth: int
) -> Iterator[Record]:
    """Yield the records in the key-value pairs `items`, which start with `first_item`.

    The pairs are the fields of one record, a table, or records under keys such as
    {"7890": {"matrix": [[5]]}}.
    """
    pairs: Iterable[tuple[Any, Any]] = _require_pairs(items, location)
    is_keyed_by_id = str(first_item[0]).isdecimal() and _contains_records(first_item[1], field)
    if not is_keyed_by_id:  # an object keyed by id may be long, and is consumed lazily
        pairs = list(pairs)
        matrices = [value for key, value in pairs if is_matrix_key(key, field)]
        if len(matrices) == 1 and _is_matrix_column(matrices[0]):
            yield from _extract_column_records(pairs, matrices[0], location, field)
            return
        if matrices:
            yield create_record(location, pairs, field)
            return
        if (table := {str(key): value for key, value in pairs}).keys() >= {"columns", "data"}:
            yield from _extract_pandas_split_records(table, location, field)
            return
        if any(_contains_records(value, field) for _, value in pairs):
            # Metadata next to the records, such as a title or a count, is dropped.
            pairs = [
                (key, value)
                for key, value in pairs
                if _contains_records(value, field) or _contains_rows(value)
            ]
        elif field or not all(_contains_rows(value) for _, value in pairs):
            fields = (
                first_item[1] if isinstance(first_item[1], Fields) and len(pairs) == 1 else pairs
            )
            names = (key for key, _ in _require_pairs(fields, location))
            raise create_missing_field_error(location, names, field)
    for key, value in pairs:
        value_location = f"record {key!r:.40}"
        for record in extract_records(
            _require_list(value, value_location), value_location, field, depth + 1
        ):
            is_named_by_key = record.id is None and record.location == value_location
            yield record._replace(id=str(key)) if is_named_by_key else record


def _require_pairs(items: Iterable[Any], location: str) -> Iterator[tuple[Any, Any]]:
    for item in items:
        if type(item) is not tuple:
            raise UserError(
                f"{location}: the list mixes named and unnamed values; "
                f"expected a name for {item!r:.40}"
            )
        yield item


def _contains_records(value: Any, field: str | None) -> bool:
    if type(value) is tuple:
        return is_matrix_key(value[0], field) or _contains_records(value[1], field)
    return isinstance(value, list) and any(_contains_records(item, field) for item in value)


def _contains_rows(value: Any) -> bool:
    """Return whether `value` may be a matrix or a list of matrices, and so must not be skipped."""
    if isinstance(value, Fields):
        return any(type(pair) is tuple and _contains_rows(pair[1]) for pair in value)
    is_nested = isinstance(value, list) and bool(value) and isinstance(value[0], list)
    return isinstance(value, Expression) or (is_nested and not isinstance(value[0], Fields))


def _is_matrix_column(value: Any) -> bool:
    """Return whether the `value` of a matrix field is a column of matrices, not one matrix."""
    if isinstance(value, Fields):
        return True
    first_item = value[0] if isinstance(value, list) and value else None
    return (isinstance(first_item, str) and first_item.startswith(("[[", "{{"))) or (
        isinstance(first_item, list) and _contains_rows(first_item)
    )


def _extract_column_records(
    columns: list[tuple[Any, Any]], matrices: list[Any], location: str, field: str | None
) -> Iterator[Record]:
    """Yield the records of a table whose `columns` are lists, or map an index to the values.

    The latter is the default orientation of pandas.
    """
    is_indexed = isinstance(matrices, Fields)
    indexed_columns = [
        (name, _convert_column_to_dict(values, location))
        for name, values in columns
        if isinstance(values, list) and len(values) == len(matrices)
    ]
    for key in _convert_column_to_dict(matrices, location):
        pairs = [(name, values.get(key)) for name, values in indexed_columns]
        yield create_record(f"record {key}", pairs, field, str(key) if is_indexed else None)


def _convert_column_to_dict(column: list[Any], location: str) -> dict[Any, Any]:
    if not isinstance(column, Fields):
        return dict(enumerate(column, 1))
    cells = {str(key): value for key, value in _require_pairs(column, location)}
    if len(cells) < len(column):
        raise UserError(f"{location}: the table index has duplicates; expected unique labels")
    return cells


def _extract_pandas_split_records(
    table: dict[str, Any], location: str, field: str | None
) -> Iterator[Record]:
    """Yield the records of a `table` in the `split` orientation of pandas."""
    names = _require_list(table["columns"], location)
    rows = _require_list(table["data"], location)
    index = _require_list(table.get("index", [None] * len(rows)), location)
    if len(index) != len(rows) or any(
        len(_require_list(row, location)) != len(names) for row in rows
    ):
        raise UserError(
            f"{location}: the table data do not match its columns and index; "
            f"expected {len(index)} rows of {len(names)} values"
        )
    for number, (key, row) in enumerate(zip(index, rows, strict=True), 1):
        yield create_record(f"record {number}", [*zip(names, row, strict=True), ("", key)], field)


def _create_positional_record(values: list[Any], location: str) -> Record:
    """Return the record whose `values` are a single row, or one matrix among unnamed fields.

    The published four-fold list has the second form.
    """
    lists = [value for value in values if isinstance(value, list)]
    if not lists:
        return Record(location, [values])
    operators = [
        value for value in values[1:] if isinstance(value, str) and not value.isidentifier()
    ]
    if len(lists) > 1 or operators or not all(isinstance(row, list) for row in lists[0]):
        raise UserError(f"{location}: {values!r:.40} mixes numbers and lists; expected a matrix")
    if len(values) == len(_FOURFOLD_FIELDS) and values[3] is lists[0]:
        return create_record(location, zip(_FOURFOLD_FIELDS, values, strict=True), None)
    return Record(location, lists[0], str(values[0]))
