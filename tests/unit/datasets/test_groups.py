"""The packaged groups of manifolds."""

import numpy as np

from cicy_mlflow.datasets.groups import get_group_ids
from cicy_mlflow.geometry.dimensions import THREEFOLD


def test_threefolds_form_6992_groups(original_catalog):
    assert len(np.unique(get_group_ids(original_catalog.manifold_ids, THREEFOLD))) == 6992
