"""Default hyperparameters, in the layout of the study's tables."""

from collections.abc import Callable

from cicy_mlflow.models.feature_map import STUDY_FEATURE_SETS
from cicy_mlflow.training.base import Defaults

type DefaultsGetter = Callable[[bool, str, str], Defaults]
"""A function of `is_favourable`, `target` (h11 or h21) and `features` (a study feature set)."""


def create_defaults_getter(**tables: tuple[tuple[object, ...], ...]) -> DefaultsGetter:
    """Return a function that looks up each hyperparameter in its entry of `tables`.

    Each table has a row for h11 and a row for h21. For each of STUDY_FEATURE_SETS in order, a row
    has a column for the original dataset and then a column for the favourable dataset.
    """

    def get_defaults(is_favourable: bool, target: str, features: str) -> Defaults:
        row = 1 if target == "h21" else 0
        column = 2 * STUDY_FEATURE_SETS.index(features) + (1 if is_favourable else 0)
        return {name: table[row][column] for name, table in tables.items()}

    return get_defaults
