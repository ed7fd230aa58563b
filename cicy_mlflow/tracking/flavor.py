"""Saving a bundle as an MLflow pyfunc model."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import mlflow
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from cicy_mlflow import MODEL_FORMAT_VERSION
from cicy_mlflow.tracking.mlflow_compat import disable_input_enforcement
from cicy_mlflow.tracking.vendoring import write_renamed_package

VERSION_KEY = "cicy_format_version"
BUNDLE_PATH = Path("data", "bundle")

_BASE_LIBRARIES = ("mlflow", "numba", "numpy", "pandas", "platformdirs", "tqdm")
_COLUMN_TYPE_BY_KIND = {"i": "long", "f": "float", "b": "boolean"}


class VerificationSample(NamedTuple):
    """Some `matrices`, and the raw `outputs` for them that a reloaded model must reproduce.

    `kinds` maps each output column to its NumPy dtype kind. manifest.json stores the fields as a
    list, so their order must not change.
    """

    matrices: list[Any]
    outputs: dict[str, list[float]]
    kinds: dict[str, str]


def save_model(
    path: str,
    mlflow_model: Model,
    bundle_directory: Path,
    libraries: list[str],
    sample: VerificationSample,
) -> None:
    """Write the bundle in `bundle_directory` to `path`, as the pyfunc model `mlflow_model`.

    `Model.log` calls this function. `libraries` are the bundle's additional requirements, and
    `sample` provides the signature and the input example.
    """
    mlflow_model.signature = _create_signature(sample)
    with TemporaryDirectory() as temp_directory:
        # The package is not on any package index, so each model includes a copy.
        package_path, loader_module = write_renamed_package(Path(temp_directory))
        mlflow.pyfunc.save_model(
            path,
            mlflow_model=mlflow_model,
            loader_module=loader_module,
            data_path=str(bundle_directory),
            code_paths=[str(package_path)],
            pip_requirements=[
                f"{name}=={version(name)}" for name in (*_BASE_LIBRARIES, *libraries)
            ],
            input_example=sample.matrices[:2],
            metadata={VERSION_KEY: MODEL_FORMAT_VERSION},
        )


def _create_signature(sample: VerificationSample) -> ModelSignature:
    signature = ModelSignature(
        Schema([ColSpec(AnyType(), "matrix")]),
        Schema(
            [
                ColSpec(_COLUMN_TYPE_BY_KIND.get(kind, "string"), name)
                for name, kind in sample.kinds.items()
            ]
        ),
    )
    disable_input_enforcement(signature)
    return signature
