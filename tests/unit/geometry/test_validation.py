import pytest

from cicy_mlflow import hodge_numbers, hodge_table
from cicy_mlflow.errors import InvalidMatrixError, ProductError
from cicy_mlflow.geometry.validation import validate_matrices


@pytest.mark.parametrize(
    ("matrix", "expected_message"),
    [
        ([[1, 1], [4]], "jagged: row 2"),
        ([[6, -1]], "negative entry -1"),
        ([[4.5]], "4.5, which is not an integer"),
        ([[float("nan")]], "nan, which is not an integer"),
        ([[1, "4"]], "'4', which is not a number"),
        ([[True, 5]], "True, which is not a number"),
        ([[5], 5], "not a list of rows.*a row has type int"),
        ([[0]], "empty"),
        ([], "empty"),
        ([[7]], "the matrix is a five-fold"),
        ([[4]], "the matrix is a surface"),
        ([[5 / 6]], "divided by 6"),
        ([[1]], "divided by 6, or by 5"),
        ([[1, 1, 1], [3, 4, 1]], "row 2 states P3"),
        ([[1] * 60] * 60, "dimension 3480"),
        ([[5] + [1] * 64], "is 1 x 65; the limit is 64"),
        ([[5] + [0] * 256], "257 rows or columns; the limit, with padding, is 256"),
        ([[10**400]], "far too large"),
    ],
)
def test_error_names_cause(matrix, expected_message):
    with pytest.raises(InvalidMatrixError, match=expected_message):
        hodge_numbers(matrix)


def test_first_invalid_matrix_is_reported():
    with pytest.raises(InvalidMatrixError, match="five-fold") as exception_info:
        validate_matrices([[[5]], [[7]], [[1, 1], [4]]])
    assert exception_info.value.index == 1


def test_product_is_refused():
    with pytest.raises(ProductError):
        hodge_numbers([[3, 0], [0, 4]])


def test_mixed_dimensions_are_refused():
    expected_message = r"matrix 2 .*four-fold, but those before it are threefolds"
    with pytest.raises(ValueError, match=expected_message):
        hodge_table([[[5]], [[6]]])
