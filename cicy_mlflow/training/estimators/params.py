"""The parameters that every shallow algorithm has."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from cicy_mlflow.config.base import Config
from cicy_mlflow.config.param_specs import AllowedValues
from cicy_mlflow.models.calibration import NEAREST_OFFSET


def _parse_rounding(value: Any) -> Any:
    return {"rint": NEAREST_OFFSET, "floor": 0.0}.get(str(value).lower(), value)


Rounding = Annotated[
    float,
    Field(ge=0, le=NEAREST_OFFSET),
    BeforeValidator(_parse_rounding),
    AllowedValues("rint, floor, or an offset between floor's 0 and rint's 0.5"),
]


class BaseEstimatorParams(Config):
    """The parameters of the search and the rounding. A subclass narrows `features`."""

    features: str = Field(description="the model's input")
    n_iter: int = Field(
        ge=0, le=1000, description="search iterations; 0 uses the default hyperparameters"
    )
    folds: int = Field(ge=2, le=20, description="cross-validation folds of the search")
    rounding: Rounding = Field(description="how outputs become integers; searched unless it is set")
    curve: Literal["if_quick", "true", "false"] = Field(description="refit for a learning curve")


class FeatureSetParams(BaseEstimatorParams):
    """The parameters of an estimator that takes any built-in feature set."""

    features: Literal["matrix", "num_cp", "engineered", "pca", "all"] = Field(
        description="the model's input"
    )
    augment: Literal["none", "permute"] = Field(
        description="permute adds a copy of each training matrix with shuffled rows and columns"
    )


class EstimatorParams(FeatureSetParams):
    """The base class of a built-in estimator's parameters, which adds its hyperparameters."""

    baseline_fallback: bool = Field(description="use the trivial guess if the fit trails it")
