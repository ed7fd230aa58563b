"""Tables of results, for people and for programs. Every analysis writes through this module."""

import html
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TextIO

from cicy_mlflow.formats.markdown import escape_markdown
from cicy_mlflow.formats.writers import (
    convert_rows_to_columns,
    escape_latex,
    format_booktabs_table,
    format_markdown_row,
    format_single_line,
    write_chunks,
)

DISPLAY_FORMATS = ("table", "markdown", "latex", "html")
TERMINAL_WIDTH = 100
NOTE_COLUMN = "settings"
"""A column of long text, which a terminal shows under its row."""

_COLUMN_GAP = "  "
_MAX_CELL_WIDTH = 44

type Row = Mapping[str, Any]


class Score(NamedTuple):
    """A fraction that is shown in per cent, with its standard deviation `std` if it has one."""

    value: float
    std: float | None = None

    def __str__(self) -> str:
        text = f"{100 * self.value:.2f}"
        return text if self.std is None else f"{text} ± {100 * self.std:.2f}"


class Links(NamedTuple):
    """Links to `urls` in the UI, which are numbered. Outside it, the cell is `text`."""

    urls: Sequence[str]
    text: str = ""

    def __str__(self) -> str:
        return self.text


class RowGroup(NamedTuple):
    """Some `rows` under a `title`. A terminal omits `optional_columns` that do not fit."""

    title: str
    rows: Sequence[Row]
    optional_columns: Sequence[str] = ()


class ResultTable(NamedTuple):
    """One result, as `records` for the data formats and as `groups` for the display formats."""

    records: Sequence[Row]
    groups: Sequence[RowGroup]


def write_result_table(table: ResultTable, output_format: str, file: TextIO) -> None:
    """Write `table` to `file` in `output_format`."""
    if output_format in DISPLAY_FORMATS:
        file.write(format_groups(table.groups, output_format))
    elif table.records:
        write_chunks([convert_rows_to_columns(table.records)], output_format, file)


def format_groups(groups: Sequence[RowGroup], output_format: str) -> str:
    """Return `groups` in `output_format`: a display format, or 'ui' for Markdown with links."""
    groups = [group for group in groups if group.rows]
    if output_format == "latex":
        return _format_latex(groups) if groups else ""
    format_group = _FORMATTER_BY_FORMAT[output_format]
    return "\n".join(map(format_group, groups))


def _list_columns(rows: Sequence[Row]) -> list[str]:
    """Return the columns that have a value in any of `rows`."""
    names = dict.fromkeys(chain(*rows))
    return [name for name in names if any(row.get(name) not in (None, "") for row in rows)]


def _has_scores(rows: Sequence[Row], column: str) -> bool:
    return any(isinstance(row.get(column), Score) for row in rows)


def _is_numeric(rows: Sequence[Row], column: str) -> bool:
    return any(isinstance(row.get(column), Score | int | float) for row in rows)


def _format_heading(rows: Sequence[Row], column: str) -> str:
    return f"{column} %" if _has_scores(rows, column) else column


def _format_terminal(group: RowGroup) -> str:
    """Columns that are still too wide continue in a further table, after the first column."""
    rows = group.rows
    columns = _list_columns(rows)
    has_notes = NOTE_COLUMN in columns[1:]
    cells_by_column = {
        name: _align_cells(rows, name) for name in columns if name != NOTE_COLUMN or not has_notes
    }

    def fits_terminal(names: Sequence[str]) -> bool:
        return len(_COLUMN_GAP.join(cells_by_column[name][0] for name in names)) <= TERMINAL_WIDTH

    for name in group.optional_columns:
        if not fits_terminal(list(cells_by_column)):
            cells_by_column.pop(name, None)
    first_column, *other_columns = cells_by_column
    panels = [[first_column]]
    for name in other_columns:
        if not fits_terminal([*panels[-1], name]):
            panels.append([first_column])
        panels[-1].append(name)
    lines = textwrap.wrap(format_single_line(group.title), TERMINAL_WIDTH) if group.title else []
    for panel in panels:
        panel_rows = zip(*(cells_by_column[name] for name in panel), strict=True)
        for row, cells in zip([{}, *rows], panel_rows, strict=True):
            lines.append(_COLUMN_GAP.join(cells).rstrip())
            if has_notes and panel is panels[0] and (note := row.get(NOTE_COLUMN)):
                note_lines = textwrap.wrap(format_single_line(note), TERMINAL_WIDTH - 4)
                lines += [f"    {line}" for line in note_lines]
    return "\n".join(lines) + "\n"


def _align_cells(rows: Sequence[Row], column: str) -> list[str]:
    cells = [_format_heading(rows, column), *(format_single_line(row.get(column)) for row in rows)]
    cells = [c if len(c) <= _MAX_CELL_WIDTH else f"{c[: _MAX_CELL_WIDTH - 1]}…" for c in cells]
    align = str.rjust if _is_numeric(rows, column) else str.ljust
    return [align(cell, max(map(len, cells))) for cell in cells]


def _format_markdown(group: RowGroup, is_for_ui: bool = False) -> str:
    def format_cell(value: Any) -> str:
        if is_for_ui and isinstance(value, Links):
            return ", ".join(f"[run {i}]({url})" for i, url in enumerate(value.urls, 1)) or "-"
        return escape_markdown(format_single_line(value))

    columns = _list_columns(group.rows)
    rows = [
        [escape_markdown(_format_heading(group.rows, name)) for name in columns],
        ["---:" if _is_numeric(group.rows, name) else "---" for name in columns],
        *([format_cell(row.get(name)) for name in columns] for row in group.rows),
    ]
    for row in (rows[0], *rows[2:]) if is_for_ui else ():  # the UI puts no space between columns
        row[1:] = [f"&emsp;{cell}" for cell in row[1:]]
    title = f"{format_cell(group.title)}\n\n" if group.title else ""
    return title + "".join(f"{format_markdown_row(row)}\n" for row in rows)


def _format_html(group: RowGroup) -> str:
    columns = _list_columns(group.rows)

    classes = ["number" if _is_numeric(group.rows, name) else "text" for name in columns]
    classes = [
        "note" if name == NOTE_COLUMN else c for name, c in zip(columns, classes, strict=True)
    ]

    def format_row(tag: str, cells: Sequence[Any]) -> str:
        return "".join(
            f'<{tag} class="{kind}">{html.escape(format_single_line(cell))}</{tag}>'
            for kind, cell in zip(classes, cells, strict=True)
        )

    lines = [format_row("th", [_format_heading(group.rows, name) for name in columns])]
    lines += [format_row("td", [row.get(name) for name in columns]) for row in group.rows]
    caption = f"<caption>{html.escape(group.title)}</caption>" if group.title else ""
    return f"<table>{caption}{''.join(f'<tr>{line}</tr>' for line in lines)}</table>\n"


def _format_latex(groups: Sequence[RowGroup]) -> str:
    rows = [row for group in groups for row in group.rows]
    columns = _list_columns(rows)
    return format_booktabs_table(
        [_format_latex_heading(name, _has_scores(rows, name)) for name in columns],
        "".join("r" if _is_numeric(rows, name) else "l" for name in columns),
        [(g.title, [[row.get(name) for name in columns] for row in g.rows]) for g in groups],
    )


def _format_latex_heading(column: str, has_scores: bool) -> str:
    if not has_scores:
        return escape_latex(column)
    words = [
        f"$h^{{{word[1]},{word[2]}}}$" if re.fullmatch(r"h\d\d", word) else escape_latex(word)
        for word in re.sub(r"^val(?=_|$)", "validation", column).split("_")
    ]
    return f"{' '.join(words)} (\\%)"


_FORMATTER_BY_FORMAT: dict[str, Callable[[RowGroup], str]] = {
    "table": _format_terminal,
    "markdown": _format_markdown,
    "ui": lambda group: _format_markdown(group, is_for_ui=True),
    "html": _format_html,
}
