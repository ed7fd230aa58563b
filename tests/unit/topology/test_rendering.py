"""The text and HTML representations of invariants."""

from cicy_mlflow import invariants

SCHOEN = [[1, 1], [3, 0], [0, 3]]


def test_text_reports_incomplete_span():
    assert "span only 3 of the 19" in repr(invariants(SCHOEN))


def test_html_is_table():
    assert invariants(SCHOEN)._repr_html_().startswith("<table>")
