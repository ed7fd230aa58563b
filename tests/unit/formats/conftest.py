import random

import pytest

from tests.support.matrices import shuffle_matrix


@pytest.fixture(scope="package")
def sample_matrices(threefold_matrices):
    """Twelve listed threefolds, with their rows and columns shuffled."""
    generator = random.Random(0)
    return [
        shuffle_matrix(matrix, generator) for matrix in generator.sample(threefold_matrices, 12)
    ]
