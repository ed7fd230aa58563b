"""The names, parameters and tags that identify a training job in MLflow."""

from typing import Any

from cicy_mlflow.config.base import AUTO, get_fields
from cicy_mlflow.config.groups import COMMON_CONFIGS, InitConfig, MemberConfig, SplitConfig
from cicy_mlflow.config.parsing import format_value
from cicy_mlflow.runtime.console import logger
from cicy_mlflow.tracking.model_uri import format_model_name
from cicy_mlflow.tracking.runs import Run
from cicy_mlflow.training.custom_params import get_param_name
from cicy_mlflow.training.split_dataset import SplitDataset
from cicy_mlflow.training.splits import describe_outliers
from cicy_mlflow.workflows.run_logging import (
    format_params,
    format_resolved_params,
)
from cicy_mlflow.workflows.run_summaries import DIGEST_TAG, SEARCHED_TAG
from cicy_mlflow.workflows.train.job import (
    TrainingJob,
    get_default_params,
    select_algorithm_overrides,
)

_MAX_RUN_NAME_LENGTH = 200


def log_job_metadata(job: TrainingJob, run: Run) -> None:
    """Log the name, the parameters, the dataset and the tags of `job` to `run`."""
    run.set_name(format_run_name(job), job.execution_config.run_name)
    resolved = _get_job_params(job) | dict(job.execution_config) | job.split_config.holdout_key
    resolved["target"] = job.split_dataset.targets.name
    logger.info(describe_outliers(job.split_dataset.dataset, job.split_config.outliers))
    if job.is_row_limited:
        fitted_fraction = len(job.fit_indices) / len(job.split_dataset.split.sample_indices)
        resolved["fitted_fraction"] = float(f"{fitted_fraction:.3g}")
        logger.info(
            f"{job.algorithm.name} fits on the first {len(job.fit_indices):,} of the "
            f"{job.available_sample_count:,} rows; max_rows changes that."
        )
    run.log_params(get_plain_params(job) | format_resolved_params(resolved))
    log_data_metadata(run, job.split_dataset)
    run.set_tags(
        {
            "cicy.default_split": job.split_config.is_default,
            SEARCHED_TAG: ",".join(job.hyperparameters.searched_names) or "none",
        }
    )


def log_data_metadata(run: Run, data: SplitDataset, context: str = "training") -> None:
    """Log to `run` the dataset of `data` as an input for `context`, its targets and its digest."""
    dataset = data.dataset
    data.labels.log_summary()
    run.log_dataset(dataset.name, dataset.checksum, dataset.path, context)
    run.log_params(format_resolved_params({"dataset_checksum": dataset.checksum}))
    kinds = [target.kind for target in data.targets]
    run.set_tags(
        {
            "cicy.dataset": dataset.name,
            "cicy.outputs": ",".join(data.targets.columns),
            "cicy.kind": ",".join(kinds if len(set(kinds)) > 1 else kinds[:1]),
            DIGEST_TAG: data.test_digest,
        }
    )


def get_plain_params(job: TrainingJob) -> dict[str, str]:
    """Return every parameter of `job` in its standard spelling, whether or not it was given.

    One that the fit decides, or that differs between the targets, is `auto`.
    """
    params = {"algorithm": job.algorithm.name, **_get_job_params(job)}
    params |= {"repeats": job.execution_config.repeats, "figures": job.draws_figures}
    if job.algorithm.default_members:
        params["members"] = ",".join(job.member_config.references) or "none"
    for name in job.algorithm.params_class.model_fields:
        texts = {format_value(getattr(group, name)) for group in job.hyperparameters.params}
        is_auto = name in job.hyperparameters.searched_names or len(texts) > 1
        params[name] = AUTO if is_auto else texts.pop()
    return format_params(params)


def _get_job_params(job: TrainingJob) -> dict[str, Any]:
    """Return the parameters of `job` that are not fields of its algorithm's class."""
    params = job.shared_params | dict(job.fit_config) | _get_fixed_params(job)
    params |= {"init_model": job.init_config.init_model, "code": job.algorithm.user_code.digest}
    return params | ({"seeds": job.member_config.seeds} if job.algorithm.default_members else {})


def _get_fixed_params(job: TrainingJob) -> dict[str, Any]:
    fixed_params = job.algorithm.user_code.fixed_params.items()
    return {get_param_name(name, job.algorithm.params_class): value for name, value in fixed_params}


def get_model_name(job: TrainingJob) -> str:
    """Return the name under which the model of `job` is registered."""
    data = job.split_dataset
    return format_model_name(job.algorithm.name, data.dataset.name, data.targets.name)


def format_split_key(split: SplitConfig) -> str:
    """Return text that is equal for each `split` with the same validation and test samples."""
    return " ".join(map(str, split.holdout_key.values()))


def format_run_name(job: TrainingJob) -> str:
    """Return a run name that shows where `job` differs from the defaults, most important first."""
    fields = get_fields(*COMMON_CONFIGS, MemberConfig, InitConfig)
    base_params = job.algorithm.user_code.base_params
    defaults = {name: field.default for name, field in fields.items()}
    defaults |= get_default_params(job.algorithm, job.profile) | dict(base_params)
    parts = [job.algorithm.name, job.split_dataset.targets.name]
    if job.split_config.train_fraction != job.fit_data_spec.train_fraction:
        parts.append(f"{100 * job.split_config.train_fraction:g}%")
    if job.data_config.dataset != defaults["dataset"]:
        parts.append(job.split_dataset.dataset.name)
    values = {"max_rows": job.overrides.get("max_rows", 0)}
    for name in base_params:
        if name not in job.hyperparameters.searched_names:
            values[name] = getattr(job.hyperparameters.params[0], name)
    values |= select_algorithm_overrides(job.algorithm, job.overrides) | _get_fixed_params(job)
    values |= {"init_model": job.init_config.init_model, **dict(job.member_config)}
    values |= job.split_config.model_dump(exclude={"train_fraction"})
    values |= {"seed": job.fit_config.seed, "repeats": job.execution_config.repeats}
    parts += [
        f"{name}={text}"
        for name, text in format_params(values).items()
        if text != format_value(defaults.get(name, "")) and name not in ("curve", "trust_code")
    ]
    return " ".join(parts)[:_MAX_RUN_NAME_LENGTH]
