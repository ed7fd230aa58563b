"""Matrices for the geometry tests, generated without the catalogs."""

import numpy as np

from cicy_mlflow.geometry.batch import MatrixBatch

# Three matrices of the quintic that are large or have many automorphisms.
LARGE_QUINTICS = {
    "points": [[5]] + [[1]] * 63,
    "lines": np.block(
        [[np.array([[5]]), np.zeros((1, 14), int)], [np.ones((14, 1), int), np.eye(14, dtype=int)]]
    ).tolist(),
    "chain": (
        np.eye(64, dtype=int) + np.eye(64, k=-1, dtype=int) + np.pad([[4]], (0, 63))
    ).tolist(),
}


def generate_random_batch(dimension, matrix_count, generator):
    """Return random spanning trees of ones, each with `dimension` + 1 random increments."""
    entries = np.zeros((matrix_count, 16, 16), np.uint8)
    for matrix in entries:
        matrix[0, 0] = 1
        row_count = column_count = 1
        for is_new_row in generator.integers(2, size=generator.integers(15)):
            if is_new_row:
                matrix[row_count, generator.integers(column_count)] = 1
                row_count += 1
            else:
                matrix[generator.integers(row_count), column_count] = 1
                column_count += 1
        indices = generator.integers((row_count, column_count), size=(dimension + 1, 2))
        np.add.at(matrix, tuple(indices.T), 1)
    return MatrixBatch.from_padded(entries)
