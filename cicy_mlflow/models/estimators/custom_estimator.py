"""A user's fitted estimator. One of scikit-learn's is saved with skops, and any other pickled."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from cicy_mlflow.errors import UserError, wrap_user_code_errors
from cicy_mlflow.models.calibration import encode_class_probabilities
from cicy_mlflow.models.legacy.sklearn_1_9 import migrate_estimator
from cicy_mlflow.models.pickling import PICKLE_SUFFIX, Pickle, create_pickle, load_pickle

_LABELS_SUFFIX = ".labels.npy"
_SKOPS_SUFFIX = ".skops"
_TRUSTED_SCORE_FUNCTIONS = (
    "f_regression", "r_regression", "mutual_info_regression",
    "f_classif", "chi2", "mutual_info_classif",
)  # fmt: skip
_TRUSTED_MODULE_PREFIXES = (
    "sklearn.",
    "scipy.interpolate.",
    "scipy.sparse.",
    "scipy.spatial.",
    "numpy.random.",
)


@dataclass(frozen=True)
class CustomEstimator:
    """A wrapper around `model`, a fitted regressor or classifier with one output.

    A classifier with `labels` was fitted to their indices.
    """

    model: Any
    labels: np.ndarray | None = None

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return an output for each sample of the features `x`.

        That of a classifier with probabilities is its class, shifted by its uncertainty.
        """
        with wrap_user_code_errors("your estimator"):
            outputs = np.ravel(np.asarray(self.model.predict(x), np.float64))
            if len(outputs) != len(x):
                raise UserError(
                    f"your estimator's predict returned {len(outputs)} numbers for {len(x)} rows; "
                    "expected one for each"
                )
            if not (hasattr(self.model, "classes_") and hasattr(self.model, "predict_proba")):
                return outputs if self.labels is None else self.labels[outputs.astype(int)]
            classes = np.asarray(self.model.classes_, np.float64)
            best_indices = (outputs[:, None] == classes).argmax(axis=1)
            probabilities = np.asarray(self.model.predict_proba(x))
            labels = classes if self.labels is None else self.labels[classes.astype(int)]
            return encode_class_probabilities(probabilities, labels, best_indices)

    def has_code(self) -> bool:
        """Return whether the model has a type that is not scikit-learn's, and so is pickled."""
        return self._skops_content is None

    def get_required_libraries(self) -> set[str]:
        """Return the libraries that loading the model needs."""
        return set(self._pickle.libraries) if self.has_code() else {"scikit-learn", "skops"}

    def save(self, stem: Path) -> None:
        """Write the model to the file `stem`, with the extension of its format."""
        if self.labels is not None:
            np.save(f"{stem}{_LABELS_SUFFIX}", self.labels)
        if self._skops_content:
            Path(f"{stem}{_SKOPS_SUFFIX}").write_bytes(self._skops_content)
        else:
            Path(f"{stem}{PICKLE_SUFFIX}").write_bytes(self._pickle.content)

    @classmethod
    def load(cls, stem: Path) -> CustomEstimator:
        """Return the estimator that `save` wrote to `stem`. A pickle runs its code."""
        labels = np.load(path) if (path := Path(f"{stem}{_LABELS_SUFFIX}")).exists() else None
        if (path := Path(f"{stem}{PICKLE_SUFFIX}")).exists():
            return cls(load_pickle(path.read_bytes()), labels)
        content = migrate_estimator(Path(f"{stem}{_SKOPS_SUFFIX}").read_bytes())
        return cls(_load_skops(content), labels)

    @cached_property
    def _skops_content(self) -> bytes | None:
        if not type(self.model).__module__.startswith("sklearn."):
            return None
        from skops import io

        with suppress(Exception):  # skops raises many types for a part that it cannot store
            content = io.dumps(self.model)
            _load_skops(content)
            return content
        return None

    @cached_property
    def _pickle(self) -> Pickle:
        return create_pickle(self.model, "your estimator")


def _load_skops(content: bytes) -> Any:
    """Return the model in `content`, whose types must be scikit-learn's or its libraries'."""
    from skops import io

    type_names = io.get_untrusted_types(data=content)
    if untrusted_names := [name for name in type_names if not _is_trusted(name)]:
        raise UserError(
            f"the model is refused: its skops file contains {', '.join(untrusted_names)}, but "
            "loading trusts only scikit-learn's types"
        )
    return io.loads(content, trusted=type_names)


def _is_trusted(type_name: str) -> bool:
    module, _, attribute = type_name.rpartition(".")
    if type_name in ("numpy.dtype", "builtins.object", "functools.partial") or module == "_loss":
        return True
    if not module.startswith(_TRUSTED_MODULE_PREFIXES):
        return False
    if ".tests" in module or ".externals" in module:
        return False
    value = getattr(import_module(module), attribute, None)
    is_defined_in_module = getattr(value, "__module__", None) == module  # not merely imported
    return is_defined_in_module and (
        inspect.isclass(value) or attribute in _TRUSTED_SCORE_FUNCTIONS
    )
