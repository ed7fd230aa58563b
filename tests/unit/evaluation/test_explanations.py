"""Explanations of models whose behaviour is known."""

import numpy as np
import pytest

from cicy_mlflow.evaluation.explanations import (
    Example,
    compute_attributions,
    compute_importances,
    compute_shuffling_effects,
)
from cicy_mlflow.geometry.batch import MatrixBatch
from tests.unit.models.factories import create_bundle

BATCH = MatrixBatch.from_padded(np.random.default_rng(0).integers(1, 4, (200, 2, 3)))


class FirstRowSum:
    """A regressor that outputs twice the sum of a matrix's first row."""

    kind = "network"

    def predict(self, inputs):
        return 2 * inputs.to_floats()[:, :1].sum(axis=2)


BUNDLE = create_bundle(FirstRowSum())
LABELS = BUNDLE.predict_raw(BATCH)


def test_only_shuffled_rows_change_answers():
    table = compute_shuffling_effects(BUNDLE, BATCH, LABELS, seed=0).set_index("shuffled")
    assert table.loc[["nothing", "columns"], "score"].tolist() == [1, 1]
    assert table.loc["rows", "changed"] == pytest.approx(1 - table.loc["rows", "score"])
    assert table.loc["rows", "changed"] > 0.2


def test_unused_row_has_no_importance():
    losses = compute_importances(BUNDLE, BATCH, LABELS, seed=0).set_index("features")["loss"]
    assert losses["matrix row 2"] == 0
    assert losses["matrix row 1"] > 0.5


def test_attribution_is_effect_of_one_degree():
    batch = MatrixBatch.from_padded(np.array([[[3, 0], [1, 2]]]))
    table = compute_attributions(BUNDLE, [Example("name", batch, 0, 6)])
    assert table["attribution"].tolist() == [2, 0, 0, 0]
