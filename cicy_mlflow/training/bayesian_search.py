"""The Bayesian search, which proposes candidates for its caller to evaluate."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from cicy_mlflow.config.base import Config
from cicy_mlflow.config.param_specs import SearchRange, find_annotation, get_choices
from cicy_mlflow.runtime.console import create_progress_bar

# Fixed, so that the result does not depend on the number of workers.
_CANDIDATE_BATCH_SIZE = 4
_INITIAL_POINT_COUNT = 5


def run_search[Params: Config](
    evaluate: Callable[[list[Params]], list[float]],
    names: Sequence[str],
    initial_params: Params,
    trial_count: int,
    seed: int,
) -> None:
    """Pass `trial_count` candidates to `evaluate`, in batches, which returns a score for each.

    The first candidate is `initial_params`. The others differ from it in the fields `names`, and
    depend on `seed`.
    """
    with create_progress_bar(None, "Searching", " trials", trial_count) as progress:
        candidates = [initial_params]
        scores = evaluate(candidates)
        progress.update()
        if trial_count <= 1 or not names:
            return
        optimizer = _create_optimizer(names, initial_params, seed)
        for completed_count in range(1, trial_count, _CANDIDATE_BATCH_SIZE):
            evaluated = [[_encode_value(getattr(p, name)) for name in names] for p in candidates]
            with warnings.catch_warnings(action="ignore"):  # about repeated points
                optimizer.tell(evaluated, [-score for score in scores])
                points = optimizer.ask(min(_CANDIDATE_BATCH_SIZE, trial_count - completed_count))
            candidates = [
                initial_params.copy_with(**_decode_point(initial_params, names, point))
                for point in points
            ]
            scores = evaluate(candidates)
            progress.update(len(candidates))


def create_search_dimension(field: FieldInfo, initial_value: Any) -> Any:
    """Return the scikit-optimize dimension of `field`, widened to contain `initial_value`."""
    from skopt import space

    search_range = find_annotation(field, SearchRange)
    if search_range is None:
        return space.Categorical(list(map(_encode_value, get_choices(field))))
    low = min(initial_value, search_range.low)
    high = max(initial_value, search_range.high)
    dimension_class = space.Integer if field.annotation is int else space.Real
    prior = "log-uniform" if search_range.log and low > 0 else "uniform"
    return dimension_class(low, high, prior=prior)


def create_surrogate_model(dimensions: Sequence[Any], generator: np.random.RandomState) -> Any:
    """Return scikit-optimize's default Gaussian process on `dimensions`, seeded by `generator`.

    With scikit-learn 1.10, its Optimizer fails to create this model by itself.
    """
    from skopt.utils import cook_estimator

    return cook_estimator("GP", dimensions, random_state=generator.randint(2**31 - 1))


def _create_optimizer(names: Sequence[str], initial_params: Config, seed: int) -> Any:
    import skopt  # slow to import, and not needed without a search

    fields = type(initial_params).model_fields
    dimensions = [create_search_dimension(fields[n], getattr(initial_params, n)) for n in names]
    generator = np.random.RandomState(seed)
    return skopt.Optimizer(
        dimensions,
        create_surrogate_model(dimensions, generator),
        n_initial_points=_INITIAL_POINT_COUNT,
        acq_func="EI",
        acq_optimizer="sampling",
        acq_optimizer_kwargs={"n_points": 1000},
        random_state=generator,
    )


def _encode_value(value: Any) -> Any:
    """scikit-optimize would take a tuple for several coordinates."""
    return repr(value) if isinstance(value, tuple) else value


def _decode_point(params: Config, names: Sequence[str], point: Sequence[Any]) -> dict[str, Any]:
    values = {}
    for name, coordinate in zip(names, point, strict=True):
        value = coordinate.item() if isinstance(coordinate, np.generic) else coordinate
        choices = get_choices(type(params).model_fields[name])
        values[name] = {_encode_value(choice): choice for choice in choices}.get(value, value)
    return values
