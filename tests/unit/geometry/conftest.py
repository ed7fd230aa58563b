"""Fixtures that parametrize the geometry tests by dimension."""

import pytest

from cicy_mlflow.geometry.dimensions import FOURFOLD, THREEFOLD


@pytest.fixture(scope="module", params=[THREEFOLD, FOURFOLD], ids=lambda dimension: dimension.noun)
def dimension(request):
    return request.param


@pytest.fixture(scope="module")
def listed_batch(dimension, original_catalog, request):
    """The listed threefolds, or the listed four-folds of up to four rows."""
    if dimension is THREEFOLD:
        return original_catalog.batch
    return request.getfixturevalue("fourfold_batch")
