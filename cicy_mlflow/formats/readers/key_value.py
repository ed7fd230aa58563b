"""Blocks of `Key : value` lines, as in the Oxford list, whose matrix may follow as bare rows."""

import re
from collections.abc import Iterable, Iterator

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import (
    MAX_RECORD_CHARACTERS,
    Record,
    create_record,
    create_size_error,
    is_matrix_key,
    normalize_key,
)

KEY_LINE = re.compile(r"\s*([A-Za-z]\w*[+-]?)\s*:(?![=>:])\s*(.*)")


def read_key_value_blocks(lines: Iterable[str], field: str | None) -> Iterator[Record]:
    """Yield a record for each block in `lines`; `field` may name the matrix field.

    A blank line or a repeated key starts the next block.
    """
    fields: dict[str, str] = {}
    rows: list[str] = []
    first_line_number = character_count = bracket_depth = 0
    key = ""
    for line_number, line in enumerate(lines, 1):
        line = line.strip()
        if line.startswith("#"):
            continue
        key_match = KEY_LINE.match(line)
        if fields and (not line or (key_match and normalize_key(key_match[1]) in fields)):
            yield _create_block_record(first_line_number, fields, rows, field)
            fields = {}
            rows = []
            character_count = 0
        if key_match:
            if not fields:
                first_line_number = line_number
            key = normalize_key(key_match[1])
            fields[key] = key_match[2]
            bracket_depth = _count_open_brackets(key_match[2])
            character_count += len(key_match[1])
        elif line and not fields:
            raise UserError(f"line {line_number}: expected 'Key : value', but found {line!r:.40}")
        elif line and bracket_depth > 0:  # the value continues on this line
            bracket_depth += _count_open_brackets(line)
            # A value over the limit cannot be a matrix or a label, so its remainder is dropped.
            if len(fields[key]) <= MAX_RECORD_CHARACTERS:
                fields[key] += f" {line}"
        elif line:
            rows.append(line)
            character_count += len(line)
        if character_count > MAX_RECORD_CHARACTERS:
            raise create_size_error(f"line {first_line_number}: the record", MAX_RECORD_CHARACTERS)
    if fields:
        yield _create_block_record(first_line_number, fields, rows, field)


def _count_open_brackets(text: str) -> int:
    return sum(map(text.count, "{[")) - sum(map(text.count, "}]"))


def _create_block_record(
    line_number: int, fields: dict[str, str], rows: list[str], field: str | None
) -> Record:
    location = f"line {line_number}"
    if not any(is_matrix_key(key, field) for key in fields):
        if fields.get("numps", str(len(rows))) != str(len(rows)):
            raise UserError(
                f"{location}: NumPs is {fields['numps']:.20} but {len(rows)} rows follow; "
                "the input may be truncated"
            )
    elif rows and field:
        raise UserError(
            f"{location}: the block has both bare rows and the field {field}; expected one matrix"
        )
    pairs = [(key, value) for key, value in fields.items() if value or not rows]
    if rows:
        pairs.append(("matrix", "\n".join(rows)))
    return create_record(location, pairs, field)
