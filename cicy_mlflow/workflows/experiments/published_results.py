"""The published test accuracies, each with the training job that reproduces it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cicy_mlflow.constants import FOURFOLDS, THREEFOLD_CATALOGS
from cicy_mlflow.geometry.dimensions import FOURFOLD
from cicy_mlflow.models.feature_map import STUDY_FEATURE_SETS

# All accuracies are in per cent. Each threefold table has a row for each of these pairs.
_DATASET_TARGET_PAIRS = [
    (dataset, target) for dataset in THREEFOLD_CATALOGS for target in ("h11", "h21")
]

# These tables have a column for each of STUDY_FEATURE_SETS.
_SHALLOW_ACCURACIES = {
    "linear": ((51, 63, 63, 64), (11, 8, 21, 21), (95, 100, 100, 100), (14, 15, 19, 19)),
    "linear_svr": ((61, 63, 65, 62), (11, 9, 21, 20), (96, 100, 100, 100), (14, 14, 19, 20)),
    "svr": ((70, 63, 66, 72), (22, 10, 36, 34), (99, 100, 100, 100), (22, 17, 32, 33)),
    "random_forest": ((55, 63, 66, 64), (12, 9, 17, 18), (89, 99, 98, 98), (14, 17, 22, 27)),
    "gradient_boosting": ((50, 63, 61, 58), (14, 9, 23, 21), (97, 100, 99, 99), (17, 16, 35, 22)),
}
_NETWORK_NAMES = ("dense", "convnet", "inception")
_NETWORK_ACCURACIES = ((77, 94, 99), (None, 36, 50), (97, 99, 99), (None, 31, 48))
_STACKING_ACCURACIES = (98, 36, 98, 33)
# Bull et al.'s two networks, which the study quotes. Their largest training fraction is 90%, and
# this package's is 80%.
_DENSE_FRACTIONS = (0.1, 0.3, 0.5, 0.7, 0.8)
_DENSE_CURVES = {
    "dense_curve": ("regression", (58, 68, 72, 75, 75)),
    "dense_classification": ("classification", (68, 78, 82, 85, 88)),
}

# h11, h21, h31 and h22. At 30%: Erbin, Finotello, Schneider and Tamaazousti (arXiv:2108.02221).
# At 80%: the best of their results, which are rounded, and of Dao's ensemble (arXiv:2405.17406).
_FOURFOLD_ACCURACIES_BY_FRACTION = {0.3: (100, 97, 81, 49), 0.8: (100, 100, 97.97, 87.34)}

STUDY_PROTOCOL: dict[str, Any] = {"split": "random", "outliers": "drop"}
SHALLOW_TABLES = tuple(_SHALLOW_ACCURACIES)
THREEFOLD_TABLES = (*SHALLOW_TABLES, "networks", *_DENSE_CURVES, "stacking")
"""The tables of Erbin and Finotello's study of threefolds."""


class PublishedResult(NamedTuple):
    """One cell of a published table.

    `accuracy` is the published test accuracy in per cent. Training `algorithm` with `params`
    reproduces it.
    """

    table: str
    dataset: str
    target: str
    column: str
    accuracy: float
    algorithm: str
    params: dict[str, Any]


def iter_published_results() -> Iterator[PublishedResult]:
    """Yield every cell of every table, in the order of the report."""
    yield from _iter_shallow_results()
    yield from _iter_network_results()
    for (dataset, target), accuracy in zip(
        _DATASET_TARGET_PAIRS, _STACKING_ACCURACIES, strict=True
    ):
        params = {"protocol": "paper"}
        yield PublishedResult("stacking", dataset, target, "stack", accuracy, "stacking", params)
    yield from _iter_fourfold_results()


def _iter_shallow_results() -> Iterator[PublishedResult]:
    for algorithm, table in _SHALLOW_ACCURACIES.items():
        for (dataset, target), accuracies in zip(_DATASET_TARGET_PAIRS, table, strict=True):
            for features, accuracy in zip(STUDY_FEATURE_SETS, accuracies, strict=True):
                params = {"features": features, "baseline_fallback": False}
                yield PublishedResult(
                    algorithm, dataset, target, features, accuracy, algorithm, params
                )


def _iter_network_results() -> Iterator[PublishedResult]:
    for (dataset, target), accuracies in zip(
        _DATASET_TARGET_PAIRS, _NETWORK_ACCURACIES, strict=True
    ):
        for name, accuracy in zip(_NETWORK_NAMES, accuracies, strict=True):
            if accuracy is not None:
                params: dict[str, Any] = {"train_fraction": 0.8, "objective": "regression"}
                yield PublishedResult("networks", dataset, target, name, accuracy, name, params)
    for table, (objective, curve) in _DENSE_CURVES.items():
        for fraction, accuracy in zip(_DENSE_FRACTIONS, curve, strict=True):
            params = {"train_fraction": fraction, "objective": objective}
            yield PublishedResult(
                table, "original", "h11", f"{fraction:.0%}", accuracy, "dense", params
            )


def _iter_fourfold_results() -> Iterator[PublishedResult]:
    for fraction, accuracies in _FOURFOLD_ACCURACIES_BY_FRACTION.items():
        for target, accuracy in zip(FOURFOLD.hodge_names, accuracies, strict=True):
            params = {"train_fraction": fraction, "target": "all", "outliers": "keep"}
            yield PublishedResult(
                FOURFOLDS, FOURFOLDS, target, f"{fraction:.0%}", accuracy, "equivariant", params
            )
