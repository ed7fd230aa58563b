"""Merging a generated description with a user's text."""

import pytest

from cicy_mlflow.tracking.notes import merge_description


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        pytest.param("Title\n- Guessing h11 = m: 1.00%\nEnd", "Title\nnew\nEnd", id="stale score"),
        pytest.param(
            "Title\nold, and see run 3\nEnd",
            "old, and see run 3\n\nTitle\nnew\nEnd",
            id="edited line",
        ),
        pytest.param("x" * 60, "x" * 60, id="user text above max_length"),
    ],
)
def test_merge_keeps_only_user_text(current, expected):
    assert merge_description(current, "Title\nnew\nEnd", ["Title\nold\nEnd"], 50) == expected
