"""The stored network that a job starts from, which must not have trained on held-out samples."""

from typing import Any

from cicy_mlflow.config.base import Overrides
from cicy_mlflow.errors import UserError
from cicy_mlflow.models.bundle import ModelBundle
from cicy_mlflow.tracking import store
from cicy_mlflow.tracking.model_uri import load_model, resolve_model_uri
from cicy_mlflow.workflows.train.job import TrainingJob


def pin_init_model(overrides: Overrides) -> dict[str, Any]:
    """Return `overrides` with any `init_model` as a URI that a new champion does not change."""
    pinned = dict(overrides)
    if str(pinned.get("init_model", "none")).lower() in ("", "none"):
        pinned.pop("init_model", None)
    else:
        with store.translate_store_errors():
            pinned["init_model"] = resolve_model_uri(pinned["init_model"])
    return pinned


def load_init_model(job: TrainingJob) -> ModelBundle | None:
    """Return the model that `job` starts from, if any. Raise a UserError if it would leak."""
    if not job.init_config.init_model:
        return None
    uri, bundle = load_model(job.init_config.init_model, job.init_config.trust_code)
    data = job.split_dataset
    indices = data.split.get_indices("val", "test")
    if job.split_config.split == "manifold" and bundle.metadata.dimension is data.dataset.dimension:
        is_seen = bundle.contains_groups(data.get_column("manifold", indices))
    else:
        is_seen = bundle.training_ids.contains_matrices(data.get_column("hash", indices))
    if is_seen.any():
        split = ", ".join(f"{k}={v}" for k, v in bundle.metadata.split.items() if k != "groups")
        raise UserError(
            f"init_model={uri} is refused: it trained on {is_seen.sum()} of this run's "
            f"{len(indices)} validation and test rows. Its own split has {split}"
        )
    return bundle
