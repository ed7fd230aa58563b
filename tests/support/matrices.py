"""Building, rewriting and storing configuration matrices."""

import json

import numpy as np

from cicy_mlflow import invariants
from cicy_mlflow.geometry.splitting import enumerate_splits
from cicy_mlflow.geometry.validation import validate_matrices


def create_batch(matrices):
    return validate_matrices(matrices).batch


def write_records(path, records):
    """Write `records` to `path` as JSON Lines, and return the path as text."""
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def convert_chunks_to_rows(chunks):
    """Return a dict for each row of the column `chunks` that the commands write."""
    rows = []
    for chunk in chunks:
        columns = [
            column.tolist() if hasattr(column, "tolist") else column for column in chunk.values()
        ]
        rows += [dict(zip(chunk, row, strict=True)) for row in zip(*columns, strict=True)]
    return rows


def shuffle_matrix(matrix, generator):
    rows = generator.sample(range(len(matrix)), len(matrix))
    columns = generator.sample(range(len(matrix[0])), len(matrix[0]))
    return [[matrix[row][column] for column in columns] for row in rows]


def rewrite_matrix(matrix, generator, max_split_count=3):
    """Return the same manifold after identities, ineffective splits and trivial factors."""
    result = _apply_random_identity(np.array(matrix), generator)
    for _ in range(generator.randint(0, max_split_count)):
        result = generator.choice([*enumerate_splits(result, False, 30), result])
    for _ in range(generator.randrange(3)):
        axis = generator.randrange(2)  # a new row is a point, a new column a linear equation
        length = result.shape[1 - axis]
        result = np.insert(result, 0, np.eye(length, dtype=int)[generator.randrange(length)], axis)
    return shuffle_matrix(result.tolist(), generator)


def _apply_random_identity(matrix, generator):
    candidates = [matrix]
    for row, entries in enumerate(matrix):
        quadric = 2 * np.eye(len(matrix), dtype=int)[:, [row]]
        if entries.sum() == 2 == entries.max():  # P1 as a conic
            candidates.append(np.hstack([matrix // np.maximum(quadric, 1), quadric]))
        for other_row in range(row):
            if entries.sum() == 2 and (entries == matrix[other_row]).all():  # P1 x P1 as a quadric
                candidates.append(np.delete(np.hstack([matrix, quadric]), other_row, axis=0))
    return generator.choice(candidates)


def compute_sorted_invariants(matrix):
    """Return the Hodge numbers, c2 and intersection numbers, sorted for each row, as text."""
    result = invariants(matrix)
    per_row = [
        (np.sort(c2, axis=None).tolist(), np.sort(numbers, axis=None).tolist())
        for c2, numbers in zip(result.c2, result.intersections, strict=True)
    ]
    return repr((result.hodge[:-1], sorted(per_row)))
