"""Rendering of a manifold's invariants as text, HTML and LaTeX."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from cicy_mlflow.formats.writers import escape_latex, format_latex_array
from cicy_mlflow.geometry.dimensions import DIMENSIONS

InvariantsDict = Mapping[str, Any]
"""The result of `Invariants.to_dict`, optionally with the record's `id`."""

_LINE_WIDTH = 96


def render_text(invariants: InvariantsDict) -> str:
    """Return `invariants` as plain text for a terminal."""
    return "\n\n".join(
        f"{title}\n{textwrap.indent(body, '  ')}" for title, body in _iter_sections(invariants)
    )


def render_html(invariants: InvariantsDict) -> str:
    """Return `invariants` as an HTML table for a notebook."""
    style = 'style="text-align: left; vertical-align: top"'
    table_rows = (
        f"<tr><th {style}>{escape(title)}</th><td {style}><pre>{escape(body)}</pre></td></tr>"
        for title, body in _iter_sections(invariants)
    )
    return f"<table>{''.join(table_rows)}</table>"


def render_latex(invariants: InvariantsDict) -> str:
    """Return `invariants` as LaTeX paragraphs, which require amsmath and amssymb."""
    dimension = invariants["dimension"]
    hodge_numbers = ",".join(str(invariants[name]) for name in DIMENSIONS[dimension].hodge_names)
    matrix = format_latex_array(invariants["matrix"])
    max_row_length = dimension + 1
    diamond = " \\\\\n".join(
        "&" * (max_row_length - len(row)) + " && ".join(map(str, row))
        for row in invariants["diamond"]
    )
    intersections = (
        f"$d_{{{_format_indices(entry['rows'])}}} = {entry['value']}$"
        for entry in invariants["intersections"]
    )
    c2 = invariants["c2"] if dimension == 4 else [invariants["c2"]]
    c2_rows = " \\\\ ".join(" & ".join(map(str, row)) for row in c2)
    c2_name = "c_2 \\cdot x_r" + (" x_s" if dimension == 4 else "")
    matrices_by_title = {
        "Reduced": [invariants["reduced"]],
        "Also listed as": invariants["other_listed"],
        "Favourable": [invariants["favourable"]] if invariants["favourable"] else [],
    }
    paragraphs = [
        f"\\[ X = {matrix}^{{{hodge_numbers}}}_{{{invariants['euler']}}} \\]",
        escape_latex(f"{_format_heading(invariants)}. {_describe_span(invariants)}"),
        f"\\[ \\begin{{array}}{{{'c' * (2 * max_row_length - 1)}}}\n{diamond}\n\\end{{array}} \\]",
        f"Intersection numbers: {', '.join(intersections)}.",
        f"\\[ {c2_name} = \\left(\\begin{{array}}{{{'c' * len(c2[0])}}}\n"
        f"{c2_rows} \\end{{array}}\\right) \\]",
        *(
            f"{title}: \\[ {format_latex_array(equivalent_matrix)} \\]"
            for title, matrices in matrices_by_title.items()
            for equivalent_matrix in matrices
        ),
        *(
            re.sub(r"P(\d+)", r"$\\mathbb{P}^{\1}$", line).replace(" x ", " $\\times$ ") + "."
            for line in _describe_fibrations(invariants)
        ),
    ]
    return "\n\n".join(paragraphs)


def _iter_sections(invariants: InvariantsDict) -> Iterator[tuple[str, str]]:
    """Yield the title and the body of each section of the text and HTML output."""
    yield _format_heading(invariants), _format_configuration(invariants["matrix"])
    status = "" if invariants["proved"] else "; checked, not proved"
    yield (
        f"Hodge diamond (Euler number {invariants['euler']}{status})",
        _format_diamond(invariants["diamond"]),
    )
    intersections = "  ".join(
        f"d({_format_indices(entry['rows'])})={entry['value']}"
        for entry in invariants["intersections"]
    )
    intersection_lines = textwrap.fill(intersections, _LINE_WIDTH, break_on_hyphens=False)
    yield (
        "Intersection numbers of the rows' classes",
        f"{intersection_lines}\n{textwrap.fill(_describe_span(invariants), _LINE_WIDTH)}",
    )
    if invariants["dimension"] == 3:
        yield "c2 against each row's class", _format_grid([invariants["c2"]])
    else:
        yield "c2 against each pair of rows' classes", _format_grid(invariants["c2"])
    yield "Reduced matrix", str(invariants["reduced"])
    yield (
        "Other listed matrices of this manifold",
        "\n".join(map(str, invariants["other_listed"])) or "none",
    )
    if invariants["dimension"] == 3:
        yield "A favourable matrix", str(invariants["favourable"] or "none")
    fibre_counts = Counter(fibration["fibre"] for fibration in invariants["fibrations"])
    title = "Fibrations that the matrix shows"
    if fibre_counts:
        title += ": " + ", ".join(f"{count} by {fibre}" for fibre, count in fibre_counts.items())
    yield title, "\n".join(_describe_fibrations(invariants)) or "none"


def _format_heading(invariants: InvariantsDict) -> str:
    # `Invariants.to_dict` puts the ids in user catalogs between these two keys.
    keys = list(invariants)
    catalog_names = keys[keys.index("manifold") + 1 : keys.index("h11")]
    prefix = f"{invariants['id']}: " if "id" in invariants else ""
    record_ids = "".join(f", {name} {invariants[name]}" for name in catalog_names)
    noun = DIMENSIONS[invariants["dimension"]].noun.capitalize()
    return f"{prefix}{noun}, manifold {invariants['manifold']}{record_ids}"


def _format_diamond(diamond: list[list[int]]) -> str:
    max_digit_count = max(len(str(value)) for row in diamond for value in row)
    half_cell_width = (max_digit_count + 2) // 2 * 2  # the next even number
    max_row_length = max(map(len, diamond))
    lines = (
        " " * (half_cell_width * (max_row_length - len(row)))
        + "".join(str(value).center(2 * half_cell_width) for value in row).rstrip()
        for row in diamond
    )
    return textwrap.dedent("\n".join(lines))


def _describe_span(invariants: InvariantsDict) -> str:
    """Return a sentence on how much of H2 the classes of the rows span."""
    spanned_count = invariants["spanned_classes"]
    h11 = invariants["h11"]
    row_count = len(invariants["matrix"])
    if spanned_count < h11:
        return f"The rows span only {spanned_count} of the {h11} classes of H2, so there are more."
    if row_count == h11:
        return "The rows are a basis of H2."
    return f"The {row_count} rows span H2, but are dependent."


def _describe_fibrations(invariants: InvariantsDict) -> Iterator[str]:
    for fibration in invariants["fibrations"]:
        rows = ", ".join(map(str, fibration["rows"]))
        yield f"{fibration['fibre']} over {fibration['base']} (rows {rows})"


def _format_indices(row_indices: list[int]) -> str:
    return ",".join(map(str, row_indices))


def _format_configuration(matrix: list[list[int]]) -> str:
    spaces = [f"P{sum(row) - 1}" for row in matrix]
    lines = _format_grid(matrix).split("\n")
    return "\n".join(f"{space:<3} | {line}" for space, line in zip(spaces, lines, strict=True))


def _format_grid(rows: list[list[int]]) -> str:
    width = max(len(str(value)) for row in rows for value in row)
    return "\n".join(" ".join(str(value).rjust(width) for value in row) for row in rows)
