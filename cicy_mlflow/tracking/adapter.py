"""The pyfunc adapter. The loaders of saved models import it by name, so it must not move."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from cicy_mlflow.datasets.sources import parse_python_manifolds
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.models.inference import predict_matrices, prepare_batch
from cicy_mlflow.tracking.mlflow_compat import patch_scoring_server


class PyfuncAdapter:
    """The object through which MLflow gets predictions from `bundle`."""

    def __init__(self, bundle: ModelBundle) -> None:
        self.bundle = bundle

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Return the predictions for `model_input`. `params` is required by MLflow, and is unused.

        The input is matrices as lists, arrays or text, or a table with a `matrix` column.
        """
        try:
            return predict_matrices(self.bundle, model_input)
        except UserError as error:
            # The scoring server returns the message, with status 400, only for this error code.
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def get_raw_model(self) -> Any:
        """Return the Keras network, or a user's fitted estimator. MLflow calls this by name.

        The network gets the method `encode_matrices`, which returns its input for some matrices.
        """
        regressor: Any = self.bundle.regressor
        if regressor.kind == "network":
            regressor.model.encode_matrices = self._encode_matrices
            return regressor.model
        if models := [estimator.model for estimator in regressor.list_custom_estimators()]:
            return models[0] if len(models) == 1 else models
        raise NotImplementedError(
            f"{self.bundle.metadata.algorithm} is stored as plain arrays, with no library's model"
        )

    def _encode_matrices(self, matrices: Any) -> Any:
        batch = prepare_batch(self.bundle, parse_python_manifolds(matrices).batch)
        regressor: Any = self.bundle.regressor
        return regressor.encode_inputs(self.bundle.create_inputs(batch))


def _load_pyfunc(path: str) -> PyfuncAdapter:
    """Load the bundle at `path`. MLflow calls this function by name."""
    # MLflow has prepended the model's code to sys.path, where worker processes would import it.
    code_directory = Path(path).parent.parent / "code"
    sys.path[:] = [entry for entry in sys.path if Path(entry) != code_directory]
    patch_scoring_server()
    # Loading a model through MLflow already runs the code that is stored with it.
    return PyfuncAdapter(ModelBundle.load(Path(path), trust_code=True))
