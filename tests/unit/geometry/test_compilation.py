"""The interpreted and the compiled geometry give identical results."""

import numpy as np
import pytest

from cicy_mlflow.geometry.batch import MatrixBatch
from cicy_mlflow.geometry.canonical import canonicalize_batch
from cicy_mlflow.geometry.hodge import _compute_independent_values
from cicy_mlflow.geometry.reduction import reduce_batch
from cicy_mlflow.geometry.validation import validate_matrices
from cicy_mlflow.runtime.jit import JIT_COMPILE_THRESHOLD, LazyJitFunction
from tests.support.matrices import create_batch
from tests.unit.geometry.generators import LARGE_QUINTICS, generate_random_batch


@pytest.fixture(scope="module")
def mixed_batch(original_catalog, fourfold_batch):
    return MatrixBatch.from_batches(
        [
            original_catalog.batch[::400],
            fourfold_batch[::300],
            generate_random_batch(4, 20, np.random.default_rng(0)),
            create_batch([LARGE_QUINTICS["points"]]),
        ]
    )


@pytest.mark.parametrize(
    "compute_results",
    [
        pytest.param(lambda batch: validate_matrices(batch.entries).batch, id="validation"),
        pytest.param(canonicalize_batch, id="canonical"),
        pytest.param(reduce_batch, id="reduction"),
        pytest.param(lambda batch: _compute_independent_values(batch.arrays)[0], id="hodge"),
    ],
)
def test_compiled_results_equal_interpreted(compute_results, mixed_batch, monkeypatch):
    repeated_indices = np.arange(JIT_COMPILE_THRESHOLD) % len(mixed_batch)
    actual = compute_results(mixed_batch[repeated_indices])[: len(mixed_batch)]
    monkeypatch.setattr(LazyJitFunction, "_should_compile", lambda *_: False)
    assert actual.tolist() == compute_results(mixed_batch).tolist()
