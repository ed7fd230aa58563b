"""Self-contained HTML pages, which load nothing and run no script."""

import base64
import html
from collections.abc import Iterable

from matplotlib.figure import Figure

from cicy_mlflow.evaluation.plots.style import render_png

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLESHEET = """
body {font: 16px/1.5 Georgia, serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
      color: #1a1a1a; background: white}
img {max-width: 100%} table {border-collapse: collapse; font: 13px sans-serif}
th, td {padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #ddd}
.text, .note {text-align: left} .text, .number {white-space: nowrap} .note {overflow-wrap: anywhere}
details, .scroll {overflow-x: auto} summary {cursor: pointer; color: #0072B2} a {color: #0072B2}
h2 {margin-top: 2.5rem; overflow-wrap: anywhere}
.matrices {display: flex; flex-wrap: wrap; gap: 1rem 1.6rem; margin-bottom: 1.5rem}
.matrices figure {margin: 0} figcaption {font: 12px sans-serif; margin-bottom: .3rem}
.matrix {border: solid #1a1a1a; border-width: 0 2px; border-collapse: separate; border-radius: 6px}
.matrix td, .matrix th {border: 0; padding: 0 .25rem; font: 12px monospace}
.matrix th {border-right: 1px solid #1a1a1a} .zero {color: #aaa}
"""


def format_page(title: str, parts: Iterable[str]) -> str:
    """Return the page with the plain text `title`, whose body is the HTML `parts`."""
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width">'
        f"{format_element('title', title)}<style>{_STYLESHEET}</style>"
    )
    return "\n".join([head, format_element("h1", title), *parts, "</html>\n"])


def format_element(tag: str, text: str) -> str:
    """Return the element `tag` with the plain `text`."""
    return f"<{tag}>{html.escape(text)}</{tag}>"


def format_image(figure: Figure, description: str, png: bytes | None = None) -> str:
    """Return an element that embeds `figure`, with its `description`. `png` is it, if rendered."""
    uri = f"data:image/png;base64,{base64.b64encode(png or render_png(figure)).decode()}"
    width = round(100 * figure.get_figwidth())
    return f'<img alt="{html.escape(description)}" width="{width}" src="{uri}">'


def format_matrix(matrix: list[list[int]], caption_lines: Iterable[str]) -> str:
    """Return a figure of the configuration `matrix`, under the plain `caption_lines`."""
    rows = (
        f"<tr><th>ℙ<sup>{sum(row) - 1:d}</sup></th>"
        + "".join(f"<td>{entry:d}</td>" if entry else '<td class="zero">0</td>' for entry in row)
        + "</tr>"
        for row in matrix
    )
    caption = "<br>".join(map(html.escape, caption_lines))
    table = f'<table class="matrix">{"".join(rows)}</table>'
    return f"<figure><figcaption>{caption}</figcaption>{table}</figure>"
