"""Parsing and applying filters."""

import operator
import random

import numpy as np
import pytest

from cicy_mlflow.datasets.columns import Column
from cicy_mlflow.datasets.filters import compute_filter_mask, normalize_filter
from cicy_mlflow.errors import UserError

COLUMNS = {
    "n": Column(np.array([1, 2, 3, 0]), np.array([True, True, True, False])),
    "is wide": Column(np.array([True, False, True, False]), np.ones(4, bool)),
    "group": Column(np.array([0, 1, 1, 0]), np.ones(4, bool), ("Z2", "Z2 and Z3")),
}
OPERATORS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">": operator.gt}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n<=6", "n <= 6"),
        (" n = 6  AND h11>-2.5 ", "n == 6 and h11 > -2.5"),
        ("2 < n ≤ 9", "n > 2 and n <= 9"),
        ("`is wide` != 'a and b'", '"is wide" != "a and b"'),
        ("n+ > 1", "n+ > 1"),
    ],
)
def test_filter_has_standard_spelling(text, expected):
    assert (normalize_filter(text), normalize_filter(expected)) == (expected, expected)


@pytest.mark.parametrize(
    "text",
    [
        "n",
        "n <",
        "n < 2 or n > 3",
        "n < 2 and",
        "1 < 2",
        "n + 1 < 2",
        "not n < 2",
        "(n < 2)",
        "n < 1;",
    ],
)
def test_other_syntax_is_refused(text):
    with pytest.raises(UserError, match="comparisons of a column with a constant"):
        normalize_filter(text)


@pytest.mark.parametrize(
    "template",
    ["open({path!r}, 'w') == 1", "n < open({path!r}, 'w')", "n < \"open({path!r}, 'w')\""],
)
def test_filter_never_runs_as_code(tmp_path, template):
    path = tmp_path / "created"
    with pytest.raises(UserError):
        compute_filter_mask(template.format(path=str(path)), COLUMNS.__getitem__)
    assert not path.exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n < 3", [0, 1]),
        ("n != 2", [0, 2]),
        ("'is wide' == yes and n > 1", [2]),
        ("group == z2", [0, 3]),
        ("group == 'Z2 and Z3'", [1, 2]),
    ],
)
def test_filter_selects_samples_without_blanks(text, expected):
    assert np.flatnonzero(compute_filter_mask(text, COLUMNS.__getitem__)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("n < h11", "expected a number"), ("group < Z2", "== or !="), ("group == Z5", "one of Z2, ")],
)
def test_constant_of_wrong_type_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        compute_filter_mask(text, COLUMNS.__getitem__)


def test_random_filters_agree_with_python():
    generator = random.Random(0)
    values = np.arange(-5, 6)
    column = Column(values, np.ones(len(values), bool))
    for _ in range(200):
        terms = [(generator.choice(list(OPERATORS)), generator.randint(-5, 5)) for _ in range(2)]
        (first_sign, first), (second_sign, second) = terms
        text = f"x {first_sign} {first} and {second}{second_sign}x"
        expected = OPERATORS[first_sign](values, first) & OPERATORS[second_sign](second, values)
        assert compute_filter_mask(text, lambda _: column).tolist() == expected.tolist(), text
