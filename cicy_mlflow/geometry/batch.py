"""The representation of configuration matrices that readers, geometry and models all use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from cicy_mlflow.runtime.jit import register_kernel

Shape = tuple[int, int]
ROW_AXIS = 0
COLUMN_AXIS = 1


@dataclass(frozen=True, eq=False)
class MatrixBatch:
    """Configuration matrices, whose rows are projective spaces and whose columns are equations.

    `entries` is uint8[matrices, rows, columns], padded with zeros below and to the right.
    `shapes` is int64[matrices, 2] and holds the unpadded shapes. To create a batch from user
    input, call `validation.validate_matrices`.
    """

    entries: np.ndarray
    shapes: np.ndarray

    @classmethod
    def from_padded(cls, entries: np.ndarray) -> MatrixBatch:
        """Return the batch of the zero-padded `entries`, which must already be valid."""
        lengths = [entries.any(axis=axis).sum(axis=1) for axis in (2, 1)]
        return cls(entries.astype(np.uint8, copy=False), np.column_stack(lengths).astype(np.int64))

    @classmethod
    def from_batches(cls, batches: Sequence[MatrixBatch]) -> MatrixBatch:
        """Return the concatenation of `batches`."""
        shapes = np.concatenate([batch.shapes for batch in batches])
        padded_shape = shapes.max(axis=0, initial=1)
        return cls(np.concatenate([batch.pad_entries(padded_shape) for batch in batches]), shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, indices: Any) -> MatrixBatch:
        return MatrixBatch(self.entries[indices], self.shapes[indices])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `entries` and `shapes`, in the order that the compiled functions take them."""
        return self.entries, self.shapes

    @property
    def row_counts(self) -> np.ndarray:
        """Return m, the number of projective spaces, for each matrix."""
        return self.shapes[:, 0]

    @property
    def max_shape(self) -> Shape:
        """Return the smallest shape that contains every matrix."""
        row_count, column_count = self.shapes.max(axis=0, initial=1).tolist()
        return row_count, column_count

    @property
    def dimensions(self) -> np.ndarray:
        """Return the complex dimension of each manifold."""
        return self.entries.sum(axis=(1, 2), dtype=np.int64) - self.shapes.sum(axis=1)

    def is_within(self, shape: Sequence[int]) -> np.ndarray:
        """Return, for each matrix, whether `shape` contains it."""
        return np.all(self.shapes <= shape, axis=1)

    def pad_entries(self, shape: Any) -> np.ndarray:
        """Return the entries padded or cropped to `shape`, which must contain every matrix."""
        cropped = self.entries[:, : shape[0], : shape[1]]
        padding = [(0, 0), (0, shape[0] - cropped.shape[1]), (0, shape[1] - cropped.shape[2])]
        return cropped if cropped.shape[1:] == tuple(shape) else np.pad(cropped, padding)

    def is_equal(self, other: MatrixBatch) -> np.ndarray:
        """Return, for each matrix, whether it equals the matrix of `other` at the same index."""
        shape = np.maximum(self.max_shape, other.max_shape)
        return np.all(self.pad_entries(shape) == other.pad_entries(shape), axis=(1, 2))

    def deduplicate_matrices(self) -> tuple[MatrixBatch, np.ndarray]:
        """Return the distinct matrices, and the index of each original matrix among them.

        The distinct matrices are sorted by shape, and then by entries.
        """
        row_count, column_count = self.max_shape
        flat_entries = self.pad_entries(self.max_shape).reshape(len(self), row_count * column_count)
        keys = np.hstack([self.shapes.astype(np.uint8), flat_entries])
        byte_keys = keys.view(f"V{keys.shape[1]}").ravel()  # much faster than np.unique(axis=0)
        _, first_indices, inverse = np.unique(byte_keys, return_index=True, return_inverse=True)
        return self[first_indices], inverse

    def tolist(self) -> list[list[list[int]]]:
        """Return the matrices as nested lists, without padding."""
        return self._convert_matrices(np.ndarray.tolist)

    def to_arrays(self) -> list[np.ndarray]:
        """Return each matrix as an int64 array, without padding."""
        return self._convert_matrices(lambda entries: entries.astype(np.int64))

    def shuffle_axes(
        self, generator: np.random.Generator, axes: Sequence[int] = (ROW_AXIS, COLUMN_AXIS)
    ) -> MatrixBatch:
        """Return the batch with each matrix permuted along `axes`, at random from `generator`."""
        entries = self.entries
        for axis in axes:
            is_padding = np.arange(entries.shape[axis + 1]) >= self.shapes[:, [axis]]
            order = np.argsort(generator.random(is_padding.shape) + is_padding, axis=1)
            entries = np.take_along_axis(entries, np.expand_dims(order, 2 - axis), axis + 1)
        return MatrixBatch(entries, self.shapes)

    def format_matrices(
        self, prefix: str, entry_separator: str, row_separator: str, suffix: str
    ) -> list[str]:
        """Return each matrix as one line of text, between `prefix` and `suffix`.

        `entry_separator` joins the entries of a row, and `row_separator` joins the rows.
        """
        texts = np.empty(len(self), object)
        for indices, entries in self._group_by_shape():
            _, row_count, column_count = entries.shape
            # Every entry has one digit, which replaces one null byte of the template.
            row_template = entry_separator.join("\0" * column_count)
            template = prefix + row_separator.join([row_template] * row_count) + suffix + "\n"
            characters = np.tile(np.frombuffer(template.encode(), np.uint8), (len(indices), 1))
            characters[:, characters[0] == 0] = entries.reshape(len(indices), -1) + ord("0")
            texts[indices] = characters.tobytes().decode().splitlines()
        return texts.tolist()

    def to_json(self) -> list[str]:
        """Return each matrix as compact JSON."""
        return self.format_matrices("[[", ",", "],[", "]]")

    def compute_matrix_ids(self) -> np.ndarray:
        """Return a short hash of each matrix, which must be in canonical order.

        The prefix "x" prevents spreadsheets from parsing an id as a number.
        """
        texts = self.format_matrices("", ",", ";", "")
        return np.array(["x" + sha256(text.encode()).hexdigest()[:12] for text in texts], "U13")

    def format_ambient_spaces(self) -> list[str]:
        """Return the ambient space of each matrix in row order, such as 'P1 x P4'."""
        factor_by_row_sum = ["", *(f"P{n} x " for n in range(255))]
        row_sums = self.entries.sum(axis=2, dtype=np.uint8)
        keys = row_sums.view(f"S{row_sums.shape[1]}").ravel().tolist()  # bytes, without padding
        text_by_key = {
            key: "".join([factor_by_row_sum[row_sum] for row_sum in key]).removesuffix(" x ")
            for key in set(keys)
        }
        return [text_by_key[key] for key in keys]

    def _convert_matrices(self, convert_stack: Callable[[np.ndarray], Any]) -> list[Any]:
        matrices: list[Any] = [None] * len(self)
        for indices, entries in self._group_by_shape():
            for index, matrix in zip(indices.tolist(), convert_stack(entries), strict=True):
                matrices[index] = matrix
        return matrices

    def _group_by_shape(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices and the unpadded entries of the matrices of each shape."""
        keys = self.shapes @ [256, 1]
        for key in np.unique(keys).tolist():
            indices = np.flatnonzero(keys == key)
            yield indices, self.entries[indices, : key // 256, : key % 256]


def format_shape(shape: Any) -> str:
    """Return `shape` as text, such as '12 x 15'."""
    return f"{shape[0]} x {shape[1]}"


@register_kernel
def extract_matrix(entries: np.ndarray, shapes: np.ndarray, index: int) -> np.ndarray:
    """Return matrix `index` of a batch's `entries` and `shapes`, as kernels take it.

    The result is an int64 array without padding.
    """
    matrix = np.empty((shapes[index, 0], shapes[index, 1]), np.int64)
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] = entries[index, row, column]
    return matrix


@register_kernel
def pack_matrices(
    matrices: list[np.ndarray], row_count: int, column_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the entries of `matrices`, padded to `row_count` x `column_count`, and the shapes."""
    entries = np.zeros((len(matrices), row_count, column_count), np.uint8)
    shapes = np.empty((len(matrices), 2), np.int64)
    for index, matrix in enumerate(matrices):
        shapes[index, 0], shapes[index, 1] = matrix.shape
        for row in range(matrix.shape[0]):
            for column in range(matrix.shape[1]):
                entries[index, row, column] = matrix[row, column]
    return entries, shapes


@register_kernel
def create_matrix_list() -> list[np.ndarray]:
    """Return an empty list of matrices, whose element type Numba can infer."""
    return [np.empty((0, 0), np.int64) for _ in range(0)]
