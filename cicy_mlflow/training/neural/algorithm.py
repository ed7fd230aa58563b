"""Neural algorithms: an architecture and its defaults, trained by the shared `Trainer`."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

import pandas as pd

from cicy_mlflow.config.base import Overrides
from cicy_mlflow.config.param_specs import list_searchable_names
from cicy_mlflow.errors import UserError, wrap_user_code_errors
from cicy_mlflow.models.calibration import NEAREST_OFFSET
from cicy_mlflow.models.neural.backend import get_device_name, has_gpu, keras
from cicy_mlflow.models.neural.regressor import Classes, KerasRegressor
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.training.base import (
    Algorithm,
    DatasetProfile,
    Defaults,
    FitContext,
    FitResult,
    ResolvedHyperparameters,
    derive_seed,
)
from cicy_mlflow.training.bayesian_search import run_search
from cicy_mlflow.training.estimators.preprocessing import fit_feature_map
from cicy_mlflow.training.neural.blocks import add_side_features, list_classes
from cicy_mlflow.training.neural.initialization import copy_initial_weights
from cicy_mlflow.training.neural.params import NeuralParams
from cicy_mlflow.training.neural.presets import PRESETS
from cicy_mlflow.training.neural.pruning import NetworkTrial, PruningNetworkEvaluator
from cicy_mlflow.training.neural.seeding import seed_layers
from cicy_mlflow.training.neural.trainer import Trainer

_RARE_ROWS = 32
_LARGE_RARE_ROWS = 64
_LARGE_BATCH_SIZE = 128
_LARGE_MAX_EPOCHS = 100


@dataclass(frozen=True, kw_only=True)
class NeuralAlgorithm[Params: NeuralParams](Algorithm[Params]):
    """An algorithm whose `build_model(context, params)` returns an untrained Keras model.

    `get_defaults(recipe, profile)` returns the values that differ from the recipe's preset.
    `large_dataset_steps` is the fast recipe's budget on a large dataset, where an epoch is too
    coarse a unit. If it `takes_features`, `build_model` uses them in place of the matrix, and
    otherwise they are added as a side input. `select_objective` replaces the default `objective`.
    A search changes `searched_names`, or else every searchable parameter.
    """

    build_model: Callable[[FitContext, Params], keras.Model]
    get_defaults: Callable[[str, DatasetProfile], Defaults]
    large_dataset_steps: int = 10_000
    takes_init_model: bool = True
    takes_features: bool = False
    select_objective: Callable[[FitContext, Params], str] | None = None
    searched_names: tuple[str, ...] = ()

    @property
    def uses_gpu(self) -> bool:
        """Whether TensorFlow sees a GPU."""
        return has_gpu()

    def resolve_hyperparameters(
        self, profile: DatasetProfile, overrides: Overrides
    ) -> ResolvedHyperparameters[Params]:
        """Return `overrides`, completed with the recipe's defaults for `profile`."""
        if "epochs" in overrides and overrides.get("steps"):
            raise UserError(
                f"epochs={overrides['epochs']} and steps={overrides['steps']} are both set; "
                "expected only one"
            )
        recipe = overrides.get("recipe", "fast")
        defaults = {"recipe": recipe} | PRESETS[recipe]
        if recipe == "fast" and profile.keeps_outliers and profile.targets.are_hodge:
            rare_rows = _LARGE_RARE_ROWS if profile.is_large else _RARE_ROWS
            defaults["rare_rows"] = min(rare_rows, profile.sample_count // 90)
        if recipe == "fast" and profile.is_large:
            max_steps = _LARGE_MAX_EPOCHS * profile.sample_count // _LARGE_BATCH_SIZE
            steps = 0 if "epochs" in overrides else min(self.large_dataset_steps, max_steps)
            defaults |= {"batch_size": _LARGE_BATCH_SIZE, "steps": steps}
        defaults |= self.get_defaults(recipe, profile)
        defaults["features"] = self.default_features or defaults["features"]
        if all(target.kind == "category" for target in profile.targets):
            defaults["objective"] = "classification"
        has_categories = any(target.kind == "category" for target in profile.targets)
        if has_categories or overrides.get("objective") == "classification":
            defaults["head"] = "centred"
        params = self.params_class(**defaults | dict(overrides))
        names = list_searchable_names(self.params_class) if params.n_iter else []
        names = [name for name in names if name in (self.searched_names or names)]
        names += ["objective"] if self.select_objective and not has_categories else []
        return ResolvedHyperparameters((params,), tuple(n for n in names if n not in overrides))

    def create_regressor(self, context: FitContext, params: Params) -> KerasRegressor:
        """Return the untrained network for `context` and `params`, with seeded weights."""
        classes = list_classes(context, params)
        _check_head(context, params, classes)
        with seed_layers(derive_seed(context.seed, "weights")):
            model = self.build_model(context, params)
            if context.feature_map and not self.takes_features:
                model = add_side_features(model, context, params)
        if params.transform == "log1p":
            model = keras.Model(model.input, keras.ops.expm1(model.output))
        regressor = KerasRegressor(model, context.feature_map, classes)
        if context.initial_model:
            count = copy_initial_weights(context.initial_model, regressor, context.targets)
            logger.info(f"Starting {count:,} of {model.count_params():,} weights from init_model.")
        return regressor

    def fit(
        self, context: FitContext, hyperparameters: ResolvedHyperparameters[Params]
    ) -> FitResult:
        """Train one network on `context` with `hyperparameters`, or the best of a search."""
        (params,) = hyperparameters.params
        names = hyperparameters.searched_names
        context = self._add_features(context, params)
        with wrap_user_code_errors("your network") if self.user_code.digest else nullcontext():
            if self.select_objective and "objective" in names:
                params = params.copy_with(objective=self.select_objective(context, params))
            return self._fit_network(context, params, [n for n in names if n != "objective"])

    def _add_features(self, context: FitContext, params: Params) -> FitContext:
        """Return `context` with the features of `params`, which are computed only once."""
        if params.features == "matrix":
            return context
        if params.augment != "none" and self.takes_features:
            raise UserError(
                f"augment={params.augment} shuffles the matrix, which features={params.features} "
                "replaces; expected features=matrix"
            )
        feature_map = fit_feature_map(
            params.features, context.targets.name, context.train.inputs, self.custom_features
        )
        train, val = (
            samples._replace(
                inputs=replace(
                    samples.inputs, features=feature_map.transform_with_axes(samples.inputs)
                )
            )
            for samples in (context.train, context.val)
        )
        return replace(context, train=train, val=val, feature_map=feature_map)

    def _fit_network(
        self, context: FitContext, params: Params, searched_names: list[str]
    ) -> FitResult:
        tables = {}
        resumed_count = 0
        if params.n_iter:
            best_trial, tables["trials"] = self._run_search(context, params, searched_names)
            params, history = best_trial.params, best_trial.history
            regressor = self.create_regressor(context, params)
            regressor.model.set_weights(best_trial.weights)
            _replay_history(context, history)
        else:
            regressor = self.create_regressor(context, params)
            trainer = Trainer(regressor, context, params)
            history = trainer.train_network()
            resumed_count = trainer.resumed_interval_count
        return FitResult(
            regressor,
            [NEAREST_OFFSET] * len(context.targets.columns),
            ResolvedHyperparameters((params,)),
            tables=tables | {"history": history},
            metrics={
                "parameter_count": regressor.model.count_params(),
                "epochs_run": history["epoch"].iloc[-1],
                "steps_run": history["step"].iloc[-1],
                "rounds_resumed": resumed_count,
            },
            tags={"device": get_device_name()},
        )

    def _run_search(
        self, context: FitContext, params: Params, names: list[str]
    ) -> tuple[NetworkTrial, pd.DataFrame]:
        # Workers can neither log to this run nor write its checkpoint.
        worker_context = replace(context, checkpoint_path=None, on_validation_end=None)
        evaluator = PruningNetworkEvaluator(self.create_regressor, worker_context)
        seed = derive_seed(context.seed, "search")
        run_search(evaluator.evaluate_candidates, names, params, params.n_iter, seed)
        return evaluator.best_trial, evaluator.to_dataframe(names)


def _check_head(context: FitContext, params: NeuralParams, classes: Classes) -> None:
    """Raise a UserError unless the output of `params` can reach the labels of `context`."""
    min_label = context.train.labels.min()
    if params.objective == "classification" and not any(classes):
        raise UserError(
            f"objective=classification needs discrete labels, and {context.targets.name} is real"
        )
    if any(classes) and (params.transform != "none" or params.head != "centred"):
        raise UserError(
            f"a classifier needs transform=none and head=centred, not transform={params.transform} "
            f"and head={params.head}"
        )
    if params.transform == "log1p" and min_label <= -1:
        raise UserError(f"transform=log1p needs labels above -1, but one is {min_label}")
    if params.head == "relu" and min_label < 0:
        raise UserError(f"head=relu cannot output the label {min_label}; set head=centred")


def _replay_history(context: FitContext, history: pd.DataFrame) -> None:
    if context.on_validation_end:
        for number, row in enumerate(history.drop(columns=["epoch", "step"]).to_dict("records"), 1):
            context.on_validation_end(number, {str(name): value for name, value in row.items()})
