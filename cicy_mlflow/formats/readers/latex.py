"""Configuration matrices in LaTeX: arrays, and one-row matrices such as P^4[5]."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.notation import (
    BRACE_GROUP_PATTERN,
    PROJECTIVE_SPACE,
    PROJECTIVE_SPACE_PATTERN,
    SPACING_PATTERN,
    parse_suffixes,
    validate_row,
)
from cicy_mlflow.formats.readers.plain_rows import read_plain_rows
from cicy_mlflow.formats.readers.records import (
    MAX_RECORD_CHARACTERS,
    Record,
    create_expression_error,
    create_size_error,
    parse_number,
)

_COMMENT = re.compile(r'\\.|% id: "(?:[^"\\\x00-\x1f]|\\["\\nrtbf]|\\u[0-9a-f]{4})*+"$|(%.*)', re.M)
_TOKEN = re.compile(
    rf"""%\ id:\ (?P<id>".*") | \\%
    | \\(?P<boundary>begin|end)\s*\{{(?P<environment>[\w*]+)\}}
    | (?P<row>(?:\{{?\\math[a-z]+\s*\{{?|\\)?{PROJECTIVE_SPACE_PATTERN}
        \s*(?:\\left)?\[[\d\s,;~\\]+(?:right)?\])
    | (?P<unsupported>\\(?:begin|end|(?:k?border|p)?matrix)\b
        | \[\[\d[\d\s,\[\]]*\]\] | \[\d+\s*\|[\d\s,|]+\])""",
    re.VERBOSE,
)
_ARRAY_ENVIRONMENT = re.compile(r"(?i:.*(?:array|matrix))\*?(?<!eqnarray)(?<!eqnarray\*)")
_COLUMN_SPECIFICATION = re.compile(rf"\s*(?:\[\w\])?\s*(?P<columns>{BRACE_GROUP_PATTERN})")
_ROW_END = re.compile(r"\\\\(?:\s*\[[^\]]*\])?|\\cr\b")
_DECORATION = re.compile(r"\\[hv]?phantom\{[^{}]*\}|\\(?:hline|q?quad|[,;:! ])|[~$]")
_ZERO_SYMBOLS = ("", ".", r"\cdot", r"\cdotp")

# Only these separators may be adjacent to a matrix and its brackets. Any other command or symbol
# may change the matrix.
_SEPARATOR = (
    rf"\\x(?:\w*arrow|mapsto|\w*equal)\s*(?:\[[^\]]*\])?\s*{BRACE_GROUP_PATTERN}"
    rf"|\\(?:stackrel|overset|underset)\s*{BRACE_GROUP_PATTERN}\s*(?:{BRACE_GROUP_PATTERN})?"
    r"|[$&=:,;.<\u2190-\u21ff\u27f5-\u27ff\u2208\u2243\u2245\u2248\u2260\u2261\u2282\u2283]|-*>"
    r"|\\[\\\[\]()]|\\(?:not\\?)?(?:in|ni|n?sim|simeq|n?cong|equiv|approx(?:eq)?|[nlg]eq?|propto"
    r"|su[bp]set\w*|\w*eqq?|to|gets|iff|implies|impliedby|leadsto|\w*maps(?:to|from)|\w*arrow\w*"
    r"|\w*harpoon\w*|q?quad|hfill|item|hline|nonumber|notag|centering|displaystyle|small"
    r"|footnotesize|tiny|scriptsize)\b"
    rf"|\\(?:begin|end|label|tag|hspace\*?|(?:sub)*section\*?)"
    rf"\s*{BRACE_GROUP_PATTERN}(?:{BRACE_GROUP_PATTERN})?"
    r"|\\(?:text|mbox)\{(?:\s[^{}]*|[^{}]*[\s:])\}"
)
_OPENING_BRACKETS = rf"(?:{SPACING_PATTERN}|\\left\.?|\\[bB]igg?l?|(?<!\\)[\[(]|(?<![\w}}])\{{)*"
_ALLOWED_PREFIX = re.compile(
    rf"(?:\A|{_SEPARATOR}|\n|(?<![\\\w])[XY](?:_(?:\w|{BRACE_GROUP_PATTERN}))?"
    rf"|[A-Za-z]{{2}}(?<!transpose)\s){_OPENING_BRACKETS}\Z"
)
_CLOSING_BRACKETS = re.compile(rf"(?:{SPACING_PATTERN}|\\right\.?|\\[bB]igg?r?(?=[\])])|[\])}}])*")
_ALLOWED_SUFFIX = re.compile(
    rf"(?:{SPACING_PATTERN}|\}})*+(?:\Z|{_SEPARATOR}|%|\\left|(?<=\s)[A-Za-z]{{2}})"
)
_CONTEXT_LENGTH = 120

type _Row = tuple[Any, list[Any]]  # the stated dimension or None, and the degrees


def read_latex(text: str) -> Iterator[Record]:
    """Yield a record for each matrix in the LaTeX `text`.

    Each innermost array is a matrix, unless it only lists the projective spaces of the next array.
    """
    text = _COMMENT.sub(lambda match: "" if match[1] else match[0], text)
    line_number = 1
    counted_offset = 0  # line_number is the line of this offset
    open_environments: list[re.Match[str]] = []
    open_array = record_id = stated_dimensions = None
    for token in _TOKEN.finditer(text):
        start = open_array.start() if token["boundary"] == "end" and open_array else token.start()
        line_number += text.count("\n", counted_offset, start)
        counted_offset = max(counted_offset, start)
        location = f"line {line_number}"
        entries = None
        if token["id"]:
            record_id = json.loads(token["id"])
        elif token["unsupported"]:
            raise UserError(
                f"{location}: {token[0]!r:.40} is not supported in LaTeX input; expected a "
                "complete array or matrix environment"
            )
        elif token["row"] and not open_array:
            entries = next(read_plain_rows([" ".join(token[0].split())])).entries
        elif token["boundary"] == "begin":
            open_environments.append(token)
            open_array = token if _ARRAY_ENVIRONMENT.fullmatch(token["environment"]) else None
        elif token["boundary"] == "end":
            environment = token["environment"]
            if not open_environments or open_environments.pop()["environment"] != environment:
                raise UserError(f"{location}: {token[0]} has no matching \\begin")
            if open_array:
                rows = _parse_array(text[open_array.end() : token.start()], environment, location)
                if rows and all(
                    dimension is not None and not degrees for dimension, degrees in rows
                ):
                    stated_dimensions = [dimension for dimension, _ in rows]
                else:
                    entries = _validate_rows(rows, stated_dimensions, location)
                    stated_dimensions = None
            open_array = None
        if entries is not None:
            yield _parse_context(Record(location, entries, record_id), text, start, token.end())
            record_id = None
    if open_environments:
        raise UserError(
            f"line {line_number}: {open_environments[-1][0]} is never closed; "
            "the input may be truncated"
        )
    if stated_dimensions:
        raise UserError(f"line {line_number}: a column of projective spaces has no matrix after it")


def _parse_context(record: Record, text: str, start: int, end: int) -> Record:
    """Return `record` with the labels and the quotient that follow its matrix, `text[start:end]`.

    Raises UserError if the adjacent text may change the matrix.
    """
    prefix = text[max(0, start - _CONTEXT_LENGTH) : start]
    if not _ALLOWED_PREFIX.search(prefix):
        raise create_expression_error(record.location, prefix[-30:].strip())
    end = _CLOSING_BRACKETS.match(text, end).end()  # type: ignore[union-attr]
    record, end = parse_suffixes(record, text, end)
    if not _ALLOWED_SUFFIX.match(text, end):
        raise create_expression_error(record.location, text[end : end + 30].strip())
    return record


def _parse_array(body: str, environment: str, location: str) -> list[_Row]:
    if len(body) > MAX_RECORD_CHARACTERS:
        raise create_size_error(f"{location}: the array", MAX_RECORD_CHARACTERS)
    has_dimension_column = False
    is_array = environment.lower().endswith("array")
    if is_array and (specification := _COLUMN_SPECIFICATION.match(body)):
        columns = specification["columns"][1:-1]
        has_dimension_column = bool(re.match(r"[|\s]*[lcr]\s*\|+\s*[lcr*][^|]*\|*$", columns))
        body = body[specification.end() :]
    rows: list[_Row] = []
    for line in _ROW_END.split(body):
        cells = [cell.strip() for cell in _DECORATION.sub(" ", line).split("&")]
        if space := PROJECTIVE_SPACE.fullmatch(cells[0]):
            rows.append((int(space["dimension"]), list(map(_parse_entry, cells[1:]))))
        elif any(cells):
            entries = list(map(_parse_entry, cells))
            rows.append((entries[0], entries[1:]) if has_dimension_column else (None, entries))
    return rows


def _validate_rows(rows: list[_Row], dimensions: list[int] | None, location: str) -> list[Any]:
    """Return the degrees of `rows`, checked against `dimensions` or else those that they state."""
    if dimensions:
        if len(dimensions) != len(rows):
            raise UserError(
                f"{location}: {len(dimensions)} projective spaces precede {len(rows)} rows; "
                "expected one space for each row"
            )
        rows = list(zip(dimensions, (degrees for _, degrees in rows), strict=True))
    return [
        degrees
        if dimension is None
        else validate_row(f"{location}, row {row_number}", dimension, degrees)
        for row_number, (dimension, degrees) in enumerate(rows, 1)
    ]


def _parse_entry(cell: str) -> Any:
    text = re.sub(r"\\(?:math|text)?(?:bf|rm)\b|[{}]", "", cell).strip()
    return 0 if text in _ZERO_SYMBOLS else parse_number(text)
