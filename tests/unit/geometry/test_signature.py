import random

import numpy as np

from cicy_mlflow.geometry.signature import compute_signature
from tests.support.matrices import shuffle_matrix


def test_quintic_signature():
    # The hyperplane class x has x^3 = 5 and c2 x = 50.
    assert compute_signature(np.array([[5]])) == ((5, 5, 100),)


def test_signature_ignores_row_and_column_order(listed_batch):
    generator = random.Random(5)
    for matrix in listed_batch[generator.sample(range(len(listed_batch)), 20)].tolist():
        actual = compute_signature(np.array(shuffle_matrix(matrix, generator)))
        assert actual == compute_signature(np.array(matrix))


def test_diffeomorphic_threefolds_have_equal_signatures():
    actual = compute_signature(np.array([[4, 1, 1], [0, 1, 1]]))
    assert actual == compute_signature(np.array([[4, 1], [0, 2]]))


def test_signature_distinguishes_equal_hodge_numbers():
    # Both threefolds have (h11, h21) = (2, 86).
    actual = compute_signature(np.array([[4, 1], [1, 1]]))
    assert actual != compute_signature(np.array([[4], [2]]))
