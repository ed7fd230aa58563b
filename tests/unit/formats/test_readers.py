"""The syntax that the readers accept, and their errors for invalid input."""

import gzip
import json

import numpy as np
import pytest

from cicy_mlflow.datasets.sources import read_source
from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.records import MAX_RECORD_CHARACTERS
from cicy_mlflow.formats.readers.tokenizer import MAX_RECORD_TOKENS
from tests.unit.formats.helpers import (
    ENCODINGS,
    TO_BRACES,
    collect_matrices,
    collect_records,
    compute_hodge_rows,
    encode_matrices,
    encode_npy,
    read_content,
    read_matrices,
)

CONIFOLD = [[1, 1], [4, 1]]
QUINTIC = [[5]]
FOURFOLDS = [[[6]], [[2, 5]], [[2], [5]], [[3], [4]], [[1, 1], [1, 5]]]


@pytest.mark.parametrize(
    "text",
    [
        "[[1, 1], [4, 1]]",
        "((1, 1), (4, 1),)",
        "{{1, 1}, {4, 1}}",
        "(* a comment *)\nconf = {{1, 1},\n {4, 1}};",
        "{{1, 1}, {4, 1}} // MatrixForm",
        "import numpy as np\nm = np.array([[1, 1],\n  [4, 1]], dtype=np.int8)  # split quintic",
        "[[1. 1.]\n [4. 1.]]",
        "[array([1, 1]), array([4, 1])]",
        "[1 1; 4 1]",
        "[1 1]\n[4 1]",
        "[1, 1], [4, 1]",
        "1 1; 4 1",
        "1,1;4,1;",
        "1 1\n4 1",
        "1;1\r\n4;1\r\n",
        "1\t1\t\n4\t1\t\n",
        "\ufeff1,1,,\n4,1,,\n,,,\n",
        '"1","1"\n"4","1"',
        "1.000e+00 1.000e+00\n4.000e+00 1.000e+00",
        "1 1 0\n4 1 0\n0 0 0",
        "[[1, 1, 1], [4, 4, 1]]",
        "1 | 1 1\n4 | 4 1",
        "P1 1 1\nP^4 4 1",
        '{"matrix": [[1, 1], [4, 1]]}',
        '[\n {\n  "Conf": "{{1, 1}, {4, 1}}"\n }\n]',
        "{'matrix': [[1, 1], [4, 1]]}",
        '<|"Conf" -> {{1, 1}, {4, 1}}|>',
        'My manifolds\n\n Name ; Matrix \nx;"1 1; 4 1"\n;\n',
        "matrix\n[[1,1],[4,1]]",
        "CICY([[1, 1, 1], [4, 4, 1]])",
        "matrix(ZZ, [[1, 1], [4, 1]])",
        "matrix(ZZ, 2, 2, [1, 1, 4, 1])",
        "M = matrix{{1, 1}, {4, 1}}",
        "```python\n[[1, 1], [4, 1]]\n```\n",
        "ℙ¹ 1 1\nℙ⁴ 4 1",
        "(* a (* nested *) {{5}} *) {{1, 1}, {4, 1}}",
        "{{Symmetries -> {rt[3] x^2, 1/2}, Conf -> {{1, 1}, {4, 1}}}}",
        'matrix\n"[[np.int64(1), np.int64(1)], [np.int64(4), np.int64(1)]]"',
        ",0,1\n0,1,1\n1,4,1",
        '# id,matrix\n7,"[[1,1],[4,1]]"',
        '{"matrix": [[[1, 1], [4, 1]]], "h11": [2]}',
        pytest.param('id,matrix\n1,"[[1, 1],' + " " * 250_000 + '[4, 1]]"', id="long cell"),
        "\\documentclass{article}\\begin{document}We study\n"
        "\\begin{equation}\\label{x}\nX_1 \\in \\left[\n"
        "\\begin{array}{cc}1&1 % 2 & 2 \\\\\n\\\\4&1\\end{array}\\right] \\,."
        "\\end{equation}\\end{document}",
        "Num : 7\n{1, 1}\n{4, 1}",
        r"\begin{pmatrix} 1 & 1 \\ 4 & 1 \end{pmatrix}",
        r"$X = \left[\begin{array}{c|cc} 1 & 1 & 1 \\[2pt] 4 & 4 & 1 \\ \end{array}\right]^{2,86}$",
        r"\begin{array}{c||cc} \mathbb{P}^1 & 1 & 1 \\ \mathbb P^{4}_{y} & 4 & 1 \end{array}",
        r"\begin{array}{ccc} \mathbb{CP}^1 & 1 & 1 \\ \mathbb{C}\mathbb{P}^4 & 4 & 1 \end{array}",
        r"\begin{matrix}\IP^1\\ \IP^4\end{matrix} \begin{bmatrix}~1&1\\ 4&1~\end{bmatrix}",
    ],
)
def test_matrix_notation_is_read(text):
    assert read_matrices(text) == [CONIFOLD]


@pytest.mark.parametrize(
    "text",
    [
        "5",
        "[5]",
        "P4[5]",
        r"\mathbb{P}^4[5]",
        "4 | 5",
        "{{5}}",
        "[4|5]",
        "ℙ⁴ 5",
        r"$\mathbb{P}^4[5]^{1,101}_{-200}$",
        "xef2d127de37b",
    ],
)
def test_inline_matrix_is_read(text):
    assert collect_matrices(read_source(text)) == [QUINTIC]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "holds no matrix"),
        ("[[[5]], [[1, 1], [4]]]", "record 2: .*jagged"),
        ("5\n\n6 -1", "line 3: .*negative"),
        ('{"id": "a", "matrix": [[4.5]]}', r"\(id a\).*not an integer"),
        ("[[7]]", "five-fold"),
        ("Transpose[{{3}, {3}}]", "Transpose.*may change the matrix"),
        ("{Transpose[{{3}, {3}}]}", "Transpose.*may change the matrix"),
        ("{Conf -> 2 {{3}, {3}}}", "may change the matrix"),
        ("np.array([[3], [3]]).T", ".T.*may change"),
        ("m = [[3], [3]]\nm = m.T", "m.T"),
        ("[[[5]], [[3], [3]]][1]", "may change"),
        ("{{3}, {3}} // MatrixForm // Transpose", "Transpose"),
        ("np.array([[3], [3]], dtype=bool)", "may change"),
        ("matrix(GF(2), [[3], [3]])", "may change"),
        ("CICY([[3, 4]])", "surface"),
        ("{{3 3}}", "may change"),
        ("[3; 3]'", "may change"),
        ("2[1 1; 4 1]", "may change"),
        ("P4[5] x P2[3]", "may change"),
        (r"\begin{pmatrix} 3 \\ 3 \end{pmatrix}^T", r"\^T.*may change"),
        (r"\left[\begin{matrix} 3 \\ 3 \end{matrix}\right]^{\top}", "may change"),
        (r"{}^t\begin{pmatrix} 3 \\ 3 \end{pmatrix}", "may change"),
        (r"\begin{pmatrix} 5 \end{pmatrix} \times T^2", "may change"),
        ("[[5]]\nid,matrix\n1,[[5]]", "line 1.*above the header"),
        ('id,before,after\n1,"[[5]]","[[5]]"', "only id, before, after.*--field"),
        ("[[1, 1}, [4, 1]]", "} closes the \\["),
        ('{"matrix": [[5]],, "id": 1}\n', "not valid JSON"),
        ("id,matrix,h11\n1,[[5]]", "2 of the header's 3 cells$"),
        ("3;3", "one row or one column"),
        ("4,0;2,0", "decimal marks"),
        ("1,,1\n4,0,1", "not a number"),
        ("P3 3", "stated dimension"),
        (r"\begin{array}{c|c} 3 & 3 \end{array}", "stated dimension"),
        ("{{{5}}, {{1, 1}, {4", "truncated"),
        ("[3 3", "truncated"),
        ('id,matrix\n1,"[[5]]"\n2,"[[1,1],[4', "truncated"),
        ('{"matrix": [[5]]}\n{"matrix": [[3', "line 2.*truncated"),
        ("Num : 1\nNumPs : 2\n{1, 1}", "truncated"),
        (r"\begin{pmatrix} 5", "truncated"),
        (gzip.compress(b"[[5]]", mtime=0)[:-9], "truncated"),
        ("id,matrix\n1,[[3,3]]", "quote the matrix"),
        ("[[__import__('os').getpid()]]", "may change"),
        ("[[5]]".encode("utf-16"), "UTF-8"),
        pytest.param("[" * 10**5, "nested deeper", id="deep list"),
        pytest.param('{"a":' + "[" * 10**5, "nested deeper", id="deep json"),
        pytest.param(
            "[[" + "1 " * (MAX_RECORD_TOKENS + 1), "limit of 100,000 tokens", id="long list"
        ),
        pytest.param("1 " * 10**6, "limit of 524,288 characters", id="long line"),
        pytest.param("1\n" * 10**6, "limit of 256 rows", id="many rows"),
    ],
)
def test_invalid_input_is_refused(content, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_matrices(content)


def test_pickled_array_is_refused():
    content = encode_npy(np.array([QUINTIC, [[3], [3]]], object))
    with pytest.raises(UserError, match="pickles are never opened"):
        read_matrices(content)


def test_product_does_not_stop_batch():
    rows = compute_hodge_rows("[[[3, 0], [0, 4]], [[5]]]")
    assert [(row["product"], row["h11"]) for row in rows] == [(True, None), (False, 1)]


@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["uncompressed", "gzip"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoded_matrices_are_read(sample_matrices, encoding, compress):
    content = compress(encode_matrices(sample_matrices, encoding))
    assert read_matrices(content) == sample_matrices


def test_wrong_hodge_superscript_is_reported(capsys):
    compute_hodge_rows(r"\mathbb{P}^4[5]^{1,100}_{-200}")
    assert "h21 = 100, but the computed value is 101" in capsys.readouterr().err


@pytest.mark.parametrize(
    "relation",
    [r"\Longleftrightarrow", r"\xrightarrow{\text{split}}", r"\approx", r"\leadsto", "→"],
)
def test_latex_relation_separates_matrices(relation):
    matrix = r"\begin{bmatrix} 5 \end{bmatrix}"
    assert read_matrices(f"${matrix} {relation} {matrix}$") == [QUINTIC, QUINTIC]


@pytest.mark.parametrize(
    "template",
    [
        "{{Data -> {LONG}, Conf -> {{5}}, H11 -> 1}}",
        '{"data": [LONG], "matrix": [[5]]}\n',
        'matrix,data\n[[5]],"LONG"\n',
        "Conf : {{5}}\nData : {LONG}\n",
    ],
)
def test_long_unused_field_is_skipped(template):
    # The value exceeds the limits on the tokens and characters of a record, and on a line of rows.
    long_value = "-100000, " * 60_000 + "0"
    assert read_matrices(template.replace("LONG", long_value)) == [QUINTIC]


def test_long_field_of_records_is_refused():
    with pytest.raises(UserError, match="limit of 100,000 tokens"):
        read_matrices("{All -> {" + "{Num -> 1, Conf -> {{5}}}, " * 11_000 + "}}")


def format_positional_list(records):
    """Return `records` in the layout of the published four-fold list, with wrapped lines."""
    rows = [
        [index, 0, 0, record["matrix"], record["euler"], False]
        + [record[name] for name in ("h11", "h21", "h31", "h22")]
        + [None]
        for index, record in enumerate(records)
    ]
    return str(rows).translate(TO_BRACES).replace("1, ", "1,\n ")


def format_keyed_json(records):
    return json.dumps(dict(enumerate(records)))


@pytest.fixture(scope="module")
def fourfold_records():
    """Four-folds with correct labels, except for the h22 of the last one."""
    names = ("matrix", "euler", "h11", "h21", "h31", "h22")
    rows = compute_hodge_rows(json.dumps(FOURFOLDS))
    records = [{name: row[name] for name in names} for row in rows]
    records[-1]["h22"] += 1
    return records


@pytest.mark.parametrize("format_records", [format_positional_list, format_keyed_json])
def test_fourfold_list_longer_than_buffer_is_read(fourfold_records, format_records):
    copy_count = 2 * MAX_RECORD_CHARACTERS // len(format_records(fourfold_records))
    records = fourfold_records * copy_count
    chunks = list(read_content(format_records(records)))
    actual = [
        {"matrix": matrix, **record.labels}
        for matrix, record in zip(collect_matrices(chunks), collect_records(chunks), strict=True)
    ]
    assert actual == records


@pytest.mark.parametrize("format_records", [format_positional_list, format_keyed_json])
def test_wrong_fourfold_label_is_reported(fourfold_records, format_records, capsys):
    compute_hodge_rows(format_records(fourfold_records))
    assert f"Of {len(fourfold_records)} labelled matrices, 1 contradict" in capsys.readouterr().err
