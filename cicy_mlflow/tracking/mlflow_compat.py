"""Every use of a private part of MLflow, so that an upgrade has one module to check."""

import re
import sys
from typing import Any

# mlflow_plugin.py loads this file outside the package, so it must import nothing of the package.
from mlflow.models import ModelSignature
from mlflow.models.model import MLMODEL_FILE_NAME
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

__all__ = [
    "MLFLOW_MODEL_VERSIONS",
    "MLMODEL_FILE_NAME",
    "create_sqlalchemy_store",
    "disable_input_enforcement",
    "initialize_schema",
    "is_generated_run_name",
    "local_file_uri_to_path",
    "patch_scoring_server",
]

_SCORING_SERVER_MODULE = "mlflow.pyfunc.scoring_server"


def create_sqlalchemy_store(store_uri: str, artifact_uri: str | None) -> Any:
    """Return the store that MLflow creates for `store_uri` and `artifact_uri` without a plugin."""
    from mlflow.tracking._tracking_service.utils import _get_sqlalchemy_store

    return _get_sqlalchemy_store(store_uri, artifact_uri)


def initialize_schema(store_uri: str, artifact_root: str) -> None:
    """Create MLflow's tables at `store_uri`, or raise if they have another schema version.

    The default experiment of a new store keeps its artifacts under `artifact_root`.
    """
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(store_uri, artifact_root).engine.dispose()


def disable_input_enforcement(signature: ModelSignature) -> None:
    """Leave the validation of the inputs of `signature` to the model.

    MLflow's check would force matrices of different shapes into one table, and could not report
    which of them is invalid.
    """
    signature._is_signature_from_type_hint = True


def patch_scoring_server() -> None:
    """Make a running scoring server pass every JSON format on to the model as `inputs`.

    The server offers a model either the dataframe formats or an unchecked `inputs`, which matrices
    of different shapes need. It has no public way to offer both.
    """
    server: Any = sys.modules.get(_SCORING_SERVER_MODULE)
    split_body = getattr(server, "_split_data_and_params", None)
    if f"{_SCORING_SERVER_MODULE}.app" not in sys.modules or split_body is None:
        return

    def convert_to_inputs(body: Any) -> tuple[dict[str, Any], Any]:
        data, params = split_body(body)
        if data.keys() & {"dataframe_split", "dataframe_records"}:
            data = {"inputs": server.infer_and_parse_data(data)}
        elif "instances" in data:
            data = {"inputs": data["instances"]}
        return data, params

    server._split_data_and_params = convert_to_inputs


def is_generated_run_name(name: str) -> bool:
    """Return whether `name` is made from MLflow's word lists, as in nebulous-calf-309."""
    from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

    match = re.fullmatch(r"([a-z]+)-([a-z]+)-\d+", name)
    return bool(match and match[1] in _GENERATOR_PREDICATES and match[2] in _GENERATOR_NOUNS)
