"""Conversion of nested lists or arrays to a batch, with errors that name the cause."""

from collections.abc import Sequence
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cicy_mlflow.errors import InvalidMatrixError
from cicy_mlflow.geometry.batch import MatrixBatch, create_matrix_list, format_shape, pack_matrices
from cicy_mlflow.geometry.dimensions import DIMENSIONS, Dimension
from cicy_mlflow.geometry.matrix_ops import (
    compute_dimension,
    compute_supports,
    create_full_mask,
    delete_column,
    int64,
    is_connected,
    sum_row,
)
from cicy_mlflow.runtime.jit import LazyJitFunction, register_kernel, register_nonallocating_kernel

MAX_SIDE = 64
MAX_PADDED_SIDE = 256
_MAX_ENTRY = 9  # a matrix is formatted with one digit for each entry; none is above 6
_MAX_DIAGNOSED_ENTRY = 10**6  # keeps the sums of an invalid matrix within 64 bits
# The statuses of a matrix. A valid, connected matrix has the status 0.
_PRODUCT = 1
_INVALID = 2
# Published copies divide by the largest entry of the four-folds, or by that of the threefolds.
_SCALE_FACTORS = (6, 5)
_SCALING_HINT = "; if the matrices were divided by {}, multiply them back"
_NOUN_BY_UNSUPPORTED_DIMENSION = {1: "a curve (a torus)", 2: "a surface", 5: "a five-fold"}


class ValidatedMatrices(NamedTuple):
    """Valid matrices. `is_product` is true for each matrix that is block-diagonal."""

    batch: MatrixBatch
    is_product: np.ndarray


def validate_matrices(matrices: Sequence[Any] | np.ndarray) -> ValidatedMatrices:
    """Return `matrices` as a batch, without zero padding or a leading column of dimensions.

    Raise `InvalidMatrixError` for the first matrix that is not a threefold or a four-fold.
    """
    flat_entries, input_shapes = _flatten_matrices(matrices)
    sizes = input_shapes.prod(axis=1)
    offsets = sizes.cumsum() - sizes
    max_shape = np.minimum(input_shapes.max(axis=0, initial=1), MAX_SIDE).tolist()
    entries, shapes, statuses = _check_matrices((offsets, input_shapes), flat_entries, *max_shape)
    if (statuses == _INVALID).any():
        index = int(statuses.argmax())
        raise InvalidMatrixError(_describe_invalid_matrix(_parse_rows(matrices[index])), index)
    batch = MatrixBatch(entries, shapes)
    cropped_batch = MatrixBatch(batch.pad_entries(batch.max_shape), shapes)
    return ValidatedMatrices(cropped_batch, statuses == _PRODUCT)


def get_common_dimension(batch: MatrixBatch, expected: Dimension | None = None) -> Dimension:
    """Return the dimension of all the matrices of `batch`, or raise if they differ.

    `expected` is the dimension of the earlier batches of the same input, if there are any.
    """
    dimensions = batch.dimensions
    expected = expected or DIMENSIONS[int(dimensions[0]) if len(dimensions) else 3]
    is_mismatch = dimensions != expected.value
    if is_mismatch.any():
        index = int(is_mismatch.argmax())
        raise InvalidMatrixError(
            f"the matrix is a {DIMENSIONS[int(dimensions[index])].noun}, but those before it are "
            f"{expected.noun}s; check it for a typo, or pass each dimension separately",
            index,
        )
    return expected


def _flatten_matrices(matrices: Sequence[Any] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all the entries of `matrices` as one uint8 array, and their shapes with padding."""
    if isinstance(matrices, list) and set(map(type, matrices)) == {np.ndarray}:
        is_uniform = len({(array.shape, array.dtype) for array in matrices}) == 1
        matrices = np.array(matrices) if is_uniform else matrices
    if isinstance(matrices, np.ndarray) and matrices.ndim == 3 and matrices.dtype.kind in "iuf":
        with np.errstate(invalid="ignore"):
            entries = matrices.astype(np.uint8, order="C")
        if max(matrices.shape[1:]) <= MAX_PADDED_SIDE and (entries == matrices).all():
            return entries.ravel(), np.tile(matrices.shape[1:], (len(matrices), 1))
    if (result := _flatten_integer_lists(matrices)) is not None:
        return result
    parsed_matrices = []
    for index, matrix in enumerate(matrices):
        try:
            rows = _parse_rows(matrix)
        except InvalidMatrixError as error:
            validate_matrices(matrices[:index])  # an error in an earlier matrix takes precedence
            raise InvalidMatrixError(str(error), index) from None
        is_representable = rows and rows[0] and max(map(max, rows)) < 256
        # `_check_matrices` rejects the placeholder, and the message then describes the original.
        parsed_matrices.append(rows if is_representable else [[0]])
    return _flatten_matrices(parsed_matrices)


def _flatten_integer_lists(matrices: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Flatten rectangular lists of Python integers from 0 to 255 quickly, or return None."""
    if not set(map(type, matrices)) <= {list, tuple}:
        return None
    rows = list(chain.from_iterable(matrices))
    if not set(map(type, rows)) <= {list, tuple}:
        return None
    row_counts = np.fromiter(map(len, matrices), np.int64)
    row_lengths = np.fromiter(map(len, rows), np.int64)
    lengths = np.concatenate([row_counts, row_lengths])
    if not ((lengths > 0) & (lengths <= MAX_PADDED_SIDE)).all():
        return None
    shapes = np.column_stack([row_counts, row_lengths[row_counts.cumsum() - row_counts]])
    entries = list(chain.from_iterable(rows))
    is_jagged = (row_lengths != shapes[:, 1].repeat(row_counts)).any()
    if is_jagged or not set(map(type, entries)) <= {int}:
        return None
    try:
        return np.frombuffer(bytearray(entries), np.uint8), shapes
    except ValueError:
        return None


@LazyJitFunction
def _check_matrices(
    offsets: np.ndarray,
    input_shapes: np.ndarray,
    flat_entries: np.ndarray,
    max_row_count: int,
    max_column_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the entries, shapes and statuses of the matrices at `offsets` in `flat_entries`."""
    matrices = create_matrix_list()
    statuses = np.zeros(len(input_shapes), np.int64)
    for index in range(len(input_shapes)):
        matrix, max_entry = _strip_padding(
            flat_entries, offsets[index], input_shapes[index, 0], input_shapes[index, 1]
        )
        if not 3 <= compute_dimension(matrix) <= 4 and _has_dimension_column(matrix):
            matrix = delete_column(matrix, int64(0))
            max_entry = matrix.max() if matrix.size else 0
        if (
            not 3 <= compute_dimension(matrix) <= 4
            or max(matrix.shape) > MAX_SIDE
            or max_entry > _MAX_ENTRY
        ):
            matrix = np.empty((0, 0), np.int64)
            statuses[index] = _INVALID
        elif not is_connected(compute_supports(matrix), create_full_mask(matrix)):
            statuses[index] = _PRODUCT
        matrices.append(matrix)
    entries, shapes = pack_matrices(matrices, max_row_count, max_column_count)
    return entries, shapes, statuses


@register_kernel
def _strip_padding(
    flat_entries: np.ndarray, offset: int, row_count: int, column_count: int
) -> tuple[np.ndarray, int]:
    """Return the matrix at `offset` without its zero rows and columns, and its maximum entry."""
    row_maxima = np.zeros(row_count, np.int64)
    column_bits = np.zeros(column_count, np.int64)
    for row in range(row_count):
        for column in range(column_count):
            entry = int64(flat_entries[offset + row * column_count + column])
            row_maxima[row] = max(row_maxima[row], entry)
            column_bits[column] |= entry
    nonzero_rows = row_maxima.nonzero()[0]
    nonzero_columns = column_bits.nonzero()[0]
    matrix = np.empty((len(nonzero_rows), len(nonzero_columns)), np.int64)
    max_entry = 0
    for row in range(len(nonzero_rows)):
        max_entry = max(max_entry, row_maxima[nonzero_rows[row]])
        row_offset = offset + nonzero_rows[row] * column_count
        for column in range(len(nonzero_columns)):
            matrix[row, column] = flat_entries[row_offset + nonzero_columns[column]]
    return matrix, max_entry


@register_nonallocating_kernel
def _has_dimension_column(matrix: np.ndarray) -> bool:
    """Return whether the first column of `matrix` holds the dimensions of the projective spaces.

    Counted as degrees, that column gives a threefold dimension 6 or more, so no input is ambiguous.
    """
    for row in range(len(matrix)):
        if sum_row(matrix, row) != 2 * matrix[row, 0] + 1:
            return False
    return len(matrix) > 0


def _parse_rows(matrix: Any) -> list[list[int]]:
    """Return `matrix` as rectangular lists of non-negative integers, or raise an error."""
    rows = [_convert_to_list(row, "a row") for row in _convert_to_list(matrix, "the matrix")]
    for row_number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InvalidMatrixError(
                f"the matrix rows are jagged: row {row_number} has {len(row)} entries "
                f"and row 1 has {len(rows[0])}"
            )
    return [_parse_row(row, row_number) for row_number, row in enumerate(rows, 1)]


def _convert_to_list(value: Any, description: str) -> Sequence[Any]:
    """Return the matrix or row `value` as a sequence. Errors call it `description`."""
    items = value
    if not isinstance(items, list | tuple):
        items = np.asarray(value).tolist() if hasattr(value, "__array__") else None
        if not isinstance(items, list):
            raise InvalidMatrixError(
                "the matrix is not a list of rows, such as [[1, 1], [4, 1]]: "
                f"{description} has type {type(value).__name__}"
            )
    if len(items) > MAX_PADDED_SIDE:
        raise InvalidMatrixError(
            f"the matrix has {len(items)} rows or columns; "
            f"the limit, with padding, is {MAX_PADDED_SIDE}"
        )
    return items


def _parse_row(row: Sequence[Any], row_number: int) -> list[int]:
    if set(map(type, row)) == {int} and min(row) >= 0:
        return list(row)
    for entry in row:
        if isinstance(entry, bool) or not isinstance(entry, Real):
            raise InvalidMatrixError(
                f"row {row_number} of the matrix contains {entry!r:.40}, which is not a number"
            )
        if entry % 1 != 0:
            hint = _describe_scaling(float(entry)) if 0 < float(entry) < 1 else ""
            raise InvalidMatrixError(
                f"row {row_number} of the matrix contains {entry}, which is not an integer{hint}"
            )
        if entry < 0:
            raise InvalidMatrixError(
                f"row {row_number} of the matrix contains the negative entry {entry}; "
                "expected degrees of 0 or more"
            )
    return list(map(int, row))


def _describe_scaling(entry: float) -> str:
    """Return a hint if a known scale factor makes `entry` an integer, and otherwise ""."""
    factors = [factor for factor in _SCALE_FACTORS if abs(factor * entry % 1 - 0.5) > 0.4999]
    return _SCALING_HINT.format(factors[0]) if factors else ""


def _describe_invalid_matrix(rows: list[list[int]]) -> str:
    """Return the reason why `_check_matrices` rejected the integer matrix `rows`."""
    max_entry = max((entry for row in rows for entry in row), default=0)
    if max_entry == 0:
        return "the matrix is empty; expected at least one non-zero entry"
    if max_entry > _MAX_DIAGNOSED_ENTRY:
        return (
            f"the matrix has an entry above {_MAX_DIAGNOSED_ENTRY:,}, "
            "which is far too large for a threefold or a four-fold"
        )
    matrix = np.array(rows, np.int64)
    matrix = matrix[matrix.any(axis=1)][:, matrix.any(axis=0)]
    if compute_dimension(matrix) not in DIMENSIONS and _has_dimension_column(matrix):
        matrix = matrix[:, 1:]
    dimension = int(compute_dimension(matrix))
    if dimension in DIMENSIONS and max(matrix.shape) > MAX_SIDE:
        return f"the matrix is {format_shape(matrix.shape)}; the limit is {MAX_SIDE} x {MAX_SIDE}"
    if dimension in DIMENSIONS:
        return "the matrix is block-diagonal, and one of its blocks has no points"
    if matrix.tolist() == [[1]]:  # the only scaled matrix whose entries are all integers
        return "the only entry of the matrix is 1" + _SCALING_HINT.format("6, or by 5")
    if noun := _NOUN_BY_UNSUPPORTED_DIMENSION.get(dimension):
        message = f"the matrix is {noun}, not a threefold or a four-fold"
    else:
        message = f"the matrix has dimension {dimension}, not 3 or 4"
    if dimension > 5:
        message += _describe_dimension_column(matrix)
    return message


def _describe_dimension_column(matrix: np.ndarray) -> str:
    """Return a hint if `matrix` seems to start with an inconsistent column of dimensions, or ""."""
    stated_dimensions = matrix[:, 0]
    degrees = matrix[:, 1:]
    candidate_dimensions = {
        int(compute_dimension(degrees)),
        int(stated_dimensions.sum()) - degrees.shape[1],
    }
    inconsistent_rows = np.flatnonzero(stated_dimensions != degrees.sum(axis=1) - 1)
    if candidate_dimensions.isdisjoint(DIMENSIONS) or not len(inconsistent_rows):
        return ""
    row = inconsistent_rows[0]
    return (
        f"; if the first column holds dimensions, then row {row + 1} states "
        f"P{stated_dimensions[row]} but its degrees sum to {degrees[row].sum()}, "
        f"not {stated_dimensions[row] + 1}"
    )
