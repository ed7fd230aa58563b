"""The output formats of `cicy info`."""

import io
import json

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers import ReadOptions
from cicy_mlflow.workflows.info import write_info

QUINTIC_ID = "xef2d127de37b"


def render_info(source, output_format):
    file = io.StringIO()
    write_info(source, ReadOptions(), output_format, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("key", "expected"),
    [("matrix", [[5]]), ("c2", [50]), ("intersections", [{"rows": [1, 1, 1], "value": 5}])],
)
def test_json_for_matrix_id(key, expected):
    assert json.loads(render_info(QUINTIC_ID, "json"))[key] == expected


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [("mathematica", '"c2" -> {24, 50}'), ("latex", "d_{1,2,2} = 4"), ("table", "d(1,2,2)=4")],
)
def test_output_format(output_format, expected):
    assert expected in render_info("1 1; 4 1", output_format)


def test_unsupported_format_is_refused():
    with pytest.raises(UserError, match="cannot write the format csv"):
        render_info("[[5]]", "csv")
