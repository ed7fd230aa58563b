"""Mutated input is refused or read correctly: it is never misread, and never causes a crash.

Each reference parser is an independent implementation of one syntax. It returns the matrices in a
text, or None if the text is invalid in that syntax.
"""

import ast
import csv
import gzip
import io
import json
import random
import re
from contextlib import suppress

import pytest

from cicy_mlflow.errors import UserError
from cicy_mlflow.workflows.hodge import iter_hodge_chunks
from tests.unit.formats.helpers import (
    ENCODINGS,
    OUTPUT_FORMATS,
    TO_BRACES,
    collect_matrices,
    collect_records,
    encode_matrices,
    format_chunks,
    read_content,
    read_matrices,
)

MATRICES = [[[1, 1], [4, 1]], [[3], [3]], [[2, 4]]]
TOKEN = re.compile(r"\\[a-z]+|\\\\|->|\(\*|\*\)|//|[A-Za-z]+|\d+|\n|\S")
INSERTED_TOKENS = [
    *"[]{}(),;:\"'&^_/*-.#%|=\n012T", "\\\\", "(*", "*)", "//", "->", "^T", ".T", "// Transpose",
    "Transpose", "[::-1]", "[[5]]", "{{5}}", "\\times", "[0]", "*2",
]  # fmt: skip
INSERTIONS_PER_OFFSET = 12
INSERTED_BYTES = b"[]{}(),;:\"'\\&-.e09 \n\0\xff"
CORRUPTION_COUNT = 100
# Half of the corruptions truncate the file, and few truncated files are valid.
MIN_REFUSED_COUNT = CORRUPTION_COUNT // 3


def find_matrices(value):
    """Return every list of lists of numbers in `value`, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        return []
    rows = [row for row in value if isinstance(row, list | tuple)]
    is_numeric = all(isinstance(entry, int | float) for row in rows for entry in row)
    if rows and rows == list(value) and is_numeric:
        return [list(map(list, rows))]
    return [matrix for item in value for matrix in find_matrices(item)]


def parse_python(text):
    with suppress(SyntaxError, ValueError, TypeError):
        statements = ast.parse(text.strip()).body
        values = [ast.literal_eval(statement.value) for statement in statements]
        return [matrix for value in values for matrix in find_matrices(value)]
    return None


def parse_json_lines(text):
    with suppress(ValueError):
        values = [json.loads(line) for line in text.split("\n") if line.strip()]
        return [matrix for value in values for matrix in find_matrices(value)]
    return parse_python(text.replace("\n{", "\n;{").replace("\n;", ";"))


def parse_mathematica(text):
    text = re.sub(r"\(\*.*?\*\)|#.*?(?=\n|\Z)|// MatrixForm", " ", text, flags=re.DOTALL)
    text = re.sub(r"Num -> .*?(?=,[\s\w]*->)", "0", text, flags=re.DOTALL)  # any id is valid
    text = re.sub(r"\w+\s*->|^\s*\w+\s*=|;", "", text)
    return parse_python("[" + text.translate(str.maketrans("{}", "[]")) + "]")


def parse_csv(text):
    lines = (line for line in io.StringIO(text) if not line.lstrip(" ").startswith("#"))
    rows = [row for row in csv.reader(lines, skipinitialspace=True) if "".join(row).strip()]
    header_index = next(
        (index for index, row in enumerate(rows) if any("matrix" in cell for cell in row)), 0
    )
    cells = [parse_python(row[-1]) for row in rows[header_index + 1 :]]
    return None if None in cells else [matrix for cell in cells for matrix in cell]


def parse_plain_rows(text):
    text = re.sub(r"(?m)^\s*[#%].*\n?|#.*", "", text)
    blocks = [
        block.strip().split("\n") for block in re.split(r"\n[\s,;]*\n", text) if block.strip()
    ]
    with suppress(ValueError):
        return [
            [list(map(float, re.findall(r"[^\s,;|\"]+", line))) for line in block]
            for block in blocks
        ]
    return None


def parse_latex(text):
    """Accept only punctuation, brackets and subscripts between the matrices of `text`."""
    segments = re.split(
        r"\\begin\s*\{pmatrix\}(.*?)\\end\s*\{pmatrix\}", re.sub(r"%.*", "", text), flags=re.DOTALL
    )
    separator_pattern = r"(?:[\s$,;:.=&X(){}\[\]]|\\\\|_\s*\S)*"
    if not all(re.fullmatch(separator_pattern, segment) for segment in segments[::2]):
        return None
    with suppress(ValueError):
        return [
            [
                [float(cell.strip(" \n{}").strip(".") or 0) for cell in line.split("&")]
                for line in body.split("\\\\")
                if line.strip()
            ]
            for body in segments[1::2]
        ]
    return None


def format_matrix(matrix, entry_delimiter, row_delimiter):
    return row_delimiter.join(entry_delimiter.join(map(str, row)) for row in matrix)


def create_documents():
    """Return MATRICES in each syntax, with its reference parser, by the name of the syntax."""
    json_lines = (json.dumps({"id": "a", "matrix": matrix}) + "\n" for matrix in MATRICES)
    rules = ", ".join(
        f"{{Num -> {number}, Conf -> {matrix}}}" for number, matrix in enumerate(MATRICES, 7)
    )
    csv_lines = (f'a,"{matrix}"\n' for matrix in MATRICES)
    blocks = (format_matrix(matrix, " ", "\n") for matrix in MATRICES)
    equations = (
        r"$X = \begin{pmatrix} " + format_matrix(matrix, " & ", r" \\ ") + r" \end{pmatrix}$"
        for matrix in MATRICES
    )
    return {
        "python": (f"m = {MATRICES}\n", parse_python),
        "jsonl": ("".join(json_lines), parse_json_lines),
        "mathematica_list": (
            f"(* list *) m = {MATRICES} // MatrixForm".translate(TO_BRACES),
            parse_mathematica,
        ),
        "mathematica_rules": (f"{{{rules}}}".translate(TO_BRACES), parse_mathematica),
        "csv": ("id,matrix\n" + "".join(csv_lines), parse_csv),
        "rows": ("\n\n".join(blocks) + "\n", parse_plain_rows),
        "latex": (",\n".join(equations), parse_latex),
    }


DOCUMENTS = create_documents()


def remove_padding(matrix):
    column_count = max(map(len, matrix))
    rows = [row + [0] * (column_count - len(row)) for row in matrix if any(row)]
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    return list(map(list, zip(*columns, strict=True)))


def create_token_mutations(text):
    """Return `text` with each token deleted, and with random tokens inserted at each boundary."""
    generator = random.Random(0)
    tokens = list(TOKEN.finditer(text))
    mutations = [text[: token.start()] + text[token.end() :] for token in tokens]
    for offset in [0, *(token.end() for token in tokens)]:
        for inserted_token in generator.sample(INSERTED_TOKENS, INSERTIONS_PER_OFFSET):
            mutations.append(f"{text[:offset]} {inserted_token} {text[offset:]}")
    return mutations


def is_correct_reading(actual, expected):
    """Return whether the matrices `actual` agree with `expected`, from a reference parser."""
    if expected is None:
        # An invalid text may only be read as the original one, plus any inserted quintic.
        return [matrix for matrix in actual if matrix != [[5]]] == MATRICES
    return actual == list(map(remove_padding, expected))


@pytest.mark.parametrize("syntax", DOCUMENTS)
def test_reference_parser_reads_original(syntax):
    text, reference_parser = DOCUMENTS[syntax]
    assert reference_parser(text) == MATRICES


@pytest.mark.parametrize("syntax", DOCUMENTS)
def test_token_mutation_is_never_misread(syntax):
    text, reference_parser = DOCUMENTS[syntax]
    mutations = create_token_mutations(text)
    accepted_count = 0
    misreadings = []
    for mutation in mutations:
        try:
            chunks = list(read_content(mutation))
        except UserError:
            continue
        accepted_count += 1
        actual = collect_matrices(chunks)
        expected = reference_parser(mutation)
        # A quotient gets no values, so the user sees the mutation.
        has_quotient = any(record.quotient for record in collect_records(chunks))
        if not has_quotient and not is_correct_reading(actual, expected):
            misreadings.append((mutation, actual, expected))
    assert misreadings == []
    assert 0 < accepted_count < len(mutations) / 2


def count_refused_corruptions(content):
    """Read random corruptions of `content`. Any exception but UserError fails the test."""
    generator = random.Random(1)
    refused_count = 0
    for _ in range(CORRUPTION_COUNT):
        offset = generator.randrange(len(content))
        corrupt_content = content[:offset] + bytes([generator.choice(INSERTED_BYTES)])
        is_truncated = generator.random() < 0.5
        if not is_truncated:  # the new byte replaces zero, one or two bytes
            corrupt_content += content[offset + generator.randrange(3) :]
        try:
            read_matrices(corrupt_content)
        except UserError:
            refused_count += 1
    return refused_count


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_corrupt_input_does_not_crash(sample_matrices, encoding):
    content = encode_matrices(sample_matrices[:2], encoding)
    assert count_refused_corruptions(content) >= MIN_REFUSED_COUNT


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_corrupt_output_does_not_crash(sample_matrices, output_format):
    chunks = iter_hodge_chunks(json.dumps(sample_matrices[:2]))
    content = format_chunks(chunks, output_format).encode()
    assert count_refused_corruptions(content) >= MIN_REFUSED_COUNT


def test_corrupt_gzip_does_not_crash(sample_matrices):
    content = gzip.compress(encode_matrices(sample_matrices[:2], "json_list"), mtime=0)
    assert count_refused_corruptions(content) >= MIN_REFUSED_COUNT
