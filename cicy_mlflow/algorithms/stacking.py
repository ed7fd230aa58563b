"""A Lasso over the unrounded outputs of registered models."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field
from sklearn.linear_model import Lasso

from cicy_mlflow.config.base import Overrides
from cicy_mlflow.config.param_specs import SearchChoices, SearchRange
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.estimators.array_estimators import Affine
from cicy_mlflow.models.estimators.regressor import EstimatorRegressor
from cicy_mlflow.training.base import (
    DatasetProfile,
    Defaults,
    FitContext,
    FitDataSpec,
    FitResult,
    ResolvedHyperparameters,
)
from cicy_mlflow.training.estimators.algorithm import EstimatorAlgorithm
from cicy_mlflow.training.estimators.params import BaseEstimatorParams

_PAPER_TRAIN_FRACTION = 0.45
_HUBER_WIDTH = 0.2
_REWEIGHTING_COUNT = 5
# The default penalty, and those that replace it if it trails the anchor. The last is the anchor.
_ALPHAS = (0.03, 0.3, 1.0)


class StackingParams(BaseEstimatorParams):
    """The parameters of the stack's Lasso."""

    features: Literal["members"] = Field(description="the model's input")
    protocol: Literal["validation", "paper"] = Field(
        description="paper is the study's plain Lasso, on 45%"
    )
    anchor: int = Field(ge=0, le=1000, description="the member to shrink toward; 0 for the best")
    alpha: Annotated[float, SearchRange(1e-4, 100.0, log=True)] = Field(
        ge=1e-9, le=1e6, description="the L1 penalty"
    )
    fit_intercept: Annotated[bool, SearchChoices()] = Field(description="add a constant term")
    positive: Annotated[bool, SearchChoices()] = Field(description="allow no negative weight")


def fit_estimator(
    x: np.ndarray,
    y: np.ndarray,
    params: StackingParams,
    _seed: int,
    column_targets: tuple[str, ...] = (),
) -> Affine:
    """Fit the Lasso of `params` to the labels `y`, from outputs `x` of the `column_targets`."""
    x, y = x.astype(np.float64), y.astype(np.float64)
    lasso = Lasso(
        params.alpha,
        fit_intercept=params.fit_intercept,
        positive=params.positive,
        precompute=True,
        max_iter=100_000,  # the columns are highly correlated, so the solver converges slowly
        tol=1e-8,
    )
    if params.protocol == "paper":
        lasso.fit(x, y)
        return Affine(lasso.coef_, np.asarray(lasso.intercept_))
    # The Lasso fits the anchor's residual from the other columns' differences to it, so the
    # penalty shrinks toward the anchor and not toward zero.
    anchor = params.anchor - 1
    differences = x - x[:, [anchor]]
    differences[:, [target != column_targets[anchor] for target in column_targets]] = 0
    errors = residual = y - x[:, anchor]
    for _ in range(_REWEIGHTING_COUNT):  # a Huber loss, so that outliers cost no exact predictions
        weights = 1 / np.hypot(errors, _HUBER_WIDTH)
        gradient = np.abs(np.average(differences * residual[:, None], axis=0, weights=weights))
        rms_residual = np.sqrt(np.average(residual**2, weights=weights))
        lasso.alpha = params.alpha * max(gradient.max(), rms_residual**2, 1e-12)
        errors = residual - lasso.fit(differences, residual, weights).predict(differences)
    member_weights = lasso.coef_.copy()
    member_weights[anchor] = 1 - member_weights.sum()
    return Affine(member_weights, np.asarray(lasso.intercept_))


@dataclass(frozen=True, kw_only=True)
class StackingAlgorithm(EstimatorAlgorithm[StackingParams]):
    """A shallow algorithm that fits on samples which its base models never saw."""

    def get_fit_data_spec(self, overrides: Overrides) -> FitDataSpec:
        """Return the held-out partitions for the protocol in `overrides`."""
        if overrides.get("protocol") == "paper":
            return FitDataSpec(("val", "spare"), _PAPER_TRAIN_FRACTION, retrains_members=True)
        return FitDataSpec(("val",))

    def get_defaults(self, profile: DatasetProfile, target: str, overrides: Overrides) -> Defaults:
        """Return the defaults for `profile`, `target` and the protocol in `overrides`."""
        defaults = super().get_defaults(profile, target, overrides) | {"anchor": 0}
        if overrides.get("protocol") == "paper":
            return defaults | {"folds": 5, "alpha": 0.01, "fit_intercept": True}
        return defaults | {
            "protocol": "validation",
            "n_iter": 0,
            "alpha": _ALPHAS[0],
            "fit_intercept": False,
        }

    def resolve_hyperparameters(
        self, profile: DatasetProfile, overrides: Overrides
    ) -> ResolvedHyperparameters[StackingParams]:
        """Complete `overrides` for `profile`, with at least one cross-validated trial.

        A stack fits on the validation samples, so its validation score must be out of fold.
        """
        if names := [target.name for target in profile.targets if target.kind == "category"]:
            raise UserError(f"a stack needs numeric labels, and {names[0]} holds categories")
        resolved = super().resolve_hyperparameters(profile, overrides)
        is_alpha_auto = "alpha" not in overrides and not resolved.params[0].n_iter
        searched = ("alpha",) if is_alpha_auto and overrides.get("protocol") != "paper" else ()
        params = tuple(p.copy_with(n_iter=p.n_iter or 1) for p in resolved.params)
        return ResolvedHyperparameters(params, resolved.searched_names + searched)

    def fit(
        self, context: FitContext, hyperparameters: ResolvedHyperparameters[StackingParams]
    ) -> FitResult:
        """Fit a Lasso with `hyperparameters` for each target of `context`."""
        if hyperparameters.params[0].protocol != "paper":
            hyperparameters = _resolve_anchors(context, hyperparameters)
        fit_columns = partial(fit_estimator, column_targets=context.member_columns)
        fit_lasso = partial(
            EstimatorAlgorithm.fit, replace(self, fit_estimator=fit_columns), context
        )
        result = fit_lasso(hyperparameters)
        if hyperparameters.params[0].n_iter == 1 and "alpha" in hyperparameters.searched_names:
            # A smaller mean error can be fewer exact answers, as when the anchor is a classifier.
            for alpha in _ALPHAS[1:]:
                params = tuple(
                    p.copy_with(alpha=alpha)
                    if _scores_below_anchor(context, index, p, result)
                    else p
                    for index, p in enumerate(hyperparameters.params)
                )
                if params != hyperparameters.params:
                    hyperparameters = replace(hyperparameters, params=params)
                    result = fit_lasso(hyperparameters)
        assert isinstance(result.regressor, EstimatorRegressor)
        weights = [cast(Affine, p.estimator).weights for p in result.regressor.pipelines]
        return replace(result, member_weights=np.column_stack(weights), compute_diagnostics=dict)


def _scores_below_anchor(
    context: FitContext, target_index: int, params: StackingParams, result: FitResult
) -> bool:
    """Return whether the cross-validated score in `result` is below that of a target's anchor."""
    target = context.targets.outputs[target_index]
    outputs = context.train.inputs.member_outputs[:, params.anchor - 1]
    score = target.compute_score(outputs, context.train.labels[:, target_index], params.rounding)
    return result.metrics[f"cv_accuracy_{target.name}"] < score


def _resolve_anchors(
    context: FitContext, hyperparameters: ResolvedHyperparameters[StackingParams]
) -> ResolvedHyperparameters[StackingParams]:
    """Set each target's anchor, and copy its rounding offset, which needs many samples to fit."""
    searched_names = hyperparameters.searched_names
    anchored = []
    for target_index, params in enumerate(hyperparameters.params):
        anchor = _select_anchor_index(context, target_index, params.anchor) + 1
        offset = (
            context.member_offsets[anchor - 1] if "rounding" in searched_names else params.rounding
        )
        anchored.append(params.copy_with(anchor=anchor, rounding=offset))
    return ResolvedHyperparameters(
        tuple(anchored), tuple(n for n in searched_names if n != "rounding")
    )


def _select_anchor_index(context: FitContext, target_index: int, member_number: int) -> int:
    """Return the index of a target's output from the member `member_number`.

    For 0, that is the best member: by score, then by mean error.
    """
    target = context.targets.outputs[target_index]
    outputs = context.train.inputs.member_outputs.T
    labels = context.train.labels[:, target_index]

    def rank_output(index: int) -> tuple[float, float]:
        score = target.compute_score(outputs[index], labels, context.member_offsets[index])
        return score, -np.abs(outputs[index] - labels).mean()

    candidates = [index for index, name in enumerate(context.member_columns) if name == target.name]
    if member_number > len(candidates):
        raise UserError(f"anchor must be from 0 to {len(candidates)} members, not {member_number}")
    return candidates[member_number - 1] if member_number else max(candidates, key=rank_output)


ALGORITHM = StackingAlgorithm(
    summary="a Lasso over registered models",
    params_class=StackingParams,
    fit_estimator=fit_estimator,
    get_default_hyperparameters=lambda *_: {"positive": True},
    best_features={"h11": "members", "h21": "members"},
    n_iter=50,
    default_members="linear,svr,random_forest,inception",
)
