"""A digest of everything that determines the result of a training job."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import cicy_mlflow
from cicy_mlflow.runtime.versions import format_versions
from cicy_mlflow.training.code_digest import summarize_code
from cicy_mlflow.workflows.train.job import TrainingJob

# Every other file of the package is hashed, so that a new or moved module is never missed.
_IGNORED_DIRECTORIES = {"cli", "plots", "tracking"}


def compute_fingerprint(job: TrainingJob) -> str:
    """Return a digest of the parameters and the data of `job`, the code, and its libraries."""
    param_groups = [
        dict(group)
        for group in (
            job.split_config,
            job.fit_config,
            *job.hyperparameters.params,
        )
    ]
    members = job.member_config.references
    skips_member_searches = bool(members) and job.overrides.get("n_iter") == 0
    model_key = members, job.member_config.seeds, skips_member_searches, job.init_config.init_model
    data_key = (
        sha256(job.split_dataset.split.partitions).hexdigest(),  # a filter may use any column
        job.split_dataset.dataset.checksum,
        job.data_config.order,
        job.split_dataset.targets.name,
    )
    algorithm_key = job.algorithm.name, job.algorithm.user_code.digest
    components = (
        algorithm_key,
        data_key,
        model_key,
        summarize_code(param_groups).digest,
        job.hyperparameters.searched_names,
        _compute_environment_digest(),
    )
    return sha256(repr(components).encode()).hexdigest()


def compute_code_digest(package_directory: Path) -> str:
    """Return a digest of the files in `package_directory` that can change a model or a score."""
    digest = sha256()
    for path in sorted([*package_directory.rglob("*.py"), *package_directory.rglob("*.csv.gz")]):
        if _IGNORED_DIRECTORIES.isdisjoint(path.relative_to(package_directory).parts):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _compute_environment_digest() -> str:
    return f"{compute_code_digest(Path(cicy_mlflow.__file__).parent)} {format_versions()}"
